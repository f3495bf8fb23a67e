"""What the mixture pass needs to know of a mixture, whichever way it was fitted."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy.special import poch

from tightbound._typing import Floats, Indices
from tightbound.variational import _linalg
from tightbound.variational._summaries import per_item

LOG_2PI = float(np.log(2 * np.pi))


class Tails(IntEnum):
    """How a whitened row z becomes a distance."""

    GAUSSIAN = 0  # Σ z²
    STUDENT = 1  # ln(1 + Σ z²)
    COLUMNWISE_STUDENT = 2  # Σ ln(1 + z²); diagonal whiteners only, and never in a fit


@dataclass(frozen=True)
class Components:
    """ln ρ_k(x) = offsets_k − slopes_k × distance(z), where z = whiteners_k (x − means_k).

    Whiteners are lower-triangular (K, D, D) or diagonal (K, D). Under Student-t tails a row's
    expected hidden scale is u = peak_scales_k / (1 + ‖z‖²).

    Two fields matter only to rows with gaps. `blur` is the variance that the offsets assume of
    each recorded value, and that a gap lacks. `prior` is the shares of a row with no value at all.
    """

    means: Floats
    whiteners: Floats
    offsets: Floats
    slopes: Floats
    peak_scales: Floats
    tails: Tails
    blur: Floats | None = None
    prior: Floats | None = None

    @classmethod
    def gaussian(cls, means: Floats, whiteners: Floats, offsets: Floats) -> "Components":
        """ρ = exp(offsets − ½ ‖z‖²). A stack of one whitener serves every component."""
        if len(whiteners) != len(means):
            whiteners = whiteners.repeat(len(means), axis=0)
        ones = np.ones(len(means))
        return cls(means, whiteners, offsets, 0.5 * ones, ones, Tails.GAUSSIAN)

    @classmethod
    def normal_density(cls, weights: Floats, means: Floats, whiteners: Floats) -> "Components":
        """ρ = weight × N(x | mean, (UᵀU)⁻¹)."""
        heights = _linalg.half_log_det(whiteners) - 0.5 * means.shape[1] * LOG_2PI
        return cls.gaussian(means, whiteners, safe_log(weights) + heights)

    def with_student_tails(
        self, dof: Floats, extra: Floats | float = 0.0, tails: Tails = Tails.STUDENT
    ) -> "Components":
        """Divide each Gaussian's covariance by a hidden Gamma(dof / 2, dof / 2).

        `extra` is added to every ‖z‖² first.
        """
        n_columns = self.means.shape[1]
        joint = 1 if tails is Tails.COLUMNWISE_STUDENT else n_columns
        dof = dof * np.ones(len(self.means))
        slopes = 0.5 * (dof + joint)
        heights = n_columns / joint * _log_gamma_ratio(0.5 * dof, 0.5 * joint)
        whiteners = self.whiteners / per_item(np.sqrt(dof + extra), self.whiteners)
        offsets = self.offsets + heights - slopes * np.log1p(extra / dof)
        return Components(self.means, whiteners, offsets, slopes, 2 * slopes / (dof + extra), tails)

    def widened(self, factor: float) -> "Components":
        """Each component stretched about its mean, with its mass kept."""
        offsets = self.offsets - self.means.shape[1] * np.log(factor)
        return replace(self, whiteners=self.whiteners / factor, offsets=offsets)

    def __getitem__(self, kept: Indices | slice) -> "Components":
        arrays = self.means, self.whiteners, self.offsets, self.slopes, self.peak_scales
        means, whiteners, offsets, slopes, peak_scales = (array[kept] for array in arrays)
        prior = None if self.prior is None else self.prior[kept] / self.prior[kept].sum()
        return Components(
            means, whiteners, offsets, slopes, peak_scales, self.tails, self.blur, prior
        )

    @property
    def cost(self) -> int:
        """Roughly, the multiply-adds of a pass for one row."""
        each = 40 if self.tails is Tails.GAUSSIAN else 80
        return int(0.6 * self.whiteners.size + 4 * self.means.size) + each * len(self.means)


def safe_log(weights: Floats) -> Floats:
    """A weight of 0 stays negligible, and sums with it stay finite."""
    return np.log(np.maximum(weights, 1e-300))


def _log_gamma_ratio(a: Floats, b: float) -> Floats:
    """ln(Γ(a + b) / (Γ(a) aᵇ)), for b a multiple of ½, without cancellation where a is large."""
    whole = np.log1p((b % 1 + np.arange(int(b))) / a[:, None]).sum(1)
    return whole + np.log(poch(a, b % 1) / a ** (b % 1))
