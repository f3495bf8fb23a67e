"""Priors on the coefficients of the features. `precisions` holds whatever a prior learns."""

from dataclasses import dataclass

import numpy as np

from tightbound._logistic.designs import Frame
from tightbound._typing import Floats
from tightbound.variational import Gamma, Gaussian

_SHAPE = 0.5  # of the Gamma on a precision; each coefficient is then Cauchy
_LARGEST_CHANGE = 4.0  # of a precision in one update, since the curvature will change with it


@dataclass(frozen=True)
class GivenPrior:
    fixed: Gaussian

    @classmethod
    def on_raw_columns(
        cls, frame: Frame, means: Floats, variance: Floats, intercept_variance: float
    ) -> "GivenPrior":
        """`means` is logits by columns. `variance`, a vector or a matrix, serves each logit."""
        scale, n_columns = frame.scale, len(frame.scale)
        mean = means * scale
        if frame.intercept:
            mean = np.column_stack([mean, means @ frame.origin])
        if variance.ndim == 1 and not frame.origin.any():
            precision = np.append(
                1 / (variance * scale**2), [1 / intercept_variance] * frame.intercept
            )
            return cls(Gaussian(mean.ravel(), np.tile(precision, len(means))))
        precision = np.zeros((frame.size, frame.size))
        inverse = np.diag(1 / variance) if variance.ndim == 1 else np.linalg.inv(variance)
        precision[:n_columns, :n_columns] = inverse / np.outer(scale, scale)
        if frame.intercept:
            raw_intercept = np.append(-frame.origin / scale, 1.0)
            precision += np.outer(raw_intercept, raw_intercept) / intercept_variance
        return cls(Gaussian(mean.ravel(), np.kron(np.eye(len(means)), precision)))

    @property
    def first_precisions(self) -> Floats:
        return np.empty(0)

    def gaussian(self, precisions: Floats) -> Gaussian:
        return self.fixed

    def learn(self, q: Gaussian, precisions: Floats) -> Floats:
        return precisions

    def charge(self, precisions: Floats) -> float:
        return 0.0


@dataclass(frozen=True)
class LearnedPrior:
    """Coefficients are N(mean, 1/α), and α ~ Gamma(½, ½ typical_variance) has a factor of its own.

    There is one α, or one for each column. `means` is logits by columns.
    """

    means: Floats
    intercept_variance: float | None
    per_column: bool
    typical_variance: float
    least_variance: float
    first_variance: float

    @property
    def first_precisions(self) -> Floats:
        return np.full(self.means.shape[1] if self.per_column else 1, 1 / self.first_variance)

    def gaussian(self, precisions: Floats) -> Gaussian:
        n_logits, n_columns = self.means.shape
        mean, precision = np.zeros((2, n_logits, n_columns + (self.intercept_variance is not None)))
        mean[:, :n_columns], precision[:, :n_columns] = self.means, precisions
        precision[:, n_columns:] = 1 / (self.intercept_variance or 1.0)
        return Gaussian(mean.ravel(), precision.ravel())

    def learn(self, q: Gaussian, precisions: Floats) -> Floats:
        """MacKay's form of E[α] = (a0 + n/2) / (b0 + ½ E‖w‖²). It converges sooner."""
        n_logits, n_columns = self.means.shape
        mean, variances = (a.reshape(n_logits, -1)[:, :n_columns] for a in (q.mean, q.variances))
        axis = 0 if self.per_column else None
        determined = np.maximum(1 - precisions * variances, 0).sum(axis)
        squares = ((mean - self.means) ** 2).sum(axis)
        best = (2 * _SHAPE + determined) / (2 * _SHAPE * self.typical_variance + squares)
        best = np.clip(best, precisions / _LARGEST_CHANGE, precisions * _LARGEST_CHANGE)
        return np.minimum(best, 1 / self.least_variance) if self.least_variance else best

    def charge(self, precisions: Floats) -> float:
        """What the bound loses because α is uncertain, beyond the KL at its mean."""
        half_count = 0.5 * self.means.size / len(precisions)
        factor = Gamma(_SHAPE + half_count, (_SHAPE + half_count) / precisions)
        jensen_gap = half_count * (np.log(precisions) - factor.expected_log)
        return float(np.sum(jensen_gap + factor.kl(Gamma(_SHAPE, _SHAPE * self.typical_variance))))


Prior = GivenPrior | LearnedPrior
