"""The logistic pass: each row gives a value, a gradient and a curvature.

Parameters are one vector: a block of coefficients for each logit, of which two classes need one.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from tightbound._lazy import PickledByFields, lazy
from tightbound._logistic import sigmoid, softmax
from tightbound._logistic.designs import Design, Frame
from tightbound._logistic.pairs import Pairs
from tightbound._sources import Block, beside, densified, namespace, on_host
from tightbound._typing import Array, Floats
from tightbound.variational import Gaussian, Summary

if TYPE_CHECKING:
    from tightbound._kernels.logistic_calls import LogisticKernel
    from tightbound._kernels.softmax_calls import SoftmaxKernel

_MOST_CLASSES_FOR_THE_KERNEL = 64  # it holds a tile for each pair


@dataclass(frozen=True)
class LogisticSums(Summary):
    """`curvature` is a vector under a diagonal q; else only its lower triangle is meaningful."""

    value: float
    gradient: Floats
    curvature: Floats


@dataclass(frozen=True)
class UnderPosterior(PickledByFields):
    frame: Frame
    q: Gaussian
    quadrature: bool = True

    @property
    def n_logits(self) -> int:
        return len(self.q.mean) // self.frame.size

    @property
    def means(self) -> Floats:
        """Logits by features."""
        return self.q.mean.reshape(self.n_logits, -1)

    @property
    def cost(self) -> int:
        size = len(self.q.mean)
        return 500 * self.n_logits + (size * (size + 20) if self.q.dense else 20 * size)

    @property
    def variances(self) -> Floats:
        """Logits by features."""
        return self.q.variances.reshape(self.n_logits, -1)

    def has_kernel_for(self, block: Block) -> bool:
        return block.compiled and self.q.dense and self.n_logits <= _MOST_CLASSES_FOR_THE_KERNEL

    @lazy
    def sigmoid_kernel(self) -> "LogisticKernel":
        from tightbound._kernels.logistic_calls import LogisticKernel

        units, mixture = self.frame.units, sigmoid.NORMAL_MIXTURE[:, : 8 * self.quadrature]
        return LogisticKernel(self.frame.origin, self.q.mean / units, self.q.root / units, mixture)

    @lazy
    def softmax_kernel(self) -> "SoftmaxKernel":
        from tightbound._kernels.softmax_calls import SoftmaxKernel

        units = self.frame.units
        return SoftmaxKernel(self.frame.origin, self.means / units, self.pairs.gap_roots() / units)

    @lazy
    def _unit_products(self) -> Floats:
        return np.outer(self.frame.units, self.frame.units)

    @lazy
    def pairs(self) -> Pairs:
        return Pairs(self.q.covariance, self.n_logits)

    def independent_logits(self, design: Design) -> tuple[Floats, Floats]:
        """Their means and variances, under a diagonal q."""
        return design.times(self.means), np.maximum(design.times(self.variances, squared=True), 0)

    def two_class_terms(self, block: Block, mean: Array, variance: Array) -> tuple[Array, ...]:
        """Each row's weighted value, gradient and curvature."""
        xp = namespace(mean)
        sign = 2 * xp.astype(block.targets, xp.float64) - 1
        terms = sigmoid.by_quadrature if self.quadrature else sigmoid.by_bound
        value, slope, curvature = terms(sign * mean, variance)
        return value * block.weights, sign * slope * block.weights, curvature * block.weights


class TwoClassPass(UnderPosterior):
    """Under a dense covariance."""

    portable = True

    def __call__(self, block: Block) -> LogisticSums:
        if self.has_kernel_for(block):
            sums = self.sigmoid_kernel.summarise(
                densified(block.values), block.weights, block.targets
            )
            units = self.frame.units
            return LogisticSums(sums[0], sums[1] / units, sums[2] / self._unit_products)
        features = self.frame.features(block.values)
        xp = namespace(features)
        mean, root = (beside(features, a) for a in (self.q.mean, self.q.root))
        whitened = root @ features
        terms = self.two_class_terms(block, mean @ features, xp.sum(whitened * whitened, axis=0))
        gradient, curvature = features @ terms[1], (features * terms[2]) @ features.mT
        return LogisticSums(float(xp.sum(terms[0])), on_host(gradient), on_host(curvature))


class ManyClassPass(UnderPosterior):
    """Under a dense covariance, which also couples the classes."""

    @property
    def cost(self) -> int:
        return super().cost // 3  # it uses both symmetries

    def __call__(self, block: Block) -> LogisticSums:
        if self.has_kernel_for(block):
            rows, units = (densified(block.values), block.weights, block.targets), self.frame.units
            value, gradient, curvatures = self.softmax_kernel.summarise(
                *rows, softmax.TILT_STEPS, softmax.TILT_TOLERANCE
            )
            curvature = self.pairs.whole_from_gaps(curvatures / self._unit_products)
            return LogisticSums(value, (gradient / units).ravel(), curvature)
        step = self.pairs.rows_at_once
        parts = (block.take(slice(at, at + step)) for at in range(0, len(block.weights), step))
        sums = reduce(add, map(self._in_blocks, parts))
        return replace(sums, curvature=self.pairs.whole(sums.curvature))

    def _in_blocks(self, block: Block) -> LogisticSums:
        features, pairs = self.frame.features(block.values), self.pairs
        values, shares, tilt = softmax.tilted_bound(
            self.means @ features, pairs.covariances(features), block.targets
        )
        bends = softmax.curvatures(shares, tilt, *pairs.logits)
        bends *= block.weights
        gradient = (_errors(shares, block) @ features.T).ravel()
        return LogisticSums(
            float(np.sum(values * block.weights)), gradient, pairs.curvatures(features, bends)
        )


class DiagonalPass(UnderPosterior):
    """Under a diagonal covariance, for any number of classes. Sparse rows stay sparse."""

    def __call__(self, block: Block) -> LogisticSums:
        design = Design(self.frame, block.values)
        means, variances = self.independent_logits(design)
        if self.n_logits == 1:
            values, *terms = self.two_class_terms(block, means[0], variances[0])
            gradients, curvatures = (term[None] for term in terms)
        else:
            values, shares, tilt = softmax.tilted_bound(means, variances, block.targets)
            values, gradients = values * block.weights, _errors(shares, block)
            curvatures = (shares * (1 - 2 * tilt) + tilt**2) * block.weights
        return LogisticSums(
            float(values.sum()), design.summed(gradients), design.summed(curvatures, squared=True)
        )

    def bends(self, block: Block) -> Floats:
        """For `CurvatureProduct`: each row's curvature, or its shares of the classes."""
        means, variances = self.independent_logits(Design(self.frame, block.values))
        if self.n_logits == 1:
            return self.two_class_terms(block, means[0], variances[0])[2][:, None]
        return softmax.tilted_bound(means, variances, block.targets)[1].T


@dataclass(frozen=True)
class CurvatureProduct:
    """Φᵀ W Φ v: the whole curvature times a vector, without the matrix.

    Rows in memory keep their `bends` between products; any others work them out again.
    """

    under: DiagonalPass
    bends: Floats | None
    vector: Floats

    def __call__(self, block: Block) -> Floats:
        design = Design(self.under.frame, block.values)
        rows = slice(block.start, block.start + len(block.weights))
        bends = (self.under.bends(block) if self.bends is None else self.bends[rows]).T
        moved = design.times(self.vector.reshape(len(bends), -1))
        if len(bends) > 1:
            moved = (moved - (bends * moved).sum(0)) * block.weights
        return design.summed(bends * moved)


def _errors(shares: Floats, block: Block) -> Floats:
    """w (e_t − p)."""
    return ((np.arange(len(shares))[:, None] == block.targets) - shares) * block.weights
