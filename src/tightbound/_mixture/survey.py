"""A first look at the rows, taken only as far as a fit turns out to need."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tightbound._mixture.columns import Columns
from tightbound._sources import ArraySource, MappedSource, Source
from tightbound._typing import Floats
from tightbound.variational import MomentsPass

_SAMPLE_ROWS = 65_536
_FIRST_ROWS = 4096
_SAMPLE_CELLS = 1 << 24
_ROWS_TO_DESCRIBE_COLUMNS = 8192


@dataclass(frozen=True)
class Survey:
    source: Source
    n_rows: int
    """Those that have weight."""
    total_weight: float
    seed: int
    sample_size: int

    @classmethod
    def of(cls, source: ArraySource, rng: np.random.Generator) -> "Survey":
        weights = source.weights
        n_rows, seed = int(np.count_nonzero(weights)), int(rng.integers(2**32))
        size = max(8192, min(_SAMPLE_ROWS, _SAMPLE_CELLS // source.n_columns))
        return cls(source, n_rows, float(weights.sum()), seed, size)

    def check_room(self, size: int, of_what: str) -> None:
        n_rows = int(max(self.n_rows, self.total_weight))
        if size > n_rows:
            raise ValueError(
                f"Cannot fit more {of_what} ({size}) than there are rows (n_samples = {n_rows})."
            )

    @property
    def whole(self) -> bool:
        """Whether the sample holds every row."""
        return self.n_rows <= self.sample_size

    @cached_property
    def sample(self) -> ArraySource:
        return self.source.sample(self.sample_size, self.seed)

    @cached_property
    def samples(self) -> list[ArraySource]:
        """Growing samples, each four times the last, up to the whole `sample`."""
        size, samples = _FIRST_ROWS, []
        while 2 * size < self.sample.n_rows:
            samples.append(self.sample.thin(size, self.seed + 1))
            size *= 4
        return [*samples, self.sample]

    @property
    def first_sample(self) -> ArraySource:
        return self.samples[0]

    def through(self, function: Callable[[Floats], Floats], n_columns: int) -> "Survey":
        """The survey of the same rows, seen through a function."""
        mapped = replace(self, source=MappedSource(self.source, function, n_columns))
        values = np.asfortranarray(function(self.sample.values))
        vars(mapped)["sample"] = replace(self.sample, values=values)  # the very same rows
        return mapped

    @property
    def rows(self) -> Source:
        """All rows. Where they fit, these are the sorted sample, so their order cannot matter."""
        return self.sample if self.whole else self.source

    @cached_property
    def columns(self) -> Columns:
        moments = self.rows.reduce(MomentsPass(diagonal=True))
        return Columns.of(moments, self.sample.thin(_ROWS_TO_DESCRIBE_COLUMNS, self.seed + 1))

    @property
    def least_count(self) -> float:
        """A component with less than half a row is empty."""
        return 0.5 * min(1.0, self.total_weight / self.n_rows)

    @property
    def tolerance(self) -> float:
        """The gain of a step at which a fit is finished, unless the user says otherwise.

        On a small table it leaves the total bound within about 1e-3 of its limit. On a large one
        it is far below the sampling noise of the bound.
        """
        return self.total_weight * min(max(2e-11 * self.total_weight, 1e-8), 2e-6)
