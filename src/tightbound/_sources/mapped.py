"""Another source's rows, seen through a function."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from tightbound._sources.array import ArraySource
from tightbound._sources.protocol import Block, Pass, Source, SummaryT, cost_of
from tightbound._typing import Array

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class MappedSource:
    """`function` turns each block of values into `n_columns` new ones, as the block is read."""

    source: Source
    function: Callable[[Array], Array]
    n_columns: int

    @property
    def n_rows(self) -> int:
        return self.source.n_rows

    def reduce(self, summarise: Pass[SummaryT]) -> SummaryT:
        return self.source.reduce(_After(self, summarise))

    def map(self, function: Callable[[Block], Array]) -> Array:
        return self.source.map(_After(self, function))

    def sample(self, size: int, seed: int) -> ArraySource:
        sample = self.source.sample(size, seed)
        return replace(sample, values=np.asfortranarray(self.function(sample.values)))


@dataclass(frozen=True)
class _After(Generic[Result]):
    mapped: MappedSource
    function: Callable[[Block], Result]

    @property
    def cost(self) -> int:
        return cost_of(self.function, self.mapped.n_columns) + 100 * self.mapped.source.n_columns

    def __call__(self, block: Block) -> Result:
        return self.function(block._replace(values=self.mapped.function(block.values)))
