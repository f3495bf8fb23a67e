"""The updates: Newton's step for the mean, and the curvature for the precision."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from tightbound._logistic.designs import Frame
from tightbound._logistic.passes import (
    CurvatureProduct,
    DiagonalPass,
    LogisticSums,
    ManyClassPass,
    TwoClassPass,
)
from tightbound._logistic.priors import Prior
from tightbound._sources import ArraySource, Pass, Source
from tightbound._typing import Floats
from tightbound.variational import Gaussian, Model, Step, _linalg

_RECOVERY, _LEAST_STRIDE = 1.2, 0.03


@dataclass(frozen=True)
class State:
    q: Gaussian
    precisions: Floats
    """Those that the prior has learned."""
    stride: float = 1.0
    """How far the precision moves towards its update. Near separation a whole step oscillates."""


@dataclass(frozen=True)
class Logistic(Model[State, LogisticSums]):
    """q has a dense covariance."""

    frame: Frame
    prior: Prior
    quadrature: bool

    def start(self, weight: float) -> State:
        """At the prior's mean, about as sure as standardised rows of this weight would make it."""
        precisions = self.prior.first_precisions
        prior = self.prior.gaussian(precisions)
        return State(
            Gaussian(prior.mean, _plus(self._flat(len(prior.mean), weight), prior.precision)),
            precisions,
        )

    def pass_for(self, state: State) -> Pass[LogisticSums]:
        kind = TwoClassPass if len(state.q.mean) == self.frame.size else ManyClassPass
        return kind(self.frame, state.q, self.quadrature)

    def bound(self, state: State, summary: LogisticSums) -> float:
        divergence = state.q.kl(self.prior.gaussian(state.precisions))
        return summary.value - divergence - self.prior.charge(state.precisions)

    def update(self, state: State, summary: LogisticSums) -> State:
        """S⁻¹ = S0⁻¹ + curvature, and m moves by S times the bound's gradient."""
        curvature = _linalg.symmetric(summary.curvature)

        def solve(precisions: Floats) -> Gaussian:
            prior = self.prior.gaussian(precisions)
            q = Gaussian(state.q.mean, _plus(curvature, prior.precision))
            return q.moved(q.root.T @ (q.root @ (summary.gradient + prior.pull(q.mean))))

        # Learning the prior on the quadratic model costs no pass.
        precisions = state.precisions
        q = solve(precisions)
        for _ in range(1 + 3 * (len(precisions) > 1 and len(q.mean) < 300)):
            learned = self.prior.learn(q, precisions)
            if (learned == precisions).all():
                break
            q, precisions = solve(learned), learned
        if state.stride < 1:
            q = Gaussian(
                q.mean, state.q.precision + state.stride * (q.precision - state.q.precision)
            )
        return State(q, precisions, min(1.0, _RECOVERY * state.stride))

    def halfway(self, state: State, overshot: State) -> State:
        mean, precision = state.q.mean + overshot.q.mean, state.q.precision + overshot.q.precision
        return State(
            Gaussian(mean / 2, precision / 2),
            np.sqrt(state.precisions * overshot.precisions),
            max(overshot.stride / 2, _LEAST_STRIDE),
        )

    def promise(self, step: Step[State, LogisticSums]) -> float:
        """What one more step of the mean would gain."""
        q, prior = step.state.q, self.prior.gaussian(step.state.precisions)
        whitened = q.root @ (step.summary.gradient + prior.pull(q.mean))
        return float(whitened @ whitened) / 2

    def scaled_up(self, step: Step[State, LogisticSums], factor: float) -> State:
        """From a fit to a sample, a start for `factor` times as many rows."""
        state = self.update(step.state, step.summary)
        precision = state.q.precision + (factor - 1) * _linalg.symmetric(step.summary.curvature)
        return replace(state, q=Gaussian(state.q.mean, precision))

    def _flat(self, size: int, weight: float) -> Floats:
        return np.eye(size) * weight / 4


@dataclass(frozen=True)
class FactorisedLogistic(Logistic):
    """q has a diagonal covariance. The mean still takes Newton's step, by conjugate gradients."""

    source: Source

    def pass_for(self, state: State) -> DiagonalPass:
        return DiagonalPass(self.frame, state.q, self.quadrature)

    def update(self, state: State, summary: LogisticSums) -> State:
        prior, size = self.prior.gaussian(state.precisions), len(state.q.mean)
        precision = np.maximum(summary.curvature, 0) + prior.precision
        under = self.pass_for(state)
        bends = self.source.map(under.bends) if isinstance(self.source, ArraySource) else None

        def times(vector: Floats) -> Floats:
            return (
                self.source.reduce(CurvatureProduct(under, bends, vector))
                + prior.precision * vector
            )

        step, _ = cg(
            LinearOperator((size, size), times, dtype=np.float64),
            summary.gradient + prior.pull(state.q.mean),
            rtol=0.05,
            maxiter=30,
            M=LinearOperator((size, size), lambda vector: vector / precision, dtype=np.float64),
        )
        q = Gaussian(state.q.mean + step, precision)
        return State(q, self.prior.learn(q, state.precisions))

    def _flat(self, size: int, weight: float) -> Floats:
        return np.full(size, weight / 4)


def _plus(matrix: Floats, other: Floats) -> Floats:
    """A sum of precisions, of which the second may be a diagonal."""
    return matrix + (np.diag(other) if matrix.ndim > other.ndim else other)
