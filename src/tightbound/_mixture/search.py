"""Finding the structure: varied starts, then moves that are kept only if they raise the score."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from tightbound._mixture import starts
from tightbound._mixture.births import births
from tightbound._mixture.fit import Fit
from tightbound._mixture.model import MixtureModel, State
from tightbound._mixture.moves import Memberships, Move, apply, best_first, compatible
from tightbound._mixture.splits import halve
from tightbound._mixture.survey import Survey
from tightbound._mixture.tally import MixtureSums, Tally
from tightbound._sources import ArraySource, Source
from tightbound._typing import Floats
from tightbound.variational import Step, ascend

Model = MixtureModel[Any]

_FIRST_ROWS = 4096  # each later sample is four times the last
_TRIAL_STEPS = 60
_PROBE_STEPS = 7
_HORIZON = 8  # a trial is given up if this many steps like its last would not catch its rival

# Effort is counted in multiply-adds, not seconds, so that a seed fixes the answer.
_STEP_OVERHEAD = 10_000_000
_EFFORT = 600_000_000_000


@dataclass
class Search:
    """One search of one table, among mixtures of `fewest` to `most` components."""

    survey: Survey
    rng: np.random.Generator
    report: Callable[[str], None]
    fewest: int = 1
    most: int = 1 << 30
    n_starts: int = 1
    seeding: str = "kmeans"
    compared: dict[tuple[str, int], Fit] = field(default_factory=dict)
    """The best fit of each form and size, on the largest sample that it reached."""
    effort: int = 0
    allowance: int = _EFFORT

    def run(self, models: Sequence[Model]) -> Fit:
        """The best fit on all rows, converged only as far as comparing needs."""
        first, *later = self._samples()
        fits = self._explore(models, first)
        for number, sample in enumerate(later):
            self._allow(0.5 / len(later))
            fits = [self.carry(fit, sample) for fit in fits[: 2 if number == 0 else 1]]
            fits = _ranked(self.improve(fit, sample, patience=1) for fit in fits)
        if self.survey.whole:
            return fits[0]
        self._allow(1.0)
        return self._add_rare_groups(self.carry(fits[0], self.survey.rows))

    def settle(
        self,
        model: Model,
        source: Source,
        state: State,
        rival: float = -np.inf,
        max_iter: int = _TRIAL_STEPS,
        record: bool = True,
    ) -> Fit:
        """Climb until the score is known well enough to compare, or cannot reach the rival's."""
        previous = -np.inf

        def hopeless(step: Step[Any, MixtureSums]) -> bool:
            nonlocal previous
            gain, previous = step.bound - previous, step.bound
            components = step.state.components
            factoring = 20 * step.state.whiteners.size * (source.n_columns // 8 + 8)
            self.effort += _STEP_OVERHEAD + source.n_rows * components.cost + factoring
            self.report(f"{len(step.state)} {model.form.name} components, {source.n_rows:,} rows")
            return step.number > 2 and model.score(step) + _HORIZON * gain < rival

        tol = self._tolerance(source)
        ascent = ascend(
            model, source, state, max_iter=max_iter, tol=tol, accelerate=True, watch=hopeless
        )
        fit = Fit(model, ascent)
        if not record:
            return fit
        used = fit.step.summary.counts > self.survey.least_count
        if not used.all() and used.any():
            return self.settle(model, source, model.state_for(fit.tally[used], fit.state), rival)
        key = model.form.name, fit.size
        if fit.size >= self.fewest and _supersedes(fit, self.compared.get(key)):
            self.compared[key] = fit
        return fit

    def carry(self, fit: Fit, source: Source) -> Fit:
        """Settle a fit from a smaller sample on this one."""
        return self.settle(fit.model, source, fit.state_for_weight(self._weight(source)))

    def improve(self, fit: Fit, sample: ArraySource, patience: int) -> Fit:
        """Make moves until `patience` rounds of them in a row have failed."""
        failures = rounds = 0
        while failures < patience and self.effort < self.allowance:
            tallies = self._proposals(Memberships(fit, sample), failures, rounds)
            better = self._first_better(fit, sample, tallies)
            fit, failures = (fit, failures + 1) if better is None else (better, 0)
            rounds += 1
        return fit

    def _samples(self) -> list[ArraySource]:
        sample, seed = self.survey.sample, int(self.rng.integers(2**32))
        size, samples = max(_FIRST_ROWS, 16 * self.fewest), []
        while 2 * size < sample.n_rows:
            samples.append(sample.thin(size, seed))
            size *= 4
        return [*samples, sample]

    def _explore(self, models: Sequence[Model], sample: ArraySource) -> list[Fit]:
        """The best fit of each model, best first. Each also starts from what the others found."""
        variances = self.survey.columns.variance
        metrics = [1 / np.sqrt(variances)]
        if 1 < sample.n_columns <= min(32, sample.n_rows // 8):
            metrics.append(starts.neighbour_metric(sample, variances, self.rng))
        fits: list[Fit] = []
        for model in models:
            self._allow(0.5 / len(models))
            begun = self._begin(model, sample, metrics[: 2 if model.form.dense else 1], fits)
            fits.append(self.improve(begun, sample, patience=1))
        fits = _ranked(fits)
        self._allow(0.5)
        for index, fit in enumerate(fits[:2]):
            others = (
                self._adopt(fit.model, other, sample, fit.score)
                for other in fits
                if other is not fit
            )
            fit = _ranked([fit, *others], self.fewest)[0]
            fits[index] = self.improve(fit, sample, patience=3 if index == 0 else 1)
        return _ranked(fits, self.fewest)

    def _begin(
        self, model: Model, sample: ArraySource, metrics: list[Floats], found: list[Fit]
    ) -> Fit:
        """The best of several starts."""
        most = min(self.most, sample.n_rows)

        def start(size: int, metric: Floats, seeding: str, rival: float = -np.inf) -> Fit:
            centres = starts.SEEDINGS[seeding](sample, min(size, most), metric, self.rng)
            tally = starts.nearest(sample, centres, metric, model.form.dense).largest_first()
            return self.settle(model, sample, model.state_for(tally), rival)

        fits = [self._adopt(model, other, sample) for other in _ranked(found)[:1]]
        for metric in metrics:
            size, misses, top = self.fewest, 0, -np.inf
            while misses < 2 and (top == -np.inf or self.effort < self.allowance):
                fits.append(start(size, metric, self.seeding, top))
                misses, top = (0, fits[-1].score) if fits[-1].score > top else (misses + 1, top)
                if size >= most:
                    break
                size *= 2
        varied = ["k-means++", "random_from_data", "random"]
        for number in range(self.n_starts):
            best = _ranked(fits, self.fewest)[0]
            size = max(best.size, self.fewest)
            if size > 1 and self.effort < self.allowance:
                fits.append(
                    start(size, metrics[number % len(metrics)], varied[number % 3], best.score)
                )
        return _ranked(fits, self.fewest)[0]

    def _adopt(self, model: Model, other: Fit, sample: ArraySource, rival: float = -np.inf) -> Fit:
        """Start one model from another's groups."""
        return self.settle(
            model, sample, model.state_for(other.tally.shaped(model.form.dense)), rival
        )

    def _first_better(self, fit: Fit, source: Source, tallies: Iterable[Tally]) -> Fit | None:
        rival = fit.score + 5 * self._tolerance(source) if fit.size >= self.fewest else -np.inf
        for tally in tallies:
            trial = self.settle(fit.model, source, fit.model.state_for(tally, fit.state), rival)
            if trial.score > rival and trial.size >= min(self.fewest, fit.size + 1):
                return trial
            if self.effort >= self.allowance:
                break
        return None

    def _proposals(self, memberships: Memberships, failures: int, rounds: int) -> Iterator[Tally]:
        """Tallies to try, the most promising first. Each is worked out only when it is needed."""
        fit = memberships.fit
        room, spare = self.most - fit.size, fit.size - self.fewest
        merges, deletions = memberships.merges, memberships.deletions
        prunings = best_first(merges + deletions[:1])
        sure_prunings = [move for move in compatible(prunings) if move.gain > 0][: max(spare, 0)]
        yield from _together(fit.tally, sure_prunings)

        splits = self._splits(memberships, failures)
        sure_splits = [move for move in splits if move.gain > 0][:room]
        yield from _together(fit.tally, sure_splits)

        knots = [move for move in births(fit, memberships.sample, self.rng) if move.gain > 0]
        yield from _together(fit.tally, knots[:room])

        # The guesses ignore how the other components would adjust, so near misses get a trial.
        if spare > 0:
            doubtful = [move for move in merges if move not in sure_prunings][
                failures : failures + 1
            ]
            for move in doubtful + deletions[failures : failures + 1]:
                yield apply(fit.tally, [move])
        if room > 0:
            for move in splits[len(sure_splits) :][:1]:
                yield apply(fit.tally, [move])
        if room <= 0 or spare <= 0 or failures:
            swaps = [
                [growth, pruning]
                for growth in knots[:1] + splits[:3]
                for pruning in merges[:3] + deletions[:2]
                if set(growth.removed).isdisjoint(pruning.removed)
            ]
            swaps.sort(key=lambda pair: -pair[0].gain - pair[1].gain)
            for pair in islice(swaps, 3 if room <= 0 else 1):
                yield apply(fit.tally, pair)

    def _splits(self, memberships: Memberships, attempt: int) -> list[Move]:
        """Halve every component, let the halves move for a few steps, and price each pair."""
        fit, sample = memberships.fit, memberships.sample
        halves = halve(memberships, self.survey.columns.variance, attempt, self.rng)
        state = fit.model.state_for(halves, fit.state)
        probe = self.settle(fit.model, sample, state, max_iter=_PROBE_STEPS, record=False)
        gains = -Memberships(probe, sample).merge_gains(np.roll(np.arange(2 * fit.size), fit.size))
        pairs = (probe.tally[k :: fit.size] for k in range(fit.size))
        moves = [Move(gains[k], (k,), pair) for k, pair in enumerate(pairs)]
        return best_first(
            [move for move in moves if move.added.counts.min() > self.survey.least_count]
        )

    def _add_rare_groups(self, fit: Fit) -> Fit:
        """A group too rare for the sample shows among the worst-explained of all rows."""
        rows = self.survey.rows
        while self.effort < self.allowance or fit.size == 1:
            knots = [move for move in births(fit, rows, self.rng) if move.gain > 0]
            better = self._first_better(
                fit, rows, _together(fit.tally, knots[: self.most - fit.size])
            )
            if better is None:
                break
            fit = better
        return fit

    def _allow(self, share: float) -> None:
        self.allowance = self.effort + int(share * _EFFORT)

    def _weight(self, source: Source) -> float:
        whole = source is self.survey.rows or not isinstance(source, ArraySource)
        return self.survey.total_weight if whole else float(source.weights.sum())

    def _tolerance(self, source: Source) -> float:
        return 0.01 + 1e-5 * self._weight(source)


def _together(tally: Tally, moves: list[Move]) -> Iterator[Tally]:
    """All the moves at once; should that fail, the best quarter of them, and so on."""
    while moves:
        yield apply(tally, moves)
        moves = moves[: (len(moves) + 2) // 4]


def _ranked(fits: Iterable[Fit], fewest: int = 1) -> list[Fit]:
    """Best first, after any preference for having enough components."""
    return sorted(fits, key=lambda fit: (-min(fit.size, fewest), -fit.score))


def _supersedes(fit: Fit, other: Fit | None) -> bool:
    if other is None:
        return True
    return fit.weight > 1.01 * other.weight or fit.score > other.score
