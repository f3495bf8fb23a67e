"""The starts that a search tries."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from tightbound._lazy import lazy
from tightbound._mixture import starts
from tightbound._mixture.fit import Fit
from tightbound._mixture.model import AnyModel, State
from tightbound._mixture.trials import Trials
from tightbound._sources import ArraySource
from tightbound._typing import Floats

_RUNG_STEPS = 15


@dataclass(frozen=True)
class Openings:
    trials: Trials
    sample: ArraySource
    seeding: str = "kmeans"

    def state(
        self, model: AnyModel, size: int, metric: int = 0, seeding: str | None = None
    ) -> State:
        whitener = self._metrics[metric % len(self._metrics)]
        size = min(size, self.trials.most, self.sample.n_rows)
        centres = starts.SEEDINGS[seeding or self.seeding](
            self._seeds, size, whitener, self.trials.rng
        )
        tally = starts.nearest(self.sample, centres, whitener, model.form.dense)
        state: State = model.state_for(tally.largest_first())
        return state

    def ladder(self, model: AnyModel) -> Iterator[Fit]:
        """Starts of sizes that double, until two in a row have done no better.

        Overlap is free here: on the way up to many close groups, every size overlaps.
        """
        trials = self.trials
        for metric in range(len(self._metrics) if model.form.dense else 1):
            size, misses, top = trials.fewest, 0, -np.inf
            while misses < (4 if metric and self._thin_groups else 2):
                state = self.state(model, size, metric)
                rival = -np.inf if model.entropy_penalty else top
                fit = trials.settle(model, self.sample, state, rival, max_iter=_RUNG_STEPS)
                yield fit
                if trials.exhausted:
                    return
                if size >= min(trials.most, self.sample.n_rows):
                    break
                misses = 0 if fit.score_with_overlap > top else misses + 1
                size, top = 2 * size, max(top, fit.score_with_overlap)

    def restarts(self, fit: Fit, required: int) -> Iterator[Fit]:
        """Other starts, near the fit's size. Few rows have many optima, and are cheap."""
        trials, seedings = self.trials, cycle(reversed(starts.SEEDINGS))
        for number in range(max(required, min(2400 // self.sample.n_rows, 8))):
            size = min(max(fit.size + number % 2, trials.fewest), trials.most)
            if size > 1 and (number < required or not trials.exhausted):
                state = self.state(fit.model, size, number // 2, next(seedings))
                yield trials.settle(fit.model, self.sample, state, fit.score)

    @lazy
    def _seeds(self) -> ArraySource:
        return starts.without_gaps(self.sample, self.trials.survey.columns.mean)

    @lazy
    def _thin_groups(self) -> bool:
        """Whether groups are far from the table's own shape. Small starts then gain nothing."""
        shaped = self._seeds.values @ self._metrics[1].T
        variances = np.linalg.eigvalsh(np.cov(shaped.T))
        return bool(variances[-1] > 9 * np.median(variances[:-1]))

    @lazy
    def _metrics(self) -> list[Floats]:
        """Ways to measure distance: on standardised columns, and by the shape of the groups."""
        variances = self.trials.survey.columns.variance
        metrics = [1 / np.sqrt(variances)]
        if 1 < self.sample.n_columns <= min(32, self._seeds.n_rows // 8):
            metrics.append(starts.neighbour_metric(self._seeds, variances, self.trials.rng))
        return metrics
