"""Looking at the values of a source: refusing what cannot be used, and noting any gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tightbound._sources import ArraySource, Block, Source, namespace, on_host
from tightbound._sources.array import repays_compiling
from tightbound._sources.source import Census
from tightbound._sources.sparse import SparseSource
from tightbound._typing import Array

# Sums of squares must stay finite.
LARGEST_VALUE = 1e140
_LARGEST_FLOAT32 = 1e15


@dataclass(frozen=True)
class _Found:
    census: Census
    largest: float
    n_gaps: int = 0

    def __add__(self, other: "_Found") -> "_Found":
        largest = max(self.largest, other.largest)
        return _Found(self.census + other.census, largest, self.n_gaps + other.n_gaps)


@dataclass(frozen=True)
class Check:
    """`names` are those of the columns, for its messages."""

    names: Any
    takes_gaps: bool
    limit: float = LARGEST_VALUE

    cost, portable = 8, True

    def of_all(self, source: Source) -> Source:
        """The source, once a pass has found whether it has gaps."""
        found = source.reduce(self)
        if not found.census.n_rows:
            raise ValueError("Every sample weight is zero, so there are no rows to fit.")
        facts: dict[str, Any] = {"gaps": found.n_gaps > 0}
        facts["compiled"] = repays_compiling((found.census.n_rows, source.n_columns), found.n_gaps)
        if found.largest > _LARGEST_FLOAT32:
            facts["dtype"] = np.dtype(np.float64)
        return source.knowing(census=found.census, **facts)

    def as_read(self, source: Source) -> Source:
        """A pass of its own would read the rows twice, so many are checked as they come."""
        if not isinstance(source, ArraySource):
            return source.edited(_AsRead(self))
        if isinstance(source, SparseSource) or not source.compiled:
            return self.of_all(source)
        return source.edited(_AsRead(self)).knowing(census=source.census)

    def __call__(self, block: Block) -> _Found:
        is_sparse = sparse.issparse(block.values)
        cells = block.values.data if is_sparse else block.values
        size = max(float(cells.max()), -float(cells.min())) if min(cells.shape) else 0.0
        if size <= self.limit:
            return _Found(Census.of(block), size)
        if self.takes_gaps and not is_sparse:
            xp = namespace(cells)
            holes = xp.isnan(cells)
            sizes = (
                np.fmax.reduce(np.abs(cells), None, initial=0)
                if xp is np
                else xp.max(xp.where(holes, 0.0, xp.abs(cells)))
            )
            if float(sizes) <= self.limit:
                return _Found(Census.of(block), float(sizes), int(holes.sum()))
        raise self._refusal(block, is_sparse)

    def column_name(self, column: int) -> str:
        return str(column) if self.names is None else repr(self.names[int(column)])

    def _refusal(self, block: Block, is_sparse: bool) -> ValueError:
        listed = sparse.coo_array(
            block.values if is_sparse else on_host(block.values), dtype=np.float64
        )
        sizes = np.abs(listed.data)
        bad = np.argmax(
            sizes > self.limit if self.takes_gaps and not is_sparse else ~(sizes <= self.limit)
        )
        value = listed.data[bad]
        place = (
            f"at row {block.start + listed.row[bad]}, column {self.column_name(listed.col[bad])}"
        )
        if np.isnan(value):
            remedy = "Make it dense" if self.takes_gaps else "Put a TableEncoder first"
            return ValueError(f"X contains NaN {place}. {remedy}, or drop the missing values.")
        if np.isinf(value):
            return ValueError(f"X contains infinity {place}.")
        return ValueError(f"X contains {value:g} {place}; values up to {self.limit:g} can be used.")


@dataclass(frozen=True)
class _AsRead:
    check: Check

    cost, portable = 8, True

    def __call__(self, block: Block) -> Block:
        found = self.check(block)
        if found.largest > _LARGEST_FLOAT32:
            xp = namespace(block.values)
            block = block._replace(values=xp.astype(block.values, xp.float64, copy=False))
        return block._replace(gaps=True) if found.n_gaps else block


def without_blank_rows(source: Source, X: Any, empty_columns: bool = False) -> Source:
    """A row with no value is not there. A column with none is refused, unless allowed."""
    if not source.gaps:
        return source
    *seen, has_blank_rows = source.reduce(_presence)
    if not (empty_columns or all(seen)):
        name = Check(names_in(source, X), True).column_name(seen.index(False))
        raise ValueError(f"Column {name} of X is empty; leave it out.")
    return source.reweighed(lambda block: ~_blank(block)) if has_blank_rows else source


def names_in(source: Source, X: Any) -> Any:
    return getattr(X, "columns", None) if source.columns is None else source.columns


def _presence(block: Block) -> Array:
    """Whether each column has a value, and then whether any row has none. These add by `or`."""
    for rows in (slice(64), slice(None)):  # the first rows nearly always tell
        seen = (~np.isnan(block.values[rows]))[block.weights[rows] > 0].any(0)
        if seen.all():
            break
    return np.append(seen, _blank(block).any())


def _blank(block: Block) -> Array:
    blank = np.isnan(block.values[:, 0])
    blank[blank] = np.isnan(block.values[blank]).all(1)
    return blank
