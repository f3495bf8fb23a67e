"""Samples that depend only on the rows' positions and weights, not on how they are read."""

from dataclasses import dataclass

import numpy as np

from tightbound._sources.protocol import Block
from tightbound._typing import Floats, Indices, Mask


@dataclass(frozen=True)
class TopRows:
    """The `size` rows with the highest keys. It is a summary: two of them add."""

    size: int
    keys: Floats
    positions: Indices
    values: Floats
    weights: Floats

    @classmethod
    def of(cls, block: Block, keys: Floats, size: int, above: float = -np.inf) -> "TopRows":
        """A block's best rows, among those that have weight and a key above the given one."""
        rows = np.flatnonzero((keys > above) & (block.weights > 0))
        rows = rows[_highest(keys[rows], size)]
        values = np.asarray(block.values[rows], dtype=np.float64)
        return cls(size, keys[rows], block.start + rows, values, block.weights[rows])

    def __add__(self, other: "TopRows") -> "TopRows":
        keys = np.concatenate([self.keys, other.keys])
        kept = _highest(keys, self.size)
        return TopRows(
            self.size,
            keys[kept],
            np.concatenate([self.positions, other.positions])[kept],
            np.concatenate([self.values, other.values])[kept],
            np.concatenate([self.weights, other.weights])[kept],
        )


def _highest(keys: Floats, size: int) -> Indices | slice:
    return slice(None) if len(keys) <= size else np.sort(np.argpartition(keys, -size)[-size:])


def priorities(weights: Floats, start: int, seed: int) -> Floats:
    """Weight over a uniform number, which is a hash of the row's position and the seed."""
    # Philox is a counter-based generator: its n-th number needs none of those before it.
    generator = np.random.Generator(np.random.Philox(key=seed, counter=start // 4))
    return weights / (1.0 - generator.random(start % 4 + len(weights))[start % 4 :])


def thinned_weights(weights: Floats, threshold: float) -> Floats:
    """The weights of the rows whose priority passed the threshold.

    A light row stands for `threshold` rows of the source and a heavy one for itself. Both are
    scaled so that a light row counts at most once, since a sample is no more evidence than that.
    """
    return np.maximum(weights, threshold) / max(threshold, 1.0)


def merge_repeats(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The distinct rows in lexical order, column-major, and the total weight of each."""
    order = np.argsort(values[:, 0])
    leading = values[order, 0]
    tied = _same(leading[1:], leading[:-1])
    if values.shape[1] > 1 and tied.any():
        order = np.lexsort(values.T[::-1])
    columns = np.ascontiguousarray(values.T).take(order, axis=1)
    if not tied.any():
        return columns.T, weights[order]
    firsts = np.flatnonzero(np.r_[True, ~_same(columns[:, 1:], columns[:, :-1]).all(axis=0)])
    return columns.take(firsts, axis=1).T, np.add.reduceat(weights[order], firsts)


def _same(left: Floats, right: Floats) -> Mask:
    return (left == right) | (np.isnan(left) & np.isnan(right))
