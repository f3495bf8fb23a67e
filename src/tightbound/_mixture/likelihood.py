"""Maximum likelihood by EM."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from tightbound._mixture.components import Components
from tightbound._mixture.forms import Form
from tightbound._mixture.model import MixtureModel, State
from tightbound._mixture.survey import Survey
from tightbound._mixture.tally import MixtureSums, Tally
from tightbound._typing import Floats
from tightbound.variational import Step, _linalg
from tightbound.variational._summaries import per_item


@dataclass(frozen=True)
class Estimate(State):
    weights: Floats

    @classmethod
    def of(cls, weights: Floats, means: Floats, covariances: Floats) -> "Estimate":
        whiteners = _linalg.whiten(covariances)
        components = Components.normal_density(weights, means, whiteners)
        return cls(components, covariances, whiteners, weights)


@dataclass(frozen=True)
class MaximumLikelihood(MixtureModel[Estimate]):
    """π_k = N_k / N, μ_k = x̄_k and Σ_k = C_k / N_k + ridge, subject to Σ_k ⪰ diag(floor)."""

    ridge: float = 0.0
    floor: Floats | None = None
    row_weight: float = 1.0

    @classmethod
    def guarded(
        cls, form: Form, survey: Survey, ridge: float = 0.0, alone: bool = False
    ) -> "MaximumLikelihood":
        """With a floor that stops a component from collapsing onto one recorded value.

        One that is `alone` holds every row, so it is as thin as the table and no thinner.
        """
        columns = survey.columns
        # A rare flag is thinner than its step even over all rows, and that is no collapse.
        rounding = np.minimum(columns.rounding_variance, columns.variance / 4) * (not alone)
        floor = np.maximum(rounding, ridge / 2 or columns.least_variance)
        return cls(form, ridge, floor, survey.row_weight)

    def state_for(self, tally: Tally, near: Estimate | None = None) -> Estimate:
        counts, scatter = tally.counts, tally.moments.scatter
        if self.form.tied:
            counts, scatter = counts.sum(keepdims=True), scatter.sum(0, keepdims=True)
        weights = tally.counts / tally.counts.sum()
        return Estimate.of(weights, tally.moments.mean, self._covariances(counts, scatter))

    def bound(self, state: Estimate, summary: MixtureSums) -> float:
        return summary.log_likelihood

    def weights(self, state: Estimate) -> Floats:
        return state.weights

    def density(self, state: Estimate) -> Components:
        return state.components

    def score(self, step: Step[Estimate, MixtureSums]) -> float:
        """−BIC / 2, less what small components gain by being thin."""
        state, counts = step.state, step.summary.counts
        score = step.bound - 0.5 * self.n_parameters(state) * _log_rows(counts)
        if self.form.tied or len(state) == 1:
            return score
        credible = self._credible_heights(counts, state.covariances, state)
        return score + float(counts @ (credible - _linalg.half_log_det(state.whiteners)))

    def worth(self, tally: Tally, step: Step[Estimate, MixtureSums]) -> Floats:
        state, counts, scatter = step.state, tally.counts, tally.moments.scatter
        n_columns = scatter.shape[1]
        if self.form.tied:
            fit = -0.5 * _linalg.traces(scatter, _linalg.precisions(state.whiteners))
        else:
            fit = counts * self._credible_heights(counts, self._covariances(counts, scatter), state)
        n_parameters = self.form.n_parameters(2, n_columns) - self.form.n_parameters(1, n_columns)
        return fit + xlogy(counts, counts) - 0.5 * n_parameters * _log_rows(step.summary.counts)

    def _covariances(self, counts: Floats, scatter: Floats) -> Floats:
        covariances = self.form.project(scatter / per_item(counts + 1e-300, scatter))
        if self.ridge:
            ridge = np.full(scatter.shape[1], self.ridge)
            covariances = covariances + _linalg.as_stack_item(ridge, self.form.dense)
        if self.floor is None:
            return covariances
        return _at_least(covariances, self.form.pooled(self.floor))

    def _credible_heights(self, counts: Floats, covariances: Floats, state: Estimate) -> Floats:
        """−½ ln |Σ_k|, with each covariance no thinner than its few rows can vouch for.

        Among many rows, a handful always lie nearly on a plane. The likelihood of a component
        on them has no limit, and would win any comparison.
        """
        typical = np.tensordot(state.weights, state.covariances, 1)
        doubt = per_item(1 / (1 + counts / self.row_weight) ** 2, covariances) * typical
        return _linalg.half_log_det(_linalg.whiten(covariances + doubt))


def _log_rows(counts: Floats) -> float:
    return float(np.log(max(counts.sum(), 2.0)))


def _at_least(covariances: Floats, floor: Floats) -> Floats:
    """The most likely covariances that are nowhere thinner than diag(floor)."""
    if covariances.ndim == 2 or len(floor) == 1:
        return np.maximum(covariances, floor)
    try:
        np.linalg.cholesky(covariances - np.diag(floor))
    except np.linalg.LinAlgError:
        unit = np.sqrt(floor[:, None]) * np.sqrt(floor)
        variances, axes = np.linalg.eigh(covariances / unit)
        return covariances + (axes * np.maximum(1 - variances, 0)[:, None]) @ axes.mT * unit
    return covariances
