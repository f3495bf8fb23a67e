"""Rows in one array in memory, read by a pool of threads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tightbound._lazy import lazy
from tightbound._sources.protocol import Block, Pass, SummaryT, cost_of, least_rows
from tightbound._sources.sampling import merge_repeats, priorities, thinned_weights
from tightbound._sources.source import Census, Source, repays_copying
from tightbound._sources.threads import TreeSum, run_tasks
from tightbound._typing import Floats, Indices

# Below these sizes NumPy finishes a fit sooner than Numba loads.
_ROWS_TO_COMPILE = 1500
_PRODUCTS_TO_COMPILE = 1_000_000
_GAPS_TO_COMPILE = 150

# Multiply-adds in a block. A kernel's block outlasts a thread's wake-up; NumPy's stays in cache.
_COMPILED_WORK = 12_000_000
_NUMPY_WORK = 3_000_000
_MOST_CELLS = 1 << 19  # in a block, since it may be converted or copied


@dataclass(frozen=True, eq=False)
class ArraySource(Source):
    """Blocks are views of the array. One of another type is converted a block at a time."""

    values: Floats
    weights: Floats
    dtype: np.dtype[Any]
    n_threads: int
    compiled: bool
    targets: Indices | None = None
    gaps: bool = False
    offset: int = 0
    """The position of the first row, where the array is one part of a larger source."""

    @classmethod
    def of(
        cls, values: Floats, weights: Floats, like: Source, targets: Indices | None = None
    ) -> "ArraySource":
        """Some rows of another source."""
        n_gaps = int(np.count_nonzero(np.isnan(values))) if like.gaps else 0
        compiled = repays_compiling(values.shape, n_gaps)
        return cls(values, weights, values.dtype, like.n_threads, compiled, targets, n_gaps > 0)

    @classmethod
    def merged(cls, values: Floats, weights: Floats, like: Source) -> "ArraySource":
        return ArraySource.of(*merge_repeats(np.asarray(values, dtype=np.float64), weights), like)

    @lazy
    def census(self) -> Census:
        return Census.of(Block(self.values, self.weights))

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_columns(self) -> int:
        return int(self.values.shape[1])

    def reduce(self, summarise: Pass[SummaryT]) -> SummaryT:
        starts = self._starts(summarise)
        if len(starts) == 1:
            return summarise(self._block(0, self.n_rows))
        tree: TreeSum[SummaryT] = TreeSum()

        def add(index: int) -> None:
            tree.add(index, summarise(self._block(starts[index], starts.step)))

        run_tasks(add, len(starts), self.n_threads)
        return tree.total()

    def map(self, function: Callable[[Block], Floats]) -> Floats:
        starts = self._starts(function)
        if len(starts) == 1:
            return function(self._block(0, self.n_rows))
        example = function(self._block(0, 2))
        out = np.empty_like(example, shape=(self.n_rows, *example.shape[1:]))  # in its layout

        def fill(index: int) -> None:
            start = starts[index]
            out[start : start + starts.step] = function(self._block(start, starts.step))

        run_tasks(fill, len(starts), self.n_threads)
        return out

    def sample(self, size: int, seed: int) -> "ArraySource":
        if self.census.n_rows > size:
            return super().sample(size, seed)
        present = self.gathered()
        return self.merged(present.values, present.weights, self)

    def gathered(self) -> "ArraySource":
        return (
            self if self.census.n_rows == self.n_rows else self.take(np.flatnonzero(self.weights))
        )

    def reweighed(self, factors: Callable[[Block], Floats]) -> "ArraySource":
        each = self.map(factors)
        if not (repays_copying(each) and each.any()):
            return replace(self, weights=self.weights * each)
        rows = np.flatnonzero(each)
        return replace(self.take(rows), weights=self.weights[rows] * each[rows])

    def thin(self, size: int, seed: int) -> "ArraySource":
        """A smaller sample of a sample. Under one seed, each contains the smaller ones."""
        if self.n_rows <= size:
            return self
        keys = priorities(self.weights, 0, seed)
        threshold = np.partition(keys, -size - 1)[-size - 1]
        kept = self.take(np.flatnonzero(keys > threshold))
        return replace(kept, weights=thinned_weights(kept.weights, threshold))

    def take(self, rows: Indices) -> "ArraySource":
        targets = None if self.targets is None else self.targets[rows]
        by_column = self.values.flags.f_contiguous
        values = self.values.T.take(rows, axis=1).T if by_column else self.values[rows]
        return replace(self, values=values, weights=self.weights[rows], targets=targets)

    def _starts(self, function: object) -> range:
        """Block boundaries. They depend on the work, never on the number of threads."""
        cost = cost_of(function, self.n_columns)
        most = max(1024, _COMPILED_WORK // cost) if self.compiled else max(256, _NUMPY_WORK // cost)
        most = min(most, max(256, _MOST_CELLS // self.n_columns))
        count = -(-self.n_rows // max(most, least_rows(function, self.n_columns)))
        if count < 16:
            count = 1 << (count - 1).bit_length()  # a few blocks should share out evenly
        return range(0, self.n_rows, -(-self.n_rows // (64 * count)) * 64)

    def _block(self, start: int, size: int) -> Block:
        values = np.asarray(self.values[start : start + size], dtype=self.dtype)
        return self._labelled(values, start, size)

    def _labelled(self, values: Floats, start: int, size: int) -> Block:
        rows = slice(start, start + size)
        targets = None if self.targets is None else self.targets[rows]
        return Block(
            values, self.weights[rows], self.offset + start, self.compiled, targets, self.gaps
        )


def repays_compiling(shape: tuple[int, ...], n_gaps: int = 0) -> bool:
    n_rows, n_columns = shape
    wide = n_rows >= 256 and n_rows * n_columns**2 >= _PRODUCTS_TO_COMPILE
    return bool(n_rows >= _ROWS_TO_COMPILE or wide or n_gaps >= _GAPS_TO_COMPILE)
