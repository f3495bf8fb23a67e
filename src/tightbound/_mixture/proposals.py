"""One round of moves from a fit, the most promising first. Each is worked out only if needed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tightbound._lazy import lazy
from tightbound._mixture.births import births
from tightbound._mixture.fit import Fit
from tightbound._mixture.moves import Memberships, Move, apply, best_first, compatible, together
from tightbound._mixture.splits import halve
from tightbound._mixture.tally import Tally
from tightbound._mixture.trials import Trials
from tightbound._mixture.valleys import has_valley
from tightbound._sources import ArraySource


@dataclass(frozen=True)
class Proposals:
    """`attempt` counts the rounds that have failed on this fit; each tries other moves."""

    trials: Trials
    fit: Fit
    sample: ArraySource
    attempt: int = 0
    probe_steps: int = 7
    lean: float = 0.0
    """How far the guesses are tilted towards fewer components."""

    def sure(self) -> Iterator[Tally]:
        """Moves that are expected to gain, many at a time."""
        tally = self.fit.tally
        yield from together(tally, self._sure_prunings)
        if self._room:
            yield from together(
                tally, [move for move in self._splits if move.gain > self.lean][: self._room]
            )
            yield from together(tally, self._births[: self._room])

    def doubtful(self) -> Iterator[Tally]:
        """Near misses, since the guesses ignore how the other components would adjust."""
        merges, deletions = self._memberships.merges, self._memberships.deletions
        turn = slice(self.attempt, self.attempt + 1)
        if self._spare:
            untried = [move for move in merges if move not in self._sure_prunings]
            yield from (apply(self.fit.tally, [move]) for move in untried[turn] + deletions[turn])
        if self._room:
            untried = [move for move in self._splits if move.gain <= 0]
            yield from (apply(self.fit.tally, [move]) for move in untried[:1])
        if merges and (self.attempt or not (self._room and self._spare)):
            swaps = [
                [growth, pruning]
                for growth in self._births[:1] + self._splits[:3]
                for pruning in merges[:3] + deletions[:2]
                if set(growth.removed).isdisjoint(pruning.removed)
            ]
            swaps.sort(key=lambda pair: -pair[0].gain - pair[1].gain)
            yield from (apply(self.fit.tally, pair) for pair in swaps[: 1 if self._room else 3])

    def at_valleys(self) -> Iterator[Tally]:
        """Splits of the components inside which the rows thin out."""
        blur, size = self.trials.survey.columns.grouping_blur, self.fit.size
        splits = [
            move
            for move in self._splits
            if has_valley(self._probe, (move.removed[0], move.removed[0] + size), blur)
        ]
        return together(self.fit.tally, splits[: self._room])

    @property
    def _room(self) -> int:
        return max(self.trials.most - self.fit.size, 0)

    @property
    def _spare(self) -> int:
        return max(self.fit.size - self.trials.fewest, 0)

    @lazy
    def _memberships(self) -> Memberships:
        return Memberships(self.fit, self.sample)

    @lazy
    def _sure_prunings(self) -> list[Move]:
        if not self._spare:
            return []
        prunings = best_first(self._memberships.merges + self._memberships.deletions[:1])
        return [move for move in compatible(prunings) if move.gain > -self.lean][: self._spare]

    @lazy
    def _births(self) -> list[Move]:
        return births(self.fit, self.sample, self.trials.rng)

    @lazy
    def _probe(self) -> Memberships:
        """Every component halved, after the halves have moved for a few steps."""
        trials, model = self.trials, self.fit.model
        halves = halve(self._memberships, trials.survey.columns.variance, self.attempt, trials.rng)
        state = model.state_for(halves, self.fit.state)
        return Memberships(
            trials.climb(model, self.sample, state, max_iter=self.probe_steps), self.sample
        )

    @lazy
    def _splits(self) -> list[Move]:
        """Each pair of halves, priced as the reverse of a merge."""
        size, halves = self.fit.size, self._probe.fit.tally
        gains = -self._probe.merge_gains(np.arange(size), size + np.arange(size))
        moves = (Move(gains[k], (k,), halves[k::size]) for k in range(size))
        least = self.trials.least_count
        return best_first([move for move in moves if move.added.counts.min() > least])
