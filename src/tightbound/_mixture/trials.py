"""Trying candidates for a search: short climbs, a record of each, and a limit on the effort."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tightbound._mixture.fit import Fit
from tightbound._mixture.model import UNLIMITED, AnyModel, State
from tightbound._mixture.survey import Survey
from tightbound._mixture.tally import MixtureSums, Tally
from tightbound._sources import Source
from tightbound.variational import Step, ascend
from tightbound.variational._progress import Report

_TRIAL_STEPS = 60
_HORIZON = 8  # a trial is given up if this many steps like its last would not catch its rival

# Effort is counted in multiply-adds, not seconds, so that a seed fixes the answer.
_STEP_OVERHEAD = 12e6
_NUMPY_SLOWDOWN = 20
_LEAST_EFFORT, _EFFORT_PER_CELL, _MOST_EFFORT = 20e9, 3e6, 320e9


@dataclass
class Trials:
    """The trials of one search, among mixtures of `fewest` to `most` components."""

    survey: Survey
    rng: np.random.Generator
    report: Report
    fewest: int = 1
    most: int = UNLIMITED
    share: float = 1.0
    """Of the usual effort, where this search is one of many."""
    compared: dict[tuple[str, int], Fit] = field(default_factory=dict, init=False)
    """The best fit of each form and size, on the largest sample that it reached."""
    _allowance: float = field(default=0.0, init=False)

    def allow(self, share: float) -> None:
        """Let the next stage spend a share of the effort that a table of this size deserves."""
        cells = self.survey.rows.n_rows * self.survey.source.n_columns
        self._allowance = (
            self.share * share * min(_LEAST_EFFORT + cells * _EFFORT_PER_CELL, _MOST_EFFORT)
        )

    @property
    def exhausted(self) -> bool:
        return self._allowance <= 0

    @property
    def least_count(self) -> float:
        """Below this a component is empty, on samples whose weights may have been divided."""
        return self.survey.least_count / self.survey.duplication

    def tolerance(self, source: Source) -> float:
        weight = self.survey.weight_of(source)
        return min(0.01, 2e-4 * weight) + 2e-5 * weight * max(1.0, source.n_columns / 16)

    def climb(
        self,
        model: AnyModel,
        source: Source,
        state: State,
        rival: float = -np.inf,
        max_iter: int = _TRIAL_STEPS,
    ) -> Fit:
        """Climb until the score is known well enough to compare, or cannot reach the rival's."""
        slowdown = 1 if self.survey.sample.compiled else _NUMPY_SLOWDOWN
        update = state.whiteners.size * (1500 + 4 * source.n_columns)
        effort = _STEP_OVERHEAD + slowdown * source.n_rows * state.components.cost + update
        message = f"trying {len(state)} {model.form.name} components on {source.n_rows:,} rows"
        previous = -np.inf

        def give_up(step: Step[Any, MixtureSums]) -> bool:
            nonlocal previous
            gain, previous = step.bound - previous, step.bound
            self._allowance -= effort
            self.report(message)
            if step.number <= 2:
                return False
            overdrawn = self._allowance < -0.1 * _MOST_EFFORT
            return overdrawn or (rival > -np.inf and model.score(step) + _HORIZON * gain < rival)

        tol = self.tolerance(source)
        ascent = ascend(
            model, source, state, max_iter=max_iter, tol=tol, accelerate=True, watch=give_up
        )
        return Fit(model, ascent)

    def settle(
        self,
        model: AnyModel,
        source: Source,
        state: State,
        rival: float = -np.inf,
        max_iter: int = _TRIAL_STEPS,
    ) -> Fit:
        """Climb, drop any components that empty out, and record the result."""
        fit = self.climb(model, source, state, rival, max_iter)
        used = fit.step.summary.counts > self.least_count
        if used.any() and not used.all():
            state = model.state_for(fit.tally[used], fit.state)
            return self.settle(model, source, state, rival, max_iter)
        key = model.form.name, fit.size
        other = self.compared.get(key)
        if other is None or fit.weight > 1.01 * other.weight or fit.score > other.score:
            self.compared[key] = fit
        return fit

    def carry(self, fit: Fit, source: Source) -> Fit:
        """Settle a fit from a smaller sample on this one."""
        return self.settle(fit.model, source, fit.state_for_weight(self.survey.weight_of(source)))

    def finish(self, fit: Fit) -> Fit:
        """Settle a fit on all rows, unless it is there already."""
        if fit.weight > (1 - 1e-9) * self.survey.total_weight:
            return fit
        self.allow(1.0)
        return self.carry(fit, self.survey.rows)

    def adopt(self, model: AnyModel, other: Fit, source: Source, rival: float = -np.inf) -> Fit:
        """Settle one model from another's groups."""
        state = model.state_for(other.tally.shaped(model.form.dense))
        return self.settle(model, source, state, rival)

    def first_better(
        self, fit: Fit, source: Source, tallies: Iterable[Tally], max_iter: int = _TRIAL_STEPS
    ) -> Fit | None:
        """The first of the tallies that settles higher than the fit, or nearer to `fewest`."""
        rival = fit.score + 5 * self.tolerance(source) if fit.size >= self.fewest else -np.inf
        for tally in tallies:
            trial = self.settle(
                fit.model, source, fit.model.state_for(tally, fit.state), rival, max_iter
            )
            if trial.score > rival and trial.size >= min(self.fewest, fit.size + 1):
                return trial
            if self.exhausted:
                break
        return None

    def ranked(self, fits: Iterable[Fit]) -> list[Fit]:
        """Best first, among those that have enough components."""
        return sorted(fits, key=lambda fit: (-min(fit.size, self.fewest), -fit.score))
