"""The seam between the mathematics and the data."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from tightbound._typing import Array

if TYPE_CHECKING:
    from tightbound._sources.array import ArraySource


class Block(NamedTuple):
    """Consecutive rows of a source."""

    values: Array
    """Rows by columns, float32 or float64, in any layout. It may be a view: do not write to it."""
    weights: Array
    """How many times each row counts."""
    start: int = 0
    """The position of the first row in the source."""
    compiled: bool = False
    """Whether the source is large enough to repay a compiled kernel."""
    targets: Array = None
    """Each row's class, for a model that has labels."""
    gaps: bool = False
    """Whether the source is known to have NaN cells, which stand for missing values."""


class Addable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


SummaryT = TypeVar("SummaryT", bound=Addable)

# A pure function of a block. It may have an attribute `cost`, its multiply-adds for one row, from
# which a source sizes its blocks; and `rows_a_column`, if its summary is too large to make often.
Pass: TypeAlias = Callable[[Block], SummaryT]


class Source(Protocol):
    """Rows that can be read any number of times."""

    @property
    def n_rows(self) -> int: ...

    @property
    def n_columns(self) -> int: ...

    def reduce(self, summarise: Pass[SummaryT]) -> SummaryT:
        """The sum of the summaries of all blocks."""
        ...

    def map(self, function: Callable[[Block], Array]) -> Array:
        """The function's results for all blocks, joined along the rows."""
        ...

    def sample(self, size: int, seed: int) -> ArraySource:
        """At most `size` rows in memory, as float64, sorted, with repeats merged into weights."""
        ...


def cost_of(function: object, n_columns: int) -> int:
    """A function's multiply-adds for one row, as it states them or as is typical."""
    return getattr(function, "cost", 100 * n_columns)


def least_rows(function: object, n_columns: int) -> int:
    return getattr(function, "rows_a_column", 0) * n_columns
