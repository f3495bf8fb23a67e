"""Rows in a SciPy sparse matrix. Its blocks stay sparse."""

from dataclasses import dataclass, replace
from typing import Any

from tightbound._sources.array import ArraySource
from tightbound._sources.protocol import Block, cost_of
from tightbound._typing import Indices

_WORK = 200_000_000  # a block's summary has an entry for every column, so blocks are few


@dataclass(frozen=True, eq=False)
class SparseSource(ArraySource):
    """`values` is a float64 CSR array."""

    def take(self, rows: Indices) -> "SparseSource":
        targets = None if self.targets is None else self.targets[rows]
        return replace(self, values=self.values[rows], weights=self.weights[rows], targets=targets)

    def _starts(self, function: object) -> range:
        filled = 1 + getattr(self.values, "nnz", 0) // self.n_rows
        return range(
            0, self.n_rows, max(512, _WORK // max(cost_of(function, filled), 100 * filled))
        )

    def _block(self, start: int, size: int) -> Block:
        matrix: Any = self.values
        ends = matrix.indptr[start : start + size + 1]
        cells = slice(ends[0], ends[-1])
        parts = matrix.data[cells], matrix.indices[cells], ends - ends[0]
        return self._labelled(type(matrix)(parts, (len(ends) - 1, self.n_columns)), start, size)
