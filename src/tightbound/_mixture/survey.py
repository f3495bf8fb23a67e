"""A first look at the rows, taken only as far as a fit turns out to need."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tightbound._lazy import lazy
from tightbound._mixture.columns import Columns
from tightbound._sources import ArraySource, Source
from tightbound._typing import Floats
from tightbound.variational import ColumnsPass

_SAMPLE_ROWS = 65_536
_FIRST_ROWS = 4096
_BINS = 512
_PALETTE = 16  # distinct rows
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
    def of(cls, source: Source, rng: np.random.Generator) -> "Survey":
        census, seed = source.census, int(rng.integers(2**32))
        size = max(8192, min(_SAMPLE_ROWS, _SAMPLE_CELLS // source.n_columns))
        return cls(source, census.n_rows, census.weight, seed, size)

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

    @lazy
    def sample(self) -> ArraySource:
        return self.source.sample(self.sample_size, self.seed)

    @lazy
    def samples(self) -> list[ArraySource]:
        """Growing samples, each four times the last, the last as good as `sample`."""
        if self.source.n_columns == 1 and self.sample.n_rows > _FIRST_ROWS:
            return [_binned(self.sample)]
        whole = self.sample
        if self.duplication > 1:
            whole = replace(whole, weights=whole.weights / self.duplication)
        size, samples = _FIRST_ROWS, []
        while 2 * size < whole.n_rows:
            samples.append(whole.thin(size, self.seed + 1))
            size *= 4
        return [*samples, whole]

    @lazy
    def duplication(self) -> float:
        """How many times a typical row is repeated, beyond what its columns' own ties explain.

        Copies of a row are no new evidence of structure: taken as such, every row would win a
        component of its own. So the search divides the weights by this. A few rows that are each
        repeated many times, like the colours of a flag, are the structure.
        """
        values, weights = self.sample.values, self.sample.weights
        repeats = np.median(weights)
        if values.shape[1] == 1 or repeats <= 1 or len(weights) <= min(repeats, _PALETTE):
            return 1.0
        by_chance = np.full(len(weights), weights.sum())
        for column in values.T:
            _, which, counts = np.unique(column, return_inverse=True, return_counts=True)
            by_chance *= (counts[which] - 1) / max(len(weights) - 1, 1)
        return max(float(np.median(weights / np.maximum(by_chance, 1))), 1.0)

    @property
    def first_sample(self) -> ArraySource:
        return self.samples[0]

    def weight_of(self, source: Source) -> float:
        """The total weight of all rows, or of one of the samples."""
        samples = (float(sample.weights.sum()) for sample in self.samples if sample is source)
        return next(samples, self.total_weight)

    def through(self, function: Callable[[Floats], Floats], n_columns: int) -> "Survey":
        """The survey of the same rows, seen through a function."""
        mapped = replace(self, source=self.source.through(function, n_columns))
        values = np.asfortranarray(function(self.sample.values))
        vars(mapped)["sample"] = replace(self.sample, values=values)  # the very same rows
        return mapped

    def of_part(self, rows: Source, function: Callable[[Floats], Floats]) -> "Survey":
        """The survey of some of the rows, which the function takes to this one's columns.

        It keeps the whole table's `columns`, since one may be constant within the part.
        """
        n_rows, weight = rows.census.n_rows, rows.census.weight
        part = replace(self, source=rows, n_rows=n_rows, total_weight=weight)
        vars(part)["sample"] = replace(part.sample, compiled=self.sample.compiled)
        part = part.through(function, self.source.n_columns)
        vars(part)["columns"] = self.columns
        return part

    @property
    def rows(self) -> Source:
        """All rows. Where they fit, these are the sorted sample, so their order cannot matter."""
        return self.sample if self.whole else self.source

    @lazy
    def columns(self) -> Columns:
        moments = self.rows.reduce(ColumnsPass())
        return Columns.of(moments, self.sample.thin(_ROWS_TO_DESCRIBE_COLUMNS, self.seed + 1))

    @property
    def row_weight(self) -> float:
        """What one row weighs: 1, unless the weights are mostly smaller."""
        return min(1.0, self.total_weight / self.n_rows)

    @property
    def least_count(self) -> float:
        """A component with less than half a row is empty."""
        return 0.5 * self.row_weight

    @property
    def tolerance(self) -> float:
        """The gain of a step at which a fit is finished, unless the user says otherwise.

        On a small table it leaves the total bound within about 1e-3 of its limit. On a large one
        it is far below the sampling noise of the bound.
        """
        size = self.total_weight * max(1.0, self.source.n_columns / 16)
        growing = 1e-5 * max(1.0, size / 1000) ** 4
        return min(growing, max(2.0, 1e-6 * size), 0.01 * size)


def _binned(sample: ArraySource) -> ArraySource:
    """One sorted column as the means of bins that are narrow both in width and in weight.

    That keeps all the evidence of the rows, at the cost of a thousand.
    """
    seen = ~np.isnan(sample.values[:, 0])
    values, weights = sample.values[seen, 0], sample.weights[seen]
    cumulative, levels = weights.cumsum(), np.arange(_BINS) / _BINS
    by_weight = cumulative.searchsorted(levels * cumulative[-1] * (1 - 1e-9))
    by_width = values.searchsorted(values[0] + levels * (values[-1] - values[0]))
    firsts = np.union1d(by_weight, by_width)
    masses = np.add.reduceat(weights, firsts)
    means = values[0] + np.add.reduceat(weights * (values - values[0]), firsts) / masses
    return replace(sample, values=means[:, None], weights=masses)
