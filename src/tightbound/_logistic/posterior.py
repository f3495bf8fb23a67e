"""The fitted posterior, over the coefficients of every column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from tightbound._lazy import lazy
from tightbound._logistic import sigmoid, softmax
from tightbound._logistic.designs import Frame
from tightbound._logistic.passes import UnderPosterior, as_dense
from tightbound._logistic.span import Span
from tightbound._sources import Block
from tightbound._typing import Floats
from tightbound.variational import Gaussian, _linalg

_CHUNK = 1024


@dataclass(frozen=True)
class Posterior:
    """`mean` is logits by features. `inner` is the fit: on the features, or on their `span`.

    Outside the span, the coefficients keep the prior's `rest_variance`. Adding one number to every
    class's logit changes nothing, so with many classes all that is reported is centred on them.
    """

    frame: Frame
    mean: Floats
    inner: UnderPosterior
    span: Span | None = None
    rest_variance: float = 0.0

    @property
    def q(self) -> Gaussian:
        return self.inner.q

    @lazy
    def _centring(self) -> Floats:
        size = len(self.mean)
        return np.eye(size) - (size > 1) / size

    @property
    def raw_mean(self) -> Floats:
        return self.frame.raw(self._centring @ self.mean)

    def raw_sd(self) -> Floats:
        """Logits by columns, with the raw intercept last."""
        n_logits, n_columns = len(self.mean), len(self.frame.scale)
        if self.span is not None:
            chunks = (self.span.axes(slice(at, at + _CHUNK)) for at in range(0, n_columns, _CHUNK))
            blocks = np.concatenate([self._in_span(axes, 1.0, intercept=0.0) for axes in chunks])
        elif self.q.dense:
            blocks = np.einsum("cjdj->jcd", self.q.covariance.reshape(self.mean.shape * 2))
        else:
            blocks = _linalg.as_dense(self.q.variances.reshape(n_logits, -1).T)
        blocks = blocks[:n_columns] / self.frame.scale[:, None, None] ** 2
        if self.frame.intercept:
            blocks = np.concatenate([blocks, self.logits(np.zeros((1, n_columns)))[1]])
        return np.sqrt(np.maximum(np.vecdot(self._centring @ blocks, self._centring), 0)).T

    @property
    def n_noises(self) -> int:
        return len(self.q.mean) + (
            0 if self.span is None else len(self.mean) * len(self.frame.scale)
        )

    def raw_deviations(self, noise: Floats) -> Floats:
        """The linear map from standard normal rows to draws less their mean."""
        n_logits, n_columns, size = len(self.mean), len(self.frame.scale), len(self.q.mean)
        own = noise[:, :size] @ self.q.root if self.q.dense else noise[:, :size] * self.q.root
        own = own.reshape(len(noise) * n_logits, -1)
        if self.span is not None:
            rest = np.sqrt(self.rest_variance) * noise[:, size:].reshape(-1, n_columns)
            rank = self.span.mixing.shape[1]
            slopes = rest + self.span.expand(own[:, :rank] - self.span.project(rest))
            own = np.column_stack([slopes, own[:, rank:]])
        return self.frame.raw(self._centring @ own.reshape(len(noise), n_logits, -1))

    def logits(self, values: Any) -> tuple[Floats, Floats]:
        """The mean and covariance of each row's logits."""
        if self.span is None and self.q.dense:
            features = self.frame.features(values)
            return features @ self.mean.T, self.inner.covariances(features)
        design = self.frame.design(values)
        means = design.times(self.mean.T)
        if self.span is None:
            variances = design.times(self.q.variances.reshape(len(self.mean), -1).T, squared=True)
            return means, _linalg.as_dense(np.maximum(variances, 0))
        lengths = design.times(np.ones((self.frame.size, 1)), squared=True) - self.frame.intercept
        return means, self._in_span(self.span.scores(values, self.frame), lengths[:, 0], 1.0)

    def _in_span(self, scores: Floats, squared_lengths: Floats | float, intercept: float) -> Floats:
        features = self.inner.frame.features(scores)
        features[:, scores.shape[1] :] = intercept
        if self.q.dense:
            inside = self.inner.covariances(features)
        else:
            inside = _linalg.as_dense(features**2 @ self.q.variances.reshape(len(self.mean), -1).T)
        outside = self.rest_variance * np.maximum(squared_lengths - np.vecdot(scores, scores), 0)
        return inside + outside[:, None, None] * np.eye(len(self.mean))


@dataclass(frozen=True)
class Probabilities:
    """Each row's probability of each class, averaged over the posterior."""

    posterior: Posterior

    @property
    def cost(self) -> int:
        return self.posterior.inner.cost + 20 * self.posterior.mean.size

    @lazy
    def _averaged(self) -> UnderPosterior:
        return replace(self.posterior.inner, quadrature=True)

    def __call__(self, block: Block) -> Floats:
        if self.posterior.span is None and self.posterior.inner.has_kernel_for(block):
            return self._averaged.kernel.probabilities(as_dense(block.values))
        means, covariances = self.posterior.logits(block.values)
        if means.shape[1] == 1:
            return sigmoid.probabilities(means[:, 0], covariances[:, 0, 0])
        return np.exp(softmax.log_probabilities(means, covariances))


@dataclass(frozen=True)
class Intervals(Probabilities):
    """Central intervals for the probabilities: exact for two classes, from draws for more."""

    level: float

    def __call__(self, block: Block) -> Floats:
        means, covariances = self.posterior.logits(block.values)
        levels = 0.5 + np.array([-0.5, 0.5]) * self.level
        if means.shape[1] == 1:
            return special.expit(
                means + np.sqrt(np.maximum(covariances[:, 0], 0)) * special.ndtri(levels)
            )
        noise = np.random.default_rng(0).standard_normal((means.shape[1], 2000))
        variances, axes = np.linalg.eigh(covariances)
        roots = (axes * np.sqrt(np.maximum(variances, 0))[:, None]) @ axes.mT
        draws = (
            special.softmax(m[:, None] + root @ noise, 0)
            for m, root in zip(means, roots, strict=True)
        )
        return np.array([np.quantile(each, levels, axis=1).T for each in draws])
