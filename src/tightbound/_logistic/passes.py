"""The logistic pass: each row gives a value, a gradient and a curvature.

Parameters are one vector: a block of coefficients for each logit, of which two classes need one.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tightbound._lazy import lazy
from tightbound._logistic import sigmoid, softmax
from tightbound._logistic.designs import Frame
from tightbound._sources import Block, beside, densified, namespace, on_host
from tightbound._typing import Array, Floats
from tightbound.variational import Gaussian, Summary

if TYPE_CHECKING:
    from tightbound._kernels.logistic_calls import LogisticKernel


@dataclass(frozen=True)
class LogisticSums(Summary):
    """`curvature` is a vector under a diagonal q; else only its lower triangle is meaningful."""

    value: float
    gradient: Floats
    curvature: Floats


@dataclass(frozen=True)
class UnderPosterior:
    frame: Frame
    q: Gaussian
    quadrature: bool = True

    @property
    def n_logits(self) -> int:
        return len(self.q.mean) // self.frame.size

    @property
    def means(self) -> Floats:
        """Features by logits."""
        return self.q.mean.reshape(self.n_logits, -1).T

    @property
    def cost(self) -> int:
        size = len(self.q.mean)
        return 500 * self.n_logits + (size * (size + 20) if self.q.dense else 20 * size)

    @property
    def variances(self) -> Floats:
        """Features by logits."""
        return self.q.variances.reshape(self.n_logits, -1).T

    def has_kernel_for(self, block: Block) -> bool:
        return block.compiled and self.q.dense and self.n_logits == 1

    @lazy
    def kernel(self) -> "LogisticKernel":
        from tightbound._kernels.logistic_calls import LogisticKernel

        units, mixture = self.frame.units, sigmoid.NORMAL_MIXTURE[:, : 8 * self.quadrature]
        return LogisticKernel(self.frame.origin, self.q.mean / units, self.q.root / units, mixture)

    def covariances(self, features: Floats) -> Floats:
        """Of each row's logits, under a dense q: rows by logits by logits."""
        n_logits, size = self.n_logits, self.frame.size
        out = np.empty((len(features), n_logits, n_logits))
        for c in range(n_logits):
            products = features @ self.q.covariance[c * size : (c + 1) * size, c * size :]
            row = products.reshape(len(features), -1, size) @ features[..., None]
            out[:, c, c:] = out[:, c:, c] = row[..., 0]
        return out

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
            sums = self.kernel.summarise(densified(block.values), block.weights, block.targets)
            units = self.frame.units
            return LogisticSums(sums[0], sums[1] / units, sums[2] / self._unit_products)
        features = self.frame.features(block.values)
        xp = namespace(features)
        mean, root = (beside(features, a) for a in (self.q.mean, self.q.root))
        whitened = features @ root.mT
        terms = self.two_class_terms(block, features @ mean, xp.vecdot(whitened, whitened))
        gradient, curvature = terms[1] @ features, (features.mT * terms[2]) @ features
        return LogisticSums(float(xp.sum(terms[0])), on_host(gradient), on_host(curvature))

    @lazy
    def _unit_products(self) -> Floats:
        return np.outer(self.frame.units, self.frame.units)


class ManyClassPass(UnderPosterior):
    """Under a dense covariance, which also couples the classes."""

    def __call__(self, block: Block) -> LogisticSums:
        features, size = self.frame.features(block.values), self.frame.size
        values, shares, tilt = softmax.tilted_bound(
            features @ self.means, self.covariances(features), block.targets
        )
        weighted = features * block.weights[:, None]
        curvature = np.zeros_like(self.q.precision)
        for c in range(self.n_logits):
            spread = softmax.curvatures(shares, tilt, c)[..., None] * weighted[:, None]
            curvature[c * size :, c * size : (c + 1) * size] = (
                spread.reshape(len(features), -1).T @ features
            )
        gradient = _errors(shares, block).T @ weighted
        return LogisticSums(float(np.sum(values * block.weights)), gradient.ravel(), curvature)


class DiagonalPass(UnderPosterior):
    """Under a diagonal covariance, for any number of classes. Sparse rows stay sparse."""

    def __call__(self, block: Block) -> LogisticSums:
        design = self.frame.design(block.values)
        means, variances = self.logits(design)
        if self.n_logits == 1:
            values, *terms = self.two_class_terms(block, means[:, 0], variances[:, 0])
            gradients, curvatures = (term[:, None] for term in terms)
        else:
            values, shares, tilt = softmax.tilted_bound(means, variances, block.targets)
            weights = block.weights[:, None]
            values, gradients = values * block.weights, _errors(shares, block) * weights
            curvatures = (shares * (1 - 2 * tilt) + tilt**2) * weights
        return LogisticSums(
            float(values.sum()),
            design.transposed_times(gradients).T.ravel(),
            design.transposed_times(curvatures, squared=True).T.ravel(),
        )

    def bends(self, block: Block) -> Floats:
        """For `CurvatureProduct`: each row's curvature, or its shares of the classes."""
        means, variances = self.logits(self.frame.design(block.values))
        if self.n_logits == 1:
            return self.two_class_terms(block, means[:, 0], variances[:, 0])[2][:, None]
        return softmax.tilted_bound(means, variances, block.targets)[1]

    def logits(self, design: Any) -> tuple[Floats, Floats]:
        return design.times(self.means), np.maximum(design.times(self.variances, squared=True), 0)


@dataclass(frozen=True)
class CurvatureProduct:
    """Φᵀ W Φ v: the whole curvature times a vector, without the matrix.

    Rows in memory keep their `bends` between products; any others work them out again.
    """

    under: DiagonalPass
    bends: Floats | None
    vector: Floats

    def __call__(self, block: Block) -> Floats:
        design, rows = self.under.frame.design(block.values), slice(block.start, None)
        bends = (
            self.under.bends(block)
            if self.bends is None
            else self.bends[rows][: len(block.weights)]
        )
        moved = design.times(self.vector.reshape(bends.shape[1], -1).T)
        if bends.shape[1] > 1:
            moved = (moved - np.vecdot(bends, moved)[:, None]) * block.weights[:, None]
        return design.transposed_times(bends * moved).T.ravel()


def _errors(shares: Floats, block: Block) -> Floats:
    errors = -shares
    errors[np.arange(len(shares)), block.targets] += 1
    return errors
