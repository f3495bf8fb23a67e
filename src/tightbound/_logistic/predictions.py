"""What a posterior says of new rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from tightbound._logistic import sigmoid, softmax
from tightbound._logistic.designs import Design
from tightbound._logistic.posterior import Posterior
from tightbound._sources import Block, densified
from tightbound._typing import Floats, Indices

_DRAWS = 2000
_ROWS_TO_SCREEN, _SIZE_TO_SCREEN = 64, 100  # fewer rows or parameters are sooner worked out in full


@dataclass(frozen=True)
class _FromLogits(ABC):
    posterior: Posterior

    @property
    def cost(self) -> int:
        return self.posterior.inner.cost + 20 * self.posterior.mean.size

    def __call__(self, block: Block) -> Floats:
        parts = (block.values[part] for part in self.posterior.chunks(len(block.weights)))
        return np.concatenate([self._from(*self.posterior.logits(part)) for part in parts])

    @abstractmethod
    def _from(self, means: Floats, covariances: Floats) -> Floats: ...


class Probabilities(_FromLogits):
    """Each row's probability of each class, averaged over the posterior."""

    def __call__(self, block: Block) -> Floats:
        if not self.posterior.has_kernel_for(block):
            return super().__call__(block)
        under = self.posterior.averaged
        if under.n_logits == 1:
            return under.sigmoid_kernel.probabilities(densified(block.values), sigmoid.NARROW)
        return under.softmax_kernel.probabilities(densified(block.values))

    def _from(self, means: Floats, covariances: Floats) -> Floats:
        if len(means) == 1:
            return sigmoid.probabilities(means[0], covariances[0, 0])
        return softmax.probabilities(means, covariances).T


@dataclass(frozen=True)
class Likeliest:
    """Each row's class of highest probability. The mean logits nearly always tell."""

    posterior: Posterior

    @property
    def cost(self) -> int:
        size = self.posterior.mean.size
        return size if len(self.posterior.mean) == 1 else 10 * size

    def __call__(self, block: Block) -> Indices:
        posterior = self.posterior
        if len(posterior.mean) == 1:
            means = Design(posterior.frame, block.values).times(posterior.mean)
            return (means[0] > 0).view(np.int8)
        if not (posterior.is_full and self._repays_screening(block)):
            return self._in_full(block)
        features = posterior.frame.features(block.values)
        means = posterior.mean @ features
        widest = np.einsum("in,in->n", posterior.gap_bound @ features, features)
        classes = means.argmax(0)
        if len(close := np.flatnonzero(~softmax.has_sure_leader(means, widest))):
            classes[close] = self._in_full(block.take(close))
        return classes

    def _in_full(self, block: Block) -> Indices:
        posterior = self.posterior
        if posterior.has_kernel_for(block):
            return posterior.averaged.softmax_kernel.likeliest(densified(block.values))
        return Probabilities(posterior)(block).argmax(1)

    def _repays_screening(self, block: Block) -> bool:
        size = self.posterior.mean.size
        return size > _SIZE_TO_SCREEN if block.compiled else len(block.weights) > _ROWS_TO_SCREEN


@dataclass(frozen=True)
class Intervals(_FromLogits):
    """Central intervals for the probabilities: exact for two classes, from draws for more."""

    level: float

    def _from(self, means: Floats, covariances: Floats) -> Floats:
        levels = 0.5 + np.array([-0.5, 0.5]) * self.level
        if len(means) == 1:
            sds = np.sqrt(np.maximum(covariances[0].T, 0))
            return special.expit(means.T + sds * special.ndtri(levels))
        noise = np.random.default_rng(0).standard_normal((len(means), _DRAWS))
        variances, axes = np.linalg.eigh(covariances.T)
        roots = (axes * np.sqrt(np.maximum(variances, 0))[:, None]) @ axes.mT
        draws = (
            special.softmax(mean[:, None] + root @ noise, 0)
            for mean, root in zip(means.T, roots, strict=True)
        )
        return np.array([np.quantile(each, levels, axis=1).T for each in draws])
