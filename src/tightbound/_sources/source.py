"""What every source of rows can do, given only `reduce` and `map`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tightbound._lazy import lazy
from tightbound._sources.libraries import beside, namespace, on_host
from tightbound._sources.protocol import Block, Pass, SummaryT, Then, cost_of, is_portable
from tightbound._sources.sampling import Draw, TopRows
from tightbound._typing import Array, Floats

if TYPE_CHECKING:
    from tightbound._sources.array import ArraySource


@dataclass(frozen=True)
class Census:
    """The rows that have weight, and their total weight."""

    n_rows: int
    weight: float

    @classmethod
    def of(cls, block: Block) -> Census:
        weights = block.weights
        if getattr(weights, "strides", None) == (0,):  # one weight for all
            return cls(len(weights) * bool(weights[0]), len(weights) * float(weights[0]))
        return cls(int((weights > 0).sum()), float(weights.sum()))

    def __add__(self, other: Census) -> Census:
        return Census(self.n_rows + other.n_rows, self.weight + other.weight)


class _Count:
    cost, portable = 1, True

    def __call__(self, block: Block) -> Census:
        return Census.of(block)


class Source(ABC):
    """Rows that can be read any number of times. Every estimator takes one as X.

    A subclass gives its blocks this `dtype`, and passes `compiled` and `gaps` on in them.
    """

    dtype: np.dtype[Any] = np.dtype(np.float64)
    n_threads: int = 1
    compiled: bool = False
    gaps: bool = False

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @abstractmethod
    def reduce(self, summarise: Pass[SummaryT]) -> SummaryT:
        """The sum of the summaries of all blocks."""

    @abstractmethod
    def map(self, function: Callable[[Block], Array]) -> Array:
        """The function's results for all blocks, joined along the rows."""

    @property
    def n_rows(self) -> int:
        return self.census.n_rows

    @property
    def columns(self) -> list[str] | None:
        """The names of the columns, where the source itself is what knows them."""
        return None

    @lazy
    def census(self) -> Census:
        return self.reduce(_Count())

    def knowing(self, **facts: Any) -> Self:
        """With another `dtype`, `compiled` or `gaps`, or with its `census`, which spares a pass."""
        known = copy(self)
        vars(known).update(facts)
        return known

    def edited(self, edit: Callable[[Block], Block], n_columns: int | None = None) -> Source:
        """These rows, with each block passed through the function as it is read."""
        return EditedSource(self, edit, n_columns or self.n_columns)

    def through(self, function: Callable[[Floats], Floats], n_columns: int) -> Source:
        """With the values turned into this many new columns."""
        turned = self.edited(lambda block: block._replace(values=function(block.values)), n_columns)
        return turned.knowing(census=self.census) if "census" in vars(self) else turned

    def reweighed(self, factors: Callable[[Block], Floats]) -> Source:
        """With each weight times a factor. Rows whose factor is 0 may be left out."""
        return self.edited(_Reweigh(factors))

    def gathered(self) -> ArraySource:
        """The rows that have weight, in memory."""
        from tightbound._sources.array import ArraySource

        rows = self.reduce(Draw(self.census.n_rows, 0))
        return ArraySource.of(rows.values, rows.weights, self, rows.targets)

    def sample(self, size: int, seed: int) -> ArraySource:
        """At most `size` rows in memory, as float64, sorted, with repeats merged into weights."""
        from tightbound._sources.array import ArraySource

        return ArraySource.merged(*self.drawn(size, seed).thinned(), self)

    def drawn(self, size: int, seed: int) -> TopRows:
        """One row more than the size, or all. Only rows that are likely to be drawn are copied."""
        census = self.census
        likely = 0.9 * census.weight / size * (census.n_rows > size)
        drawn = self.reduce(Draw(size + 1, seed, likely))
        enough = len(drawn.keys) >= min(size + 1, census.n_rows)
        return drawn if enough else self.reduce(Draw(size + 1, seed))


@dataclass(frozen=True, eq=False)
class WrappedSource(Source):
    """Another source, of which a subclass changes one thing."""

    source: Source

    def __post_init__(self) -> None:
        names = "dtype", "n_threads", "compiled", "gaps"
        vars(self).update({name: getattr(self.source, name) for name in names})

    @property
    def n_columns(self) -> int:
        return self.source.n_columns

    @property
    def columns(self) -> list[str] | None:
        return self.source.columns

    def knowing(self, **facts: Any) -> Self:
        inner = {name: fact for name, fact in facts.items() if name != "census"}
        return super().knowing(source=self.source.knowing(**inner), **facts)


@dataclass(frozen=True, eq=False)
class EditedSource(WrappedSource):
    edit: Callable[[Block], Block]
    width: int

    @property
    def n_columns(self) -> int:
        return self.width

    def reduce(self, summarise: Pass[SummaryT]) -> SummaryT:
        return self.source.reduce(self._before(summarise))  # type: ignore[no-any-return]

    def map(self, function: Callable[[Block], Array]) -> Array:
        return self.source.map(self._before(function))

    def _before(self, function: Callable[[Block], Any]) -> Then:
        cost = cost_of(function, self.width) + cost_of(self.edit, self.source.n_columns)
        portable = is_portable(self.edit) and is_portable(function)
        return Then(self.edit, function, cost, portable, getattr(function, "rows_a_column", 0))


def repays_copying(factors: Floats) -> bool:
    """Whether so many rows have a factor of 0 that the others should be taken out."""
    return bool(np.count_nonzero(factors) <= 0.75 * len(factors))


@dataclass(frozen=True)
class _Reweigh:
    factors: Callable[[Block], Floats]

    @property
    def cost(self) -> int:
        return cost_of(self.factors, 1)

    @property
    def portable(self) -> bool:
        return is_portable(self.factors)

    def __call__(self, block: Block) -> Block:
        factors = on_host(self.factors(block)).astype(np.float64)
        weighed = block._replace(weights=block.weights * beside(block.weights, factors))
        if not repays_copying(factors):
            return weighed
        rows = np.flatnonzero(factors) if factors.any() else np.zeros(1, np.intp)  # never no rows
        return weighed.take(rows if namespace(block.weights) is np else beside(block.weights, rows))
