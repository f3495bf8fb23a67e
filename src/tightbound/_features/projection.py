"""Rows as coordinates on principal axes."""

from dataclasses import dataclass
from operator import isub

import numpy as np
from scipy import sparse

from tightbound._features import gaussian
from tightbound._features.expansion import Expansion, filled_deviations
from tightbound._lazy import lazy
from tightbound._mixture.passes import Expected
from tightbound._sources import Block, beside, namespace, on_host
from tightbound._sources.libraries import change_rows
from tightbound._typing import Array, Floats

# Up to this magnification of rounding, rows are multiplied as they stand.
_NEAR_IN_SINGLE, _NEAR_IN_DOUBLE = 30, 1000


@dataclass(frozen=True)
class Projection:
    expansion: Expansion
    matrix: Floats

    portable = True

    @property
    def cost(self) -> int:
        return int(self.matrix.size + 20 * len(self.matrix))

    @lazy
    def _filler(self) -> Expected | None:
        moments = self.expansion.moments
        return (
            gaussian.filler(moments) if moments and len(moments.mean) <= gaussian.WIDEST else None
        )

    @lazy
    def _reach(self) -> float:
        """The values' size over the sd of the faintest output: what rounding is magnified by."""
        spectrum, size = self.expansion.spectrum, self.matrix.shape[1]
        squares = spectrum.mean @ spectrum.mean + spectrum.total
        return float(np.sqrt(squares) / (np.sqrt(spectrum.variances[size - 1]) + 1e-150))

    def __call__(self, block: Block) -> Array:
        values, mean = block.values, self.expansion.spectrum.mean
        if sparse.issparse(values):
            return values @ self.matrix - mean @ self.matrix
        if block.gaps and self._filler:
            values = self._filler(block)
        elif block.gaps:
            filled = filled_deviations(on_host(values) - mean, self.expansion.spectrum)
            values, mean = beside(values, filled), 0 * mean
        xp, dtype = namespace(values), block.values.dtype
        if self._reach < (_NEAR_IN_DOUBLE if dtype == xp.float64 else _NEAR_IN_SINGLE):
            # Centring the result spares a copy of the rows.
            scores = values @ xp.astype(beside(values, self.matrix), values.dtype)
            change_rows(isub, scores, mean @ self.matrix)
        else:
            scores = (values - beside(values, mean)) @ beside(values, self.matrix)
        return xp.astype(scores, dtype, copy=False)
