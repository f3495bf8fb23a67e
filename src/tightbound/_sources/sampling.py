"""Samples that depend only on the rows' positions and weights, not on how they are read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tightbound._sources.libraries import on_host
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
    targets: Indices | None = None

    @classmethod
    def of(cls, block: Block, keys: Floats, size: int, above: float = -np.inf) -> "TopRows":
        """A block's best rows, among those that have weight and a key above the given one."""
        weights = on_host(block.weights)
        rows = np.flatnonzero((keys > above) & (weights > 0))
        rows = rows[_highest(keys[rows], size)]
        values = block.values[rows]
        values = (
            values if sparse.issparse(values) else on_host(values).astype(np.float64, copy=False)
        )
        targets = None if block.targets is None else on_host(block.targets)[rows]
        return cls(size, keys[rows], block.start + rows, values, weights[rows], targets)

    def __add__(self, other: "TopRows") -> "TopRows":
        kept = _highest(np.concatenate([self.keys, other.keys]), self.size)

        def joined(name: str) -> Any:
            parts = getattr(self, name), getattr(other, name)
            if any(map(sparse.issparse, parts)):
                return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")[kept]
            return None if parts[0] is None else np.concatenate(parts)[kept]

        return TopRows(
            self.size, *map(joined, ("keys", "positions", "values", "weights", "targets"))
        )

    def thinned(self) -> tuple[Floats, Floats]:
        """Of a `Draw`: the rows and their weights. If it is full, the last sets the threshold."""
        if len(self.keys) < self.size:
            return self.values, self.weights
        kept = np.arange(self.size) != self.keys.argmin()
        return self.values[kept], thinned_weights(self.weights[kept], self.keys.min())


@dataclass(frozen=True)
class Draw:
    """Priority sampling: the rows with the highest weight over a uniform number."""

    size: int
    seed: int
    above: float = 0.0
    offset: int = 0
    """How many rows came before this source's."""

    cost, portable = 8, True

    def __call__(self, block: Block) -> TopRows:
        keys = priorities(on_host(block.weights), self.offset + block.start, self.seed)
        return TopRows.of(block, keys, self.size, self.above)


@dataclass(frozen=True)
class Chance:
    """Whether each row is among a random share of all, by a hash of its position."""

    share: float
    seed: int = 0

    cost, portable = 1, True

    def __call__(self, block: Block) -> Mask:
        return priorities(np.ones(len(block.weights)), block.start, self.seed) > 1 / self.share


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
