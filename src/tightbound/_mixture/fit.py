"""A mixture that has been climbed to, and scored."""

import math
from dataclasses import dataclass, replace
from typing import Any

from tightbound._lazy import lazy
from tightbound._mixture.model import AnyModel
from tightbound._mixture.tally import MixtureSums, Tally
from tightbound.variational import Ascent, Step


@dataclass(frozen=True, eq=False)
class Fit:
    model: AnyModel
    ascent: Ascent[Any, MixtureSums]

    @lazy
    def score(self) -> float:
        score = self.model.score(self.step)
        return score if math.isfinite(score) else -math.inf

    @property
    def score_with_overlap(self) -> float:
        """The score, were overlap between components free."""
        return self.score + self.model.entropy_penalty * self.step.summary.entropy

    @property
    def step(self) -> Step[Any, MixtureSums]:
        return self.ascent.last

    @property
    def state(self) -> Any:
        return self.ascent.state

    @property
    def tally(self) -> Tally:
        return self.step.summary.tally

    @property
    def size(self) -> int:
        return len(self.step.summary.counts)

    @property
    def weight(self) -> float:
        """That of the rows that it was fitted to."""
        return float(self.step.summary.counts.sum())

    def moved_to(self, state: Any, summary: MixtureSums) -> "Fit":
        step = Step(self.step.number, state, summary, self.model.bound(state, summary))
        return Fit(self.model, replace(self.ascent, last=step))

    def state_for_weight(self, weight: float, size: int = 0) -> Any:
        """The next state, for rows like its own with this total weight, padded to a size."""
        tally = (self.tally * (weight / self.weight)).largest_first()
        return self.model.state_for(tally.padded(max(size, self.size)), self.state)
