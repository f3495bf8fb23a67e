"""Learning from batches. Their tallies add up, and a sample of all rows watches over the structure.

A tally cannot be shared out again, so it cannot make room for a new group. The structure is
searched afresh on the sample whenever the rows have doubled, or the density has drifted from where
the last search left it. The tally gives way only to a fit that is truly better.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tightbound._estimator.reservoir import Reservoir
from tightbound._lazy import lazy
from tightbound._mixture.fit import Fit
from tightbound._mixture.passes import LogDensities
from tightbound._mixture.spaces import Space
from tightbound._mixture.tally import Tally
from tightbound._sources import ArraySource, Source, in_memory

_SAMPLE_ROWS, _SAMPLE_CELLS = 32_768, 1 << 21
_STEPS = 3
_DRIFT = 0.02  # nats a row


@dataclass(frozen=True)
class Learned:
    """A search's fit, and the state and tally that batches have since made of it."""

    fit: Fit
    space: Space
    state: Any
    tally: Tally
    notes: Any = None
    """Whatever else the estimator wants to keep of the search."""

    @classmethod
    def of(cls, fit: Fit, space: Space, notes: Any = None) -> "Learned":
        return cls(fit, space, fit.state, fit.tally, notes)

    def standing_for(self, weight: float) -> "Learned":
        if np.isclose(weight, self.tally.counts.sum()):
            return self
        tally = self.tally * float(weight / self.tally.counts.sum())
        return replace(self, state=self.fit.model.state_for(tally, self.state), tally=tally)

    def joined(self, rows: Source) -> "Learned":
        model, state, view = self.fit.model, self.state, self.space.view(rows)
        for _ in range(_STEPS):
            tally = self.tally + view.reduce(model.pass_for(state)).tally
            state = model.state_for(tally, state)
        return replace(self, state=state, tally=tally)

    @lazy
    def _densities(self) -> LogDensities:
        return LogDensities(self.fit.model.density(self.state))

    def mean_log_density(self, sample: ArraySource) -> float:
        heights = self.space.view(sample).map(self._densities) + self.space.log_jacobian(
            sample.values
        )
        return float(np.average(heights, weights=sample.weights))


@dataclass(frozen=True)
class Memory:
    reservoir: Reservoir
    learned: Learned
    searched: Learned
    """As it was after the last search."""


def absorb(memory: Memory | None, rows: Source, search: Callable[[ArraySource], Learned]) -> Memory:
    if memory is None:
        reservoir = Reservoir.of(
            rows, int(np.clip(_SAMPLE_CELLS // rows.n_columns, 2048, _SAMPLE_ROWS))
        )
        found = search(_sample(reservoir, rows)).standing_for(reservoir.weight)
        return Memory(reservoir, found, found)
    reservoir, learned = memory.reservoir.joined(rows), memory.learned.joined(rows)
    sample = _sample(reservoir, rows)
    height, n_rows = learned.mean_log_density(sample), sample.n_rows
    # A fit gains about half a nat for each parameter on the rows that it was fitted to.
    luck = learned.fit.model.n_parameters(learned.state) / n_rows
    drift = abs(height - memory.searched.mean_log_density(sample))
    if (
        drift < _DRIFT + min(luck, _DRIFT)
        and reservoir.weight < 2 * memory.searched.tally.counts.sum()
    ):
        return Memory(reservoir, learned, memory.searched)
    found = search(sample).standing_for(reservoir.weight)
    same = len(found.tally) == len(learned.tally) and found.mean_log_density(sample) < height + luck
    learned = learned if same and not reservoir.is_whole else found
    return Memory(reservoir, learned, learned)


def recalled(
    mixture: Any, weight: float, like: Source, search: Callable[[ArraySource], Learned]
) -> Memory:
    """After `fit` or `load` no rows are at hand, so draws from the density stand in for them."""
    if not np.isfinite(weight):
        raise ValueError("A mixture made from parameters has no rows for a batch to join; use fit.")
    size = int(np.clip(weight, 2000, _SAMPLE_ROWS))
    return absorb(
        None, in_memory(mixture.sample(size, 0)[0], weight / size, like.n_threads), search
    )


def _sample(reservoir: Reservoir, like: Source) -> ArraySource:
    return ArraySource.of(*reservoir.rows.thinned(), like.knowing(gaps=True))
