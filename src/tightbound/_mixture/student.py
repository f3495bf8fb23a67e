"""Variational Bayes for Student-t components with one learned weight of tail."""

from dataclasses import dataclass, replace
from math import log, sqrt

import numpy as np
from scipy.special import digamma, zeta

from tightbound._mixture.components import Components
from tightbound._mixture.model import UNLIMITED
from tightbound._mixture.posterior import Posterior, VariationalBayes
from tightbound._mixture.tally import MixtureSums, Tally
from tightbound._typing import Floats
from tightbound.variational import Step

_FEWEST_DOF, _FIRST_DOF, _MOST_DOF = 1.0, 10.0, 200.0


@dataclass(frozen=True)
class StudentBayes(VariationalBayes):
    """Each row has a hidden scale u ~ Gamma(τ/2, τ/2) on its component's precision."""

    overlap_charge: float = 0.0
    """The share of the assignments' entropy that the score gives up."""
    free_size: int = UNLIMITED
    """Each component beyond this many pays for its mean a second time."""

    @property
    def entropy_penalty(self) -> float:
        return self.overlap_charge

    def n_parameters(self, state: Posterior) -> int:
        return super().n_parameters(state) + 1

    def score(self, step: Step[Posterior, MixtureSums]) -> float:
        excess = max(len(step.state) - self.free_size, 0)
        return super().score(step) - excess * self._surcharge(step)

    def worth(self, tally: Tally, step: Step[Posterior, MixtureSums]) -> Floats:
        charged = len(step.state) > self.free_size
        return super().worth(tally, step) - charged * self._surcharge(step)

    def _surcharge(self, step: Step[Posterior, MixtureSums]) -> float:
        return (1 + len(self.blur) / 2) * log(1 + step.summary.counts.sum())

    def state_for(self, tally: Tally, near: Posterior | None = None) -> Posterior:
        return self._posterior(tally, near, _FIRST_DOF if near is None else near.tail_dof)

    def update(self, state: Posterior, summary: MixtureSums) -> Posterior:
        """τ solves ln(τ/2) − ψ(τ/2) = s, by Newton's method in 1/τ."""
        spread = max(_scale_spread(state, summary), 1e-4)
        half = (3 - spread + sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread)
        for _ in range(2):
            error = log(half) - digamma(half) - spread
            half = 1 / (1 / half + error / (half - half**2 * zeta(2, half)))
        return self._posterior(summary.tally, state, min(max(2 * half, _FEWEST_DOF), _MOST_DOF))

    def leap(
        self,
        earlier: Step[Posterior, MixtureSums],
        latest: Step[Posterior, MixtureSums],
        momentum: float,
    ) -> Posterior | None:
        """The plain update of τ crawls where τ is large, so a leap takes Fisher's scoring step."""
        dof, n_columns = latest.state.tail_dof, len(self.blur)
        joint = dof + n_columns
        slope = 0.5 * (
            log(dof / 2) - digamma(dof / 2) - _scale_spread(latest.state, latest.summary)
        )
        information = 0.25 * (zeta(2, dof / 2) - zeta(2, joint / 2))
        information -= n_columns * (joint + 4) / (2 * dof * joint * (joint + 2))
        inverse = float(1 / dof - slope / (information * dof**2))
        inverse = min(max(inverse, 0.5 / dof, 1 / _MOST_DOF), 2 / dof, 1 / _FEWEST_DOF)
        return super().leap(
            earlier, replace(latest, state=replace(latest.state, tail_dof=1 / inverse)), momentum
        )

    def density(self, state: Posterior) -> Components:
        """The Student-t at the posterior's expected parameters."""
        normal = Components.normal_density(
            self.weights(state), state.gaussians.mean, state.whiteners
        )
        return normal.with_student_tails(np.array(state.tail_dof))


def _scale_spread(state: Posterior, summary: MixtureSums) -> float:
    """s = mean(E[u] − E[ln u]) − 1, which needs no sums beyond those of every pass.

    E[ln u] = ψ(a) − ln(a / peak) − distance, where a = (τ + D) / 2 is the slope; and the sum of
    r × distance follows from Σ r ln ρ = log likelihood − entropy.
    """
    components, counts = state.components, summary.counts
    slope = components.slopes[0]
    distances = (counts @ components.offsets - summary.log_likelihood + summary.entropy) / slope
    logs = counts @ np.log(components.peak_scales) - distances - summary.unseen_scales
    return float((summary.weights.sum() - logs) / counts.sum() - digamma(slope) + log(slope) - 1)
