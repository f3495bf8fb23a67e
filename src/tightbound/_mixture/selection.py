"""From the searches' fits to one winner, and the table of all that were compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import log
from typing import Any, TypedDict

from tightbound._estimator.listing import Listing
from tightbound._mixture.fit import Fit
from tightbound._mixture.model import AnyModel
from tightbound._mixture.passes import LogLikelihood
from tightbound._mixture.search import Search
from tightbound._mixture.survey import Survey
from tightbound._sources import Source
from tightbound.variational import Step, Stop, ascend
from tightbound.variational._progress import Report


@dataclass(frozen=True)
class Finish:
    """The last ascent, on all rows."""

    rows: Source
    max_iter: int
    tol: float
    report: Report
    accelerate: bool = True
    interval: int = 10

    def __call__(self, model: AnyModel, state: Any) -> Fit:
        def show(step: Step[Any, Any]) -> None:
            if step.number == 1 or step.number % self.interval == 0:
                self.report(f"step {step.number} on all rows, bound {step.bound:.8g}")

        limits: dict[str, Any] = {"max_iter": self.max_iter, "tol": self.tol}
        return Fit(
            model, ascend(model, self.rows, state, accelerate=self.accelerate, watch=show, **limits)
        )

    def continued(self, model: AnyModel, state: Any, before: float) -> Fit:
        """From a fit that had this bound. Many short fits can converge, as a long one does."""
        ascent = self(model, state).ascent
        if abs(ascent.bound - before) < self.tol * len(ascent.bounds):
            ascent = replace(ascent, stop=Stop.CONVERGED)
        return Fit(model, ascent)


class Structure(TypedDict):
    """A row of `selection_`. Totals are over all rows."""

    n_components: int
    covariance_type: str
    log_likelihood: float
    bound: float
    n_parameters: int
    aic: float
    bic: float
    entropy: float
    smallest_group: float
    score: float
    chosen: bool


def find(search: Search, models: Sequence[AnyModel], finish: Finish, size: int = 0) -> list[Fit]:
    """Search, and judge what was compared on all rows. The winner comes first, fully converged.

    Its arrays are padded with empty components up to `size`.
    """
    trials, survey, fewest = search.trials, search.trials.survey, search.trials.fewest
    best = search.run(models)
    rivals = [
        fit
        for key, fit in trials.compared.items()
        if key != (best.model.form.name, best.size) and fit.size >= fewest
    ]
    if not survey.whole:  # only the finalists are worth passes over a large table
        rivals = [fit for fit in rivals if fit.weight > 0.99 * survey.samples[-1].weights.sum()]
    rivals = [_on_all_rows(fit, survey) for fit in rivals]
    if survey.duplication == 1:  # else the full weights would undo the search's caution
        best, *rivals = trials.ranked([best, *rivals])
    start = best.state_for_weight(survey.total_weight, max(size, fewest))
    return [finish(best.model, start), *rivals]


def find_each(
    search: Search, models: Sequence[AnyModel], finish: Finish, sizes: Sequence[int]
) -> list[Fit]:
    """The same for each of several sizes, the best of each being converged."""
    fits = []
    for size in sizes:
        trials = replace(search.trials, fewest=size, most=size)
        fits.append(find(replace(search, trials=trials), models, finish))
    fits.sort(key=lambda each: -each[0].score)
    return list(chain.from_iterable(fits))


def _on_all_rows(fit: Fit, survey: Survey) -> Fit:
    if fit.weight > (1 - 1e-9) * survey.total_weight:
        return fit
    start = fit.state_for_weight(survey.total_weight)
    return Fit(fit.model, ascend(fit.model, survey.rows, start, max_iter=2))


def table(fits: Sequence[Fit], survey: Survey, shift: float = 0.0) -> Listing:
    """A row for each fit, of which the first was chosen. `shift` is added to every total."""
    rows = [_row(fit, fit is fits[0], survey, shift) for fit in fits]
    return Listing(sorted(rows, key=lambda row: (row["n_components"], row["covariance_type"])))


def _row(fit: Fit, chosen: bool, survey: Survey, shift: float) -> Structure:
    model, summary = fit.model, fit.step.summary
    density = model.density(fit.state)
    if density is fit.state.components:
        log_likelihood = summary.log_likelihood + shift
    else:
        log_likelihood = survey.rows.reduce(LogLikelihood(density)) + shift
    n_parameters = model.n_parameters(fit.state)
    return Structure(
        n_components=fit.size,
        covariance_type=model.form.name,
        log_likelihood=float(log_likelihood),
        bound=fit.ascent.bound + shift,
        n_parameters=n_parameters,
        aic=float(2 * n_parameters - 2 * log_likelihood),
        bic=float(n_parameters * log(survey.total_weight) - 2 * log_likelihood),
        entropy=max(float(summary.entropy), 0.0),
        smallest_group=float(summary.counts.min()),
        score=float(fit.score + shift),
        chosen=chosen,
    )
