"""A sample of bounded size from all the batches that `partial_fit` has seen."""

from dataclasses import dataclass

import numpy as np

from tightbound._sources import Source
from tightbound._sources.sampling import Draw, TopRows
from tightbound._typing import Floats

_SEED = 0


@dataclass(frozen=True)
class Reservoir:
    rows: TopRows
    n_seen: int
    weight: float

    @classmethod
    def of(cls, source: Source, size: int, offset: int = 0) -> "Reservoir":
        rows = source.reduce(Draw(size, _SEED, offset=offset))
        return cls(rows, offset + source.n_rows, source.census.weight)

    def joined(self, source: Source) -> "Reservoir":
        new = self.of(source, self.rows.size, self.n_seen)
        return Reservoir(self.rows + new.rows, new.n_seen, self.weight + new.weight)

    @property
    def is_whole(self) -> bool:
        return len(self.rows.keys) < self.rows.size

    @property
    def weights(self) -> Floats:
        """Such that the sample stands for all the rows."""
        if self.is_whole:
            return self.rows.weights
        weights = np.maximum(self.rows.weights, self.rows.keys.min())
        return weights * (self.weight / weights.sum())

    @property
    def n_for_each(self) -> float:
        """By how much an estimate from the sample varies more than one from all the rows."""
        if self.is_whole:
            return 1.0
        return max(float(self.weights**2 @ (1 / self.rows.weights)) / self.weight, 1.0)
