"""The conjugate distribution over the means and precisions of a stack of Gaussians."""

from dataclasses import dataclass

import numpy as np

from tightbound._typing import Floats
from tightbound.variational import _linalg
from tightbound.variational._precisions import Precision
from tightbound.variational._summaries import Moments


@dataclass(frozen=True)
class GaussWishart:
    """μ_k | Λ_k ~ N(mean_k, (mean_precision_k Λ_k)⁻¹), and Λ_k ~ precision.

    `mean` has shape (K, D) and `mean_precision` (K,); a prior has K = 1. Where `precision` is a
    stack of one, all K Gaussians share that one Λ.
    """

    mean: Floats
    mean_precision: Floats
    precision: Precision

    def joined(self, data: Moments) -> Moments:
        """The prior counts as `mean_precision` rows at its mean, so it adds to the data."""
        return data + Moments(self.mean_precision, self.mean, 0.0)

    def updated(
        self, data: Moments, counts: Floats | None = None, *, tied: bool = False
    ) -> "GaussWishart":
        """The posterior for each of a stack of moments.

        `counts` are the numbers of rows, where these differ from the moments' weights.
        """
        joined = self.joined(data)
        counts, scatter = data.weight if counts is None else counts, joined.scatter
        if tied:
            counts, scatter = counts.sum(keepdims=True), scatter.sum(0, keepdims=True)
        return GaussWishart(joined.mean, joined.weight, self.precision.updated(counts, scatter))

    def expected_distances(self, point: Floats) -> Floats:
        """E[(x − μ_k)ᵀ Λ_k (x − μ_k)] at one point x."""
        lengths = _linalg.squared_lengths(self.precision.whitener, self.mean - point)
        return lengths + self.mean.shape[1] / self.mean_precision

    def kl(self, prior: "GaussWishart") -> float:
        """Summed over the stack."""
        spread = prior.mean_precision * self.expected_distances(prior.mean)
        shrinkage = self.mean.shape[1] * (np.log(self.mean_precision / prior.mean_precision) - 1)
        return float(0.5 * (spread + shrinkage).sum() + self.precision.kl(prior.precision).sum())
