"""Finding the structure: varied starts, then moves that are kept only if they raise the score."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice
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
from tightbound._mixture.valleys import has_valley
from tightbound._sources import ArraySource, Source
from tightbound._typing import Floats
from tightbound.variational import Step, ascend

Model = MixtureModel[Any]

_TRIAL_STEPS = 60
_PROBE_STEPS = 7
_HORIZON = 8  # a trial is given up if this many steps like its last would not catch its rival

# Effort is counted in multiply-adds, not seconds, so that a seed fixes the answer.
_STEP_OVERHEAD = 10_000_000
_NUMPY_SLOWDOWN = 16
_LEAST_EFFORT, _EFFORT_PER_CELL, _MOST_EFFORT = 25e9, 3e6, 400e9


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
    hints: Sequence[Fit] = ()
    """Fits to the first sample, to start from."""
    compared: dict[tuple[str, int], Fit] = field(default_factory=dict)
    """The best fit of each form and size, on the largest sample that it reached."""
    effort: int = 0
    allowance: int = 0

    def run(self, models: Sequence[Model]) -> Fit:
        """The best fit on all rows, converged only as far as comparing needs."""
        enough = (sample for sample in self.survey.samples[:-1] if sample.n_rows >= 8 * self.fewest)
        first, *later = [*enough, self.survey.sample]
        fits = self._explore(models, first)
        for number, sample in enumerate(later):
            self._allow(0.5 / len(later))
            fits = [self.carry(fit, sample) for fit in fits[: 2 if number == 0 else 1]]
            fits = _ranked(self.improve(fit, sample, patience=1) for fit in fits)
        fit = fits[0]
        if fit.model.entropy_penalty:
            fit = self._split_at_valleys(fit, self.survey.sample)
        if self.survey.whole:
            return fit
        self._allow(1.0)
        return self._add_rare_groups(self.carry(fit, self.survey.rows))

    def pilot(self, model: Model) -> Fit:
        """A quick search of one model, on the first sample alone."""
        sample = self.survey.first_sample
        self._allow(0.2)
        return self.improve(self._begin(model, sample, []), sample, patience=1)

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
        slowdown = 1 if self.survey.sample.compiled else _NUMPY_SLOWDOWN

        def hopeless(step: Step[Any, MixtureSums]) -> bool:
            nonlocal previous
            gain, previous = step.bound - previous, step.bound
            components = step.state.components
            factoring = 20 * step.state.whiteners.size * (source.n_columns // 8 + 8)
            self.effort += _STEP_OVERHEAD + slowdown * source.n_rows * components.cost + factoring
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
        failures = 0
        while failures < patience and self.effort < self.allowance:
            tallies = self._proposals(Memberships(fit, sample), failures)
            better = self._first_better(fit, sample, tallies)
            fit, failures = (fit, failures + 1) if better is None else (better, 0)
        return fit

    def _explore(self, models: Sequence[Model], sample: ArraySource) -> list[Fit]:
        """The best fit of each model, best first. Each also starts from what the others found."""
        hints = [fit for fit in self.hints if self.fewest <= fit.size <= self.most]
        fits: list[Fit] = []
        for model in models:
            self._allow(0.5 / len(models))
            fits.append(self.improve(self._begin(model, sample, hints + fits), sample, patience=1))
        fits = _ranked(fits, self.fewest)
        self._allow(0.5)
        for index, fit in enumerate(fits[:2]):
            others = [other for other in fits if other is not fit]
            trials = [self._adopt(fit.model, other, sample, fit.score) for other in others]
            if index == 0:
                trials += self._restarts(fit, sample)
            fit = _ranked([fit, *trials], self.fewest)[0]
            fits[index] = self.improve(fit, sample, patience=3 if index == 0 else 1)
        return _ranked(fits, self.fewest)

    def _begin(self, model: Model, sample: ArraySource, found: list[Fit]) -> Fit:
        """The best start: from the best fit so far, or from k-means at sizes that double."""
        fits = [self._adopt(model, other, sample) for other in _ranked(found)[:1]]
        if any(other.model.form == model.form for other in found):
            return fits[0]
        for metric in self._metrics if model.form.dense else self._metrics[:1]:
            size, misses, top = self.fewest, 0, -np.inf
            while misses < 2 and (not fits or self.effort < self.allowance):
                fits.append(self._start(model, sample, size, metric, self.seeding, top))
                misses, top = (0, fits[-1].score) if fits[-1].score > top else (misses + 1, top)
                if size >= min(self.most, sample.n_rows):
                    break
                size *= 2
        return _ranked(fits, self.fewest)[0]

    def _restarts(self, fit: Fit, sample: ArraySource) -> Iterator[Fit]:
        """Starts of other kinds, near the fit's size. Few rows have many optima, and cost little."""
        seedings = cycle(["k-means++", "random_from_data", "random", "kmeans"])
        for number in range(max(self.n_starts - 1, min(2400 // sample.n_rows, 8))):
            size = max(fit.size + number % 2, self.fewest)
            if min(size, self.most) > 1 and (
                self.effort < self.allowance or number < self.n_starts - 1
            ):
                metric = self._metrics[number // 2 % len(self._metrics)]
                yield self._start(fit.model, sample, size, metric, next(seedings), fit.score)

    def _start(
        self,
        model: Model,
        sample: ArraySource,
        size: int,
        metric: Floats,
        seeding: str,
        rival: float,
    ) -> Fit:
        centres = starts.SEEDINGS[seeding](
            sample, min(size, self.most, sample.n_rows), metric, self.rng
        )
        tally = starts.nearest(sample, centres, metric, model.form.dense).largest_first()
        return self.settle(model, sample, model.state_for(tally), rival)

    @cached_property
    def _metrics(self) -> list[Floats]:
        """Ways to measure distance for a start: standardised, and by the shape of the groups."""
        sample, variances = self.survey.first_sample, self.survey.columns.variance
        metrics = [1 / np.sqrt(variances)]
        if 1 < sample.n_columns <= min(32, sample.n_rows // 8):
            metrics.append(starts.neighbour_metric(sample, variances, self.rng))
        return metrics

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

    def _proposals(self, memberships: Memberships, failures: int) -> Iterator[Tally]:
        """Tallies to try, the most promising first. Each is worked out only when it is needed."""
        fit = memberships.fit
        room, spare = self.most - fit.size, fit.size - self.fewest
        merges, deletions = memberships.merges, memberships.deletions
        prunings = best_first(merges + deletions[:1])
        sure_prunings = [move for move in compatible(prunings) if move.gain > 0][: max(spare, 0)]
        yield from _together(fit.tally, sure_prunings)

        splits = self._splits(self._probe(memberships, failures, _PROBE_STEPS))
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

    def _probe(self, memberships: Memberships, attempt: int, n_steps: int) -> Memberships:
        """Halve every component, and let the halves move for a few steps."""
        fit, sample = memberships.fit, memberships.sample
        halves = halve(memberships, self.survey.columns.variance, attempt, self.rng)
        state = fit.model.state_for(halves, fit.state)
        return Memberships(
            self.settle(fit.model, sample, state, max_iter=n_steps, record=False), sample
        )

    def _splits(self, probe: Memberships) -> list[Move]:
        """Each pair of halves, priced as the reverse of a merge."""
        size = probe.fit.size // 2
        gains = -probe.merge_gains(np.roll(np.arange(2 * size), size))
        moves = [Move(gains[k], (k,), probe.fit.tally[k::size]) for k in range(size)]
        return best_first(
            [move for move in moves if move.added.counts.min() > self.survey.least_count]
        )

    def _split_at_valleys(self, fit: Fit, sample: ArraySource) -> Fit:
        """The charge for overlap would also merge close groups that the rows show to be two.

        Such a split needs only to raise the bound. Fewer groups are then out of the question.
        """
        blur = self.survey.columns.grouping_blur
        while fit.size < self.most:
            probe = self._probe(Memberships(fit, sample), 0, 2 * _PROBE_STEPS)
            splits = [
                move
                for move in self._splits(probe)
                if has_valley(probe, (move.removed[0], move.removed[0] + fit.size), blur)
            ]
            for tally in _together(fit.tally, splits[: self.most - fit.size]):
                trial = self.settle(fit.model, sample, fit.model.state_for(tally, fit.state))
                if trial.size > fit.size and trial.score_with_overlap > fit.score_with_overlap:
                    fit, self.fewest = trial, trial.size
                    break
            else:
                break
        return fit

    def _add_rare_groups(self, fit: Fit) -> Fit:
        """A group too rare for the sample shows among the worst-explained of all rows."""
        rows = self.survey.rows
        while self.effort < self.allowance and fit.size < self.most:
            knots = [move for move in births(fit, rows, self.rng) if move.gain > 0]
            better = self._first_better(
                fit, rows, _together(fit.tally, knots[: self.most - fit.size])
            )
            if better is None:
                break
            fit = better
        return fit

    def _allow(self, share: float) -> None:
        """Let the next stage spend a share of the effort that a table of this size deserves."""
        cells = self.survey.n_rows * self.survey.source.n_columns
        self.allowance = self.effort + int(
            share * min(_LEAST_EFFORT + cells * _EFFORT_PER_CELL, _MOST_EFFORT)
        )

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
