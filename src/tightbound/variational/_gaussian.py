"""A Gaussian over a vector of parameters."""

from dataclasses import dataclass

import numpy as np

from tightbound._lazy import lazy
from tightbound._typing import Floats
from tightbound.variational import _linalg


@dataclass(frozen=True)
class Gaussian:
    """N(mean, precision⁻¹). A diagonal precision is stored as a vector."""

    mean: Floats
    precision: Floats

    @property
    def dense(self) -> bool:
        return bool(self.precision.ndim == 2)

    @lazy
    def root(self) -> Floats:
        """U with UᵀU the covariance: lower-triangular, or a vector."""
        return _linalg.whiten(self.precision[None])[0]

    @lazy
    def covariance(self) -> Floats:
        return _linalg.precisions(self.root[None])[0]

    @lazy
    def variances(self) -> Floats:
        return _linalg.precision_diagonals(self.root[None])[0]

    def moved(self, step: Floats) -> "Gaussian":
        moved = Gaussian(self.mean + step, self.precision)
        vars(moved)["root"] = self.root  # spare a second factorisation
        return moved

    def pull(self, point: Floats) -> Floats:
        """The gradient of the log density."""
        gap = self.mean - point
        return self.precision @ gap if self.dense else self.precision * gap

    def kl(self, prior: "Gaussian") -> float:
        """A dense prior needs a dense posterior."""
        spread = np.vdot(prior.precision, self.covariance if prior.dense else self.variances)
        distance = prior.pull(self.mean) @ (prior.mean - self.mean)
        shrinkage = _linalg.half_log_det(prior.root[None]) - _linalg.half_log_det(self.root[None])
        return float(0.5 * (spread + distance - len(self.mean)) + shrinkage[0])
