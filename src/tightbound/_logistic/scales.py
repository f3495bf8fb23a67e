"""The unit of each column, in which a learned prior treats all coefficients alike.

It is the sd, unless the column is rare: nearly always at its lowest value, or at its highest. The
sd of a rare flag is so small that the prior would let its few rows have any coefficient at all.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tightbound._sources import Block, on_host
from tightbound._typing import Floats
from tightbound.variational import Moments, MomentsPass, Summary

_RARE = 0.05  # of the rows; a flag that is rarer has a unit of about 0.22
_ROWS_SEEN = 64


@dataclass(frozen=True)
class _Peak:
    """The highest value of each column, and the weight of the rows that have it."""

    value: Floats
    weight: Floats

    def __add__(self, other: "_Peak") -> "_Peak":
        value = np.maximum(self.value, other.value)
        return _Peak(value, sum(each.weight * (each.value == value) for each in (self, other)))


@dataclass(frozen=True)
class Scales(Summary):
    moments: Moments
    top: _Peak
    bottom: _Peak

    @property
    def sd(self) -> Floats:
        """A constant column gets its own size, or 1."""
        sd, size = np.sqrt(np.maximum(self.moments.covariance, 0)), np.abs(self.moments.mean)
        return np.where(sd > 1e-15 * size, sd, np.where(size > 0, size, 1.0))

    @property
    def unit(self) -> Floats:
        """The sd that a rare column would have, were it just common enough not to be rare."""
        others = 1 - np.maximum(self.top.weight, self.bottom.weight) / self.moments.weight
        return self.sd * np.sqrt(_RARE / np.where(others > 1e-12, others.clip(max=_RARE), _RARE))


class ScalesPass:
    cost, portable = MomentsPass.cost, True

    def __call__(self, block: Block) -> Scales:
        values, weights = block.values, np.ascontiguousarray(on_host(block.weights))
        if sparse.issparse(values):
            rows = values if weights.all() else values[weights > 0]
            peaks = (_sparse_peak(each, weights[weights > 0]) for each in (rows, -rows))
        else:
            present = np.arange(len(weights)) if weights.all() else np.flatnonzero(weights)
            some = on_host(values[present[:: 1 + len(present) // _ROWS_SEEN].tolist()])
            tied = np.flatnonzero(16 * (some[1:] == some[:-1]).sum(0) >= len(some) - 1)
            columns = np.ascontiguousarray(on_host(values[:, tied]).T, dtype=np.float64)
            peaks = (_peak(each, weights, tied, len(some.T)) for each in (columns, -columns))
        return Scales(MomentsPass(diagonal=True)(block), *peaks)


def _peak(columns: Floats, weights: Floats, tied: Any, size: int) -> _Peak:
    """Only columns with ties among evenly spaced rows can be rare, so only they are looked at."""
    peak = _Peak(np.full(size, -np.inf), np.zeros(size))
    peak.value[tied] = columns.max(1, initial=-np.inf, where=weights > 0)
    peak.weight[tied] = (columns == peak.value[tied, None]) @ weights
    return peak


def _sparse_peak(rows: Any, weights: Floats) -> _Peak:
    size, each = rows.shape[1], weights.repeat(np.diff(rows.indptr))
    value = np.where(np.bincount(rows.indices, minlength=size) < len(weights), 0.0, -np.inf)
    np.maximum.at(value, rows.indices, rows.data)
    stored = np.bincount(rows.indices, each * (rows.data == value[rows.indices]), size)
    zeros = weights.sum() - np.bincount(rows.indices, each, size)
    return _Peak(value, stored + zeros * (value == 0))
