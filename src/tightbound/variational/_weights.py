"""Distributions over the weights of a mixture."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from tightbound._lazy import lazy
from tightbound._typing import Floats


@dataclass(frozen=True)
class Dirichlet:
    """p(π) ∝ ∏ π_k^(α_k − 1), along the last axis of `concentration`."""

    concentration: Floats

    @classmethod
    def prior(cls, concentration: float, size: int) -> "Dirichlet":
        return cls(np.full(size, float(concentration)))

    def updated(self, counts: Floats) -> "Dirichlet":
        return Dirichlet(self.concentration + counts)

    @property
    def mean(self) -> Floats:
        return self.concentration / self.concentration.sum(-1, keepdims=True)

    @lazy
    def expected_log(self) -> Floats:
        return digamma(self.concentration) - digamma(self.concentration.sum(-1, keepdims=True))

    @lazy
    def log_normaliser(self) -> float:
        return float(gammaln(self.concentration).sum() - gammaln(self.concentration.sum(-1)).sum())

    def kl(self, prior: "Dirichlet") -> float:
        gained = np.vdot(self.concentration - prior.concentration, self.expected_log)
        return float(gained) - self.log_normaliser + prior.log_normaliser


@dataclass(frozen=True)
class StickBreaking:
    """The first K weights of a Dirichlet process: π_k = v_k ∏_{j<k} (1 − v_j).

    Row k of `sticks` is the Beta distribution of (v_k, 1 − v_k).
    """

    sticks: Dirichlet

    @classmethod
    def prior(cls, concentration: float, size: int) -> "StickBreaking":
        return cls(Dirichlet(np.full((size, 2), (1.0, concentration))))

    def updated(self, counts: Floats) -> "StickBreaking":
        taken_and_left = np.zeros((len(counts), 2))
        taken_and_left[:, 0] = counts
        taken_and_left[:-1, 1] = counts[:0:-1].cumsum()[::-1]
        return StickBreaking(self.sticks.updated(taken_and_left))

    @property
    def concentration(self) -> tuple[Floats, Floats]:
        taken, left = self.sticks.concentration.T
        return taken, left

    @property
    def mean(self) -> Floats:
        """The expected weights, scaled to sum to 1 without the rest of the stick."""
        weights = np.exp(_break(np.log(self.sticks.mean)))
        return weights / weights.sum()

    @lazy
    def expected_log(self) -> Floats:
        return _break(self.sticks.expected_log)

    def kl(self, prior: "StickBreaking") -> float:
        return self.sticks.kl(prior.sticks)


def _break(logs: Floats) -> Floats:
    """ln π from the rows (ln v, ln (1 − v))."""
    weights = logs[:, 0].copy()
    weights[1:] += logs[:-1, 1].cumsum()
    return weights
