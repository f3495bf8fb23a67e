"""Distributions over precisions: a number, or a dense, diagonal or spherical matrix."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import digamma, gammaln

from tightbound._lazy import lazy
from tightbound._typing import Floats
from tightbound.variational import _linalg
from tightbound.variational._summaries import per_item

_LOG_PI = float(np.log(np.pi))


@dataclass(frozen=True)
class Gamma:
    """p(λ) ∝ λ^(shape − 1) exp(−rate λ), elementwise."""

    shape: Floats | float
    rate: Floats | float

    @property
    def mean(self) -> Floats:
        return np.divide(self.shape, self.rate)

    @property
    def expected_log(self) -> Floats:
        return digamma(self.shape) - np.log(self.rate)

    @property
    def log_normaliser(self) -> Floats:
        return gammaln(self.shape) - self.shape * np.log(self.rate)

    def kl(self, prior: "Gamma") -> Floats:
        gained = (self.shape - prior.shape) * self.expected_log - (
            self.rate - prior.rate
        ) * self.mean
        return gained - self.log_normaliser + prior.log_normaliser


@dataclass(frozen=True)
class Precision(ABC):
    """A stack of distributions over D × D precisions Λ, each with E[Λ] = dof × inverse_scale⁻¹.

    `dof` has shape (K,). `inverse_scale` has shape (K, D, D) if `dense`, else (K, D).
    """

    dof: Floats
    inverse_scale: Floats

    dense: ClassVar[bool] = False

    @property
    def n_columns(self) -> int:
        return int(self.inverse_scale.shape[-1])

    def updated(self, counts: Floats, scatter: Floats) -> Self:
        """The posterior after `counts` rows with this scatter about the true mean."""
        return type(self)(self.dof + counts, self.inverse_scale + scatter)

    @property
    def covariance(self) -> Floats:
        """E[Λ]⁻¹."""
        return self.inverse_scale / per_item(self.dof, self.inverse_scale)

    @lazy
    def whitener(self) -> Floats:
        """U with UᵀU = E[Λ]."""
        return _linalg.whiten(self.covariance)

    @lazy
    def mean(self) -> Floats:
        return _linalg.precisions(self.whitener)

    @lazy
    def mean_diagonal(self) -> Floats:
        return _linalg.precision_diagonals(self.whitener)

    @property
    def predictive_dof(self) -> Floats:
        """The degrees of freedom of the Student-t that is left when Λ is integrated out."""
        return self.dof

    @property
    @abstractmethod
    def expected_log_det(self) -> Floats: ...

    @property
    @abstractmethod
    def log_normaliser(self) -> Floats: ...

    @abstractmethod
    def kl(self, prior: Self) -> Floats: ...


class Wishart(Precision):
    """p(Λ) ∝ |Λ|^((dof − D − 1) / 2) exp(−½ tr(inverse_scale Λ)).

    A prior whose `inverse_scale` is diagonal may store just that diagonal.
    """

    dense = True

    def updated(self, counts: Floats, scatter: Floats) -> Self:
        return type(self)(self.dof + counts, _linalg.as_dense(self.inverse_scale) + scatter)

    @property
    def predictive_dof(self) -> Floats:
        return self.dof + 1 - self.n_columns

    @lazy
    def _half_dofs(self) -> Floats:
        return 0.5 * (self.dof[:, None] - np.arange(self.n_columns))

    @lazy
    def _log_det_of_twice_scale(self) -> Floats:
        return 2 * _linalg.half_log_det(self.whitener) - self.n_columns * np.log(0.5 * self.dof)

    @lazy
    def expected_log_det(self) -> Floats:
        return digamma(self._half_dofs).sum(1) + self._log_det_of_twice_scale

    @lazy
    def log_normaliser(self) -> Floats:
        constant = self.n_columns * (self.n_columns - 1) / 4 * _LOG_PI
        multivariate_gamma = gammaln(self._half_dofs).sum(1) + constant
        return multivariate_gamma + 0.5 * self.dof * self._log_det_of_twice_scale

    def kl(self, prior: Self) -> Floats:
        mean = self.mean if prior.inverse_scale.ndim == 3 else self.mean_diagonal
        traces = _linalg.traces(prior.inverse_scale, mean) - self.n_columns * self.dof
        gained = 0.5 * ((self.dof - prior.dof) * self.expected_log_det + traces)
        return gained - self.log_normaliser + prior.log_normaliser


class DiagonalWishart(Precision):
    """An independent 1 × 1 Wishart, which is a Gamma, for each column."""

    @lazy
    def _gammas(self) -> Gamma:
        return Gamma(0.5 * self.dof[:, None], 0.5 * self.inverse_scale)

    @lazy
    def expected_log_det(self) -> Floats:
        return self._gammas.expected_log.sum(1)

    @property
    def log_normaliser(self) -> Floats:
        return self._gammas.log_normaliser.sum(1)

    def kl(self, prior: Self) -> Floats:
        return self._gammas.kl(prior._gammas).sum(1)


class SphericalWishart(DiagonalWishart):
    """One Gamma for all columns, whose precisions keep the ratios of `inverse_scale`."""

    def updated(self, counts: Floats, scatter: Floats) -> Self:
        growth = (scatter / self.inverse_scale).sum(1, keepdims=True)
        return type(self)(self.dof + self.n_columns * counts, self.inverse_scale * (1 + growth))

    @property
    def log_normaliser(self) -> Floats:
        return super().log_normaliser / self.n_columns

    def kl(self, prior: Self) -> Floats:
        return super().kl(prior) / self.n_columns
