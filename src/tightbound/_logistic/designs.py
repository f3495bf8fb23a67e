"""The seam to the data: a few products with the features φ, whether rows are dense or sparse."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tightbound._lazy import lazy
from tightbound._sources import beside, densified, namespace
from tightbound._typing import Array, Floats


@dataclass(frozen=True)
class Frame:
    """φ = (x − origin) / scale, followed by a 1 if there is an intercept."""

    origin: Floats
    scale: Floats
    intercept: bool

    @property
    def size(self) -> int:
        return len(self.scale) + self.intercept

    @property
    def units(self) -> Floats:
        """What each feature was divided by."""
        return np.append(self.scale, np.ones(int(self.intercept)))

    @lazy
    def far_origin(self) -> Floats:
        """The origin, where it is so many sds from 0 that the column cannot be sparse; else 0.

        Sparse rows subtract this part from their cells, or its square would swamp them.
        """
        return np.where(np.abs(self.origin) > 1e4 * self.scale, self.origin, 0.0)

    def features(self, values: Any) -> Array:
        """φ itself, dense: features by rows."""
        values = densified(values)
        xp = namespace(values)
        features = xp.ones((self.size, values.shape[0]), dtype=xp.float64, device=values.device)
        slopes = features[: len(self.scale), :]
        slopes[...] = values.mT
        slopes -= beside(values, self.origin[:, None])
        slopes /= beside(values, self.scale[:, None])
        return features

    def raw(self, parameters: Floats) -> Floats:
        """Coefficients of φ, along the last axis, as those of x and a raw intercept."""
        raw = parameters / self.units
        if self.intercept:
            raw[..., -1] -= raw[..., :-1] @ self.origin
        return raw


@dataclass(frozen=True)
class Design:
    """Products with φ, or with its squares, that never form it. Tables are logits by rows.

    Centring would copy dense rows and fill sparse ones, so it is done to the results.
    """

    frame: Frame
    values: Any

    def times(self, matrix: Floats, squared: bool = False) -> Floats:
        """M φ, for each row."""
        cells, offsets = self._squares if squared else self._cells
        size = len(offsets)
        slopes = matrix[:, :size] / self.frame.scale ** (1 + squared)
        products = np.ascontiguousarray(slopes @ cells.T)
        products += (slopes @ offsets + matrix[:, size:].sum(1))[:, None]
        return products

    def summed(self, factors: Floats, squared: bool = False) -> Floats:
        """Σ f φ over the rows, for each logit's factors f, laid end to end."""
        cells, offsets = self._squares if squared else self._cells
        totals = factors.sum(1, keepdims=True)
        sums = (factors @ cells + totals * offsets) / self.frame.scale ** (1 + squared)
        return (np.hstack([sums, totals]) if self.frame.intercept else sums).ravel()

    @lazy
    def _cells(self) -> tuple[Any, Floats]:
        """x − origin, as a matrix and a row to add to it."""
        far = self.frame.far_origin
        if not far.any() or sparse.issparse(self.values):
            return self.values.astype(np.float64, copy=False), -self.frame.origin
        return self.values - far, far - self.frame.origin

    @lazy
    def _squares(self) -> tuple[Any, Floats]:
        """(x − origin)², likewise."""
        x, origin = self.values, self.frame.origin
        if not sparse.issparse(x):
            centred = x - origin
            return np.square(centred, out=centred), np.zeros_like(origin)
        at_zero = (origin - self.frame.far_origin) ** 2
        cells = (x.data - origin[x.indices]) ** 2 - at_zero[x.indices]
        return sparse.csr_array((cells, x.indices, x.indptr), x.shape), at_zero
