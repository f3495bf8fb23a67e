"""The seam between the mathematics and the data.

A pass may have attributes that a source heeds:

- `cost`, its multiply-adds for one row, from which blocks are sized;
- `rows_a_column`, if its summary is so large that blocks should have at least that many;
- `portable`, if it takes the arrays of any library. Any other pass is given NumPy's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from tightbound._typing import Array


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

    def take(self, rows: Array) -> "Block":
        targets = None if self.targets is None else self.targets[rows]
        return self._replace(values=self.values[rows], weights=self.weights[rows], targets=targets)


class Addable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


SummaryT = TypeVar("SummaryT", bound=Addable)

Pass: TypeAlias = Callable[[Block], SummaryT]


def cost_of(function: object, n_columns: int) -> int:
    """A function's multiply-adds for one row, as it states them or as is typical."""
    return getattr(function, "cost", 100 * n_columns)


def least_rows(function: object, n_columns: int) -> int:
    return getattr(function, "rows_a_column", 0) * n_columns


def is_portable(function: object) -> bool:
    return getattr(function, "portable", False)


@dataclass(frozen=True)
class Then:
    """One function, and another of its result."""

    first: Callable[[Block], Any]
    second: Callable[[Any], Any]
    cost: int
    portable: bool = False
    rows_a_column: int = 0

    def __call__(self, block: Block) -> Any:
        return self.second(self.first(block))
