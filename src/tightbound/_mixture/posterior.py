"""Variational Bayes for a mixture of Gaussians, with a prior that can be learned."""

from dataclasses import dataclass, field, replace
from math import lgamma, log

import numpy as np
from scipy.special import xlogy

from tightbound._lazy import lazy
from tightbound._mixture.columns import Columns
from tightbound._mixture.components import LOG_2PI, Components, Tails
from tightbound._mixture.model import MixtureModel, State
from tightbound._mixture.tally import MixtureSums, Tally
from tightbound._typing import Floats
from tightbound.variational import (
    DiagonalWishart,
    Dirichlet,
    GaussWishart,
    Moments,
    Step,
    StickBreaking,
    _linalg,
)
from tightbound.variational._summaries import per_item

Weights = Dirichlet | StickBreaking

# With one component the bound would raise β0 without limit.
_LARGEST_MEAN_PRECISION = 1.0


@dataclass(frozen=True)
class Prior:
    """What the user has settled. The rest follows the columns, or is learned from the bound."""

    weights: type[Weights] = Dirichlet
    concentration: float = 1.0
    n_slots: int = 0
    """A fixed number of components, of which a state may leave the empty ones out."""
    mean: Floats | None = None
    mean_precision: float | None = None
    dof: float | None = None
    inverse_scale: Floats | None = None
    _on_weights: dict[int, Weights] = field(default_factory=dict, init=False, repr=False)

    def on_weights(self, size: int) -> Weights:
        if size not in self._on_weights:
            self._on_weights[size] = self.weights.prior(self.concentration, size)
        return self._on_weights[size]


@dataclass(frozen=True)
class Posterior(State):
    prior: GaussWishart
    gaussians: GaussWishart
    mixing: Weights
    divergence: float
    """KL(q ‖ prior), over all parameters."""
    tail_dof: float = np.inf


@dataclass(frozen=True)
class VariationalBayes(MixtureModel[Posterior]):
    """Each value is spread over a variance `blur`; `ridge` is scikit-learn's `reg_covar`."""

    prior: Prior
    columns: Columns
    blur: Floats
    ridge: float = 0.0

    def state_for(self, tally: Tally, near: Posterior | None = None) -> Posterior:
        return self._posterior(tally, near, np.inf)

    def bound(self, state: Posterior, summary: MixtureSums) -> float:
        return summary.log_likelihood - state.divergence

    def weights(self, state: Posterior) -> Floats:
        weights = state.mixing.mean[: len(state)]
        return weights / weights.sum()

    def density(self, state: Posterior) -> Components:
        """Integrating over the posterior turns each Gaussian into a Student-t."""
        gaussians, precision = state.gaussians, state.gaussians.precision
        dof = precision.predictive_dof
        widening = np.sqrt((1 + 1 / gaussians.mean_precision) * precision.dof / dof)
        whiteners = state.whiteners / per_item(widening, state.whiteners)
        tails = Tails.COLUMNWISE_STUDENT if type(precision) is DiagonalWishart else Tails.STUDENT
        normal = Components.normal_density(self.weights(state), gaussians.mean, whiteners)
        return normal.with_student_tails(dof, tails=tails)

    def score(self, step: Step[Posterior, MixtureSums]) -> float:
        state, score = step.state, step.bound
        if self.prior.weights is Dirichlet:  # q covers one of the equal relabellings
            n_slots = max(self.prior.n_slots, len(state))
            score += lgamma(n_slots + 1) - lgamma(n_slots - len(state) + 1)
        if self.prior.inverse_scale is None:  # each learned scale is fitted to the covariances
            n_columns = len(self.blur)
            n_scales = min(n_columns, self.form.item_parameters(n_columns))
            score -= 0.5 * n_scales * log(len(state.covariances))
        return score - self.entropy_penalty * step.summary.entropy

    def worth(self, tally: Tally, step: Step[Posterior, MixtureSums]) -> Floats:
        prior, counts = step.state.prior, tally.counts
        joined = prior.joined(self._blurred(tally.moments))
        if self.form.tied:
            fit = -0.5 * _linalg.traces(joined.scatter, step.state.gaussians.precision.mean)
        else:
            posterior = prior.precision.updated(counts, joined.scatter)
            fit = posterior.log_normaliser - prior.precision.log_normaliser
        means = 0.5 * len(self.blur) * np.log(prior.mean_precision / joined.weight)
        slot = log(min(self.prior.concentration, 1.0)) - 0.5 * np.log1p(step.summary.counts.sum())
        return fit + means + xlogy(counts, counts) + slot

    def _posterior(self, tally: Tally, near: Posterior | None, tail_dof: float) -> Posterior:
        moments = self._blurred(tally.moments)
        prior = self._learned_prior(self._first_guess(tally) if near is None else near.gaussians)
        gaussians = prior.updated(moments, tally.counts, tied=self.form.tied)

        counts = np.zeros(max(self.prior.n_slots, len(tally)))
        counts[: len(tally)] = tally.counts
        mixing_prior = self.prior.on_weights(len(counts))
        mixing = mixing_prior.updated(counts)

        precision, n_columns = gaussians.precision, len(self.blur)
        whitener = precision.whitener  # raises, before any logarithm, if a leap went too far
        offsets = mixing.expected_log[: len(tally)] + 0.5 * (
            precision.expected_log_det - n_columns * LOG_2PI
        )
        # What the uncertain mean and the blur add to every squared distance.
        extra = n_columns / gaussians.mean_precision + precision.mean_diagonal @ self.blur
        if tail_dof == np.inf:
            components = Components.gaussian(gaussians.mean, whitener, offsets - extra / 2)
        else:
            components = Components.gaussian(gaussians.mean, whitener, offsets)
            components = components.with_student_tails(np.array(tail_dof), extra)
        divergence = gaussians.kl(prior) + mixing.kl(mixing_prior)  # type: ignore[arg-type]
        return Posterior(
            replace(components, blur=self.blur),
            precision.covariance,
            whitener,
            prior,
            gaussians,
            mixing,
            divergence,
            tail_dof,
        )

    def _blurred(self, moments: Moments) -> Moments:
        scatter = moments.scatter + per_item(moments.weight, moments.scatter) * self._added
        return Moments(moments.weight, moments.mean, scatter)

    @lazy
    def _added(self) -> Floats:
        return _linalg.as_stack_item(self.blur + self.ridge, self.form.dense)

    @lazy
    def _mean(self) -> Floats:
        return (self.columns.mean if self.prior.mean is None else self.prior.mean)[None]

    @lazy
    def _dof(self) -> Floats:
        return np.array([len(self.blur) + 2.0 if self.prior.dof is None else self.prior.dof])

    @lazy
    def _least_scale(self) -> Floats:
        return self.form.pooled(self.columns.least_variance)

    def _learned_prior(self, posterior: GaussWishart) -> GaussWishart:
        """The β0 and diagonal W0⁻¹ that maximise the bound, given q(μ, Λ).

        β0 = K D / Σ_k E[(μ_k − m0)ᵀ Λ_k (μ_k − m0)],    (W0⁻¹)_jj = ν0 / mean_k E[Λ_k]_jj
        """
        mean_precision = self.prior.mean_precision
        if mean_precision is None:
            best = posterior.mean.size / posterior.expected_distances(self._mean).sum()
            mean_precision = min(best, _LARGEST_MEAN_PRECISION)
        precisions = posterior.precision.mean_diagonal
        return self._prior_with(mean_precision, len(precisions) / precisions.sum(0))

    def _prior_with(self, mean_precision: float, variances: Floats) -> GaussWishart:
        inverse_scale = self.prior.inverse_scale
        if inverse_scale is None:
            inverse_scale = (
                self._dof * np.maximum(self.form.pooled(variances), self._least_scale)[None]
            )
        if self.form.precision is None:
            raise ValueError(f"The {self.form.name} form can be fitted only by maximum likelihood.")
        precision = self.form.precision(self._dof, inverse_scale)
        return GaussWishart(self._mean, np.array([mean_precision]), precision)

    def _first_guess(self, tally: Tally) -> GaussWishart:
        """A posterior to learn the first prior from: components that are like each other."""
        moments = self._blurred(tally.moments)
        variances = _linalg.diagonals(moments.scatter).sum(0) / moments.weight.sum()
        variances = np.maximum(variances, self._least_scale)
        distances = (moments.mean - self._mean) ** 2 / variances
        prior = self._prior_with(1 / (1 + distances.mean()), variances)
        return prior.updated(moments, tally.counts, tied=self.form.tied)
