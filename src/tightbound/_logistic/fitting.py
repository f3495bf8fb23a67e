"""From rows and the user's prior to a posterior: choose where to work, and climb."""

from dataclasses import dataclass, replace

import numpy as np

from tightbound._logistic.belief import Belief
from tightbound._logistic.designs import Frame
from tightbound._logistic.model import FactorisedLogistic, Logistic, State
from tightbound._logistic.passes import LogisticSums, UnderPosterior
from tightbound._logistic.posterior import Posterior
from tightbound._logistic.priors import GivenPrior, LearnedPrior, Prior
from tightbound._logistic.scales import ScalesPass
from tightbound._logistic.span import Span
from tightbound._sources import ArraySource, Source, in_memory
from tightbound._sources.sampling import Chance
from tightbound._typing import Floats
from tightbound.variational import Ascent, MomentsPass, Step, Stop, ascend
from tightbound.variational._progress import Report

# The most parameters that get a dense covariance. It costs their square for each row.
_MOST_DENSE, _MOST_DENSE_OTHERWISE = 5001, 1600

_LARGEST_SAMPLE = 1 << 17

Climbed = Ascent[State, LogisticSums]


@dataclass(frozen=True)
class Fitting:
    belief: Belief
    quadrature: bool
    max_iter: int
    tol: float | None
    report: Report

    def __call__(self, source: Source) -> tuple[Posterior, Climbed]:
        belief = self.belief
        n_logits, n_columns = belief.means.shape
        if source.census.n_rows < min(n_columns, _MOST_DENSE):
            source = source.gathered()  # rows with no weight would widen the span
        matrix = np.ndim(belief.variance) == 2
        # The span serves only a prior that is the same in every direction.
        wide = source.n_rows < min(n_columns, _MOST_DENSE) and not (matrix or belief.per_column)
        wide = wide and bool(source.reduce(MomentsPass(diagonal=True)).scatter.any())
        size = n_logits * (1 + (source.n_rows if wide else n_columns))
        simple = n_logits == 1 and not (belief.per_column and n_columns > source.n_rows)
        dense = matrix or size <= (_MOST_DENSE if simple else _MOST_DENSE_OTHERWISE)

        frame = self._frame(source, standardised=belief.standardised or (dense and not wide))
        means = belief.means * frame.scale
        if wide:
            return self._fit_in_span(source.gathered(), frame, means, dense)
        state, ascent = self._fit(source, frame, self._prior(frame, means, source, dense), dense)
        mean = state.q.mean.reshape(n_logits, -1)
        return Posterior(frame, mean, UnderPosterior(frame, state.q)), ascent

    def continued(self, earlier: Posterior, source: Source) -> tuple[Posterior, Climbed]:
        """With an earlier posterior as the prior, in its frame."""
        if earlier.span is not None:
            raise ValueError(
                "This model was fitted to fewer rows than columns, and cannot go on from there. "
                "Use partial_fit from the first batch on."
            )
        frame, prior = earlier.frame, GivenPrior(earlier.q)
        model = Logistic(frame, prior, self.quadrature)
        if not earlier.q.dense:
            model = FactorisedLogistic(frame, prior, self.quadrature, source)
        ascent = self._ascend(
            model, source, State(earlier.q, np.empty(0)), 1e-6 * len(earlier.q.mean)
        )
        q = ascent.state.q
        return Posterior(
            frame, q.mean.reshape(earlier.mean.shape), UnderPosterior(frame, q)
        ), ascent

    def _fit_in_span(
        self, source: ArraySource, frame: Frame, means: Floats, dense: bool
    ) -> tuple[Posterior, Climbed]:
        span, scores = Span.of(source.values, frame)
        rank = scores.shape[1]
        inner, inner_means = (
            Frame(np.zeros(rank), np.ones(rank), frame.intercept),
            span.project(means),
        )
        rows = replace(
            in_memory(scores, source.weights, n_jobs=source.n_threads), targets=source.targets
        )
        prior = self._prior(inner, inner_means, rows, dense, in_span=True)
        state, ascent = self._fit(rows, inner, prior, dense)
        mean = state.q.mean.reshape(len(means), -1)
        mean = np.column_stack([means + span.expand(mean[:, :rank] - inner_means), mean[:, rank:]])
        rest_variance = 1 / prior.gaussian(state.precisions).precision.flat[0]
        return Posterior(frame, mean, UnderPosterior(inner, state.q), span, rest_variance), ascent

    def _fit(
        self, source: Source, frame: Frame, prior: Prior, dense: bool
    ) -> tuple[State, Climbed]:
        weight = source.census.weight
        if dense:
            return self._climb(Logistic(frame, prior, self.quadrature), source, weight)
        model = FactorisedLogistic(frame, prior, self.quadrature, source)
        ascent = self._ascend(model, source, model.start(weight), 1e-5 * weight)
        return ascent.state, ascent

    def _frame(self, source: Source, standardised: bool) -> Frame:
        """Standardised columns or, where a given prior must stay diagonal, columns in its units."""
        intercept, zeros = self.belief.intercept_variance is not None, np.zeros(source.n_columns)
        if not standardised:
            return Frame(zeros, np.asarray(self.belief.variance) ** -0.5, intercept)
        scales, learned = source.reduce(ScalesPass()), self.belief.is_learned
        origin = scales.moments.mean if intercept else zeros
        return Frame(origin, scales.unit if learned else scales.sd, intercept)

    def _prior(
        self, frame: Frame, means: Floats, source: Source, dense: bool, in_span: bool = False
    ) -> Prior:
        belief, n_columns = self.belief, self.belief.means.shape[1]
        if not isinstance(belief.variance, str):
            variance = np.ones(means.shape[1]) if in_span else belief.variance
            return GivenPrior.on_raw_columns(
                frame, means / frame.scale, variance, belief.intercept_variance or 1.0
            )
        if belief.is_named("fixed"):
            shaped = LearnedPrior(
                means, belief.intercept_variance, False, 1.0, 0.0, belief.least_variance
            )
            return GivenPrior(shaped.gaussian(shaped.first_precisions))
        weight, first = source.census.weight, min(1.0, 16 / n_columns)
        if belief.per_column:
            return LearnedPrior(
                means, belief.intercept_variance, True, 1 / max(weight, 4 * n_columns), 0.0, first
            )
        least = belief.least_variance * dense * belief.room(weight) ** 2
        return LearnedPrior(
            means, belief.intercept_variance, False, 1 / n_columns, least, max(first, least)
        )

    def _climb(self, model: Logistic, source: Source, weight: float) -> tuple[State, Climbed]:
        """On many rows, get close on a sample, and stop once a step has next to nothing to gain."""
        size = self.belief.means.shape[0] * model.frame.size
        # Many classes converge slowly near separation, long after the answer has stopped changing.
        slack = min(1e-9 * weight * self.belief.means.size**2, 0.3) * (len(self.belief.means) > 1)
        start, tol = model.start(weight), max(1e-9 * weight, 1e-10 * size**2, slack)
        sample_size = max(4096, 20 * size, min(source.n_rows // 64, _LARGEST_SAMPLE))
        if source.n_rows < 8 * sample_size:
            ascent = self._ascend(model, source, start, tol)
            return ascent.state, ascent
        rough, known = None, 0.0
        # A fit to a few rows, then two steps on a sixth of them, leave two passes to do on all.
        for n_rows, n_steps in ((sample_size, 50), (source.n_rows // 6, 2)):
            sample = source.reweighed(Chance(n_rows / source.n_rows))
            sample = sample.gathered() if n_rows == sample_size else sample
            if (seen := sample.census.weight) <= known:
                continue
            state = model.start(seen) if rough is None else model.scaled_up(rough, seen / known)
            rough, known = ascend(model, sample, state, max_iter=n_steps, tol=0.1 * size).last, seen
            start = model.scaled_up(rough, weight / known)
        close = 1e-2 * size if self.quadrature and self.tol is None else 0.0
        ascent = self._ascend(model, source, start, tol, close)
        if ascent.stop is not Stop.ASKED:
            return ascent.state, ascent
        return model.update(ascent.state, ascent.last.summary), replace(ascent, stop=Stop.CONVERGED)

    def _ascend(
        self, model: Logistic, source: Source, start: State, tol: float, close: float = 0.0
    ) -> Climbed:
        def watch(step: Step[State, LogisticSums]) -> bool:
            self.report(f"step {step.number}, bound {step.bound:.8g}")
            return close > 0 and step.number > 1 and model.promise(step) < close

        tol = tol if self.tol is None else self.tol
        try:
            return ascend(model, source, start, max_iter=self.max_iter, tol=tol, watch=watch)
        except np.linalg.LinAlgError as error:
            raise ValueError(
                "A few rows outweigh all others beyond the precision of a float, by their weights "
                "or by their values. Leave them out, or take logarithms."
            ) from error
