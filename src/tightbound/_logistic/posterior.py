"""The fitted posterior, over the coefficients of every column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from tightbound._lazy import lazy
from tightbound._logistic import sigmoid, softmax
from tightbound._logistic.designs import Frame
from tightbound._logistic.passes import UnderPosterior
from tightbound._logistic.span import Span
from tightbound._sources import Block, densified
from tightbound._typing import Floats
from tightbound.variational import Gaussian, _linalg

_MOST_CELLS = 1 << 19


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
        n_columns = len(self.frame.scale)
        parts = (self._of_columns(part) for part in self.chunks(n_columns))
        variances = np.concatenate([self._centred_variances(blocks) for blocks in parts])
        variances /= self.frame.scale[:, None] ** 2
        if self.frame.intercept:
            at_zero = self.logits(np.zeros((1, n_columns)))[1]
            variances = np.concatenate([variances, self._centred_variances(at_zero)])
        return np.sqrt(np.maximum(variances, 0)).T

    def chunks(self, count: int) -> list[slice]:
        """Few enough at a time that a matrix over the classes for each stays small."""
        size = max(16, _MOST_CELLS // (len(self.mean) * (len(self.mean) + self._width)))
        return [slice(at, min(at + size, count)) for at in range(0, count, size)]

    @property
    def _width(self) -> int:
        return self.inner.frame.size if self.q.dense or self.span is not None else 0

    def _of_columns(self, columns: slice) -> Floats:
        """For each of these columns, the covariance of its coefficients between the logits."""
        if self.span is not None:
            return self._in_span(self.span.axes(columns), 1.0, intercept=0.0)
        if self.q.dense:
            return np.einsum("cjdj->jcd", self.q.covariance.reshape(self.mean.shape * 2))[columns]
        return _linalg.as_dense(self.inner.variances[columns])

    def _centred_variances(self, covariances: Floats) -> Floats:
        variances = _linalg.diagonals(covariances)
        if len(self.mean) == 1:
            return variances
        return variances - 2 * covariances.mean(2) + covariances.mean((1, 2))[:, None]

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
            variances = design.times(self.inner.variances, squared=True)
            return means, _linalg.as_dense(np.maximum(variances, 0))
        lengths = design.times(np.ones((self.frame.size, 1)), squared=True) - self.frame.intercept
        return means, self._in_span(self.span.scores(values, self.frame), lengths[:, 0], 1.0)

    def _in_span(self, scores: Floats, squared_lengths: Floats | float, intercept: float) -> Floats:
        features = self.inner.frame.features(scores)
        features[:, scores.shape[1] :] = intercept
        if self.q.dense:
            inside = self.inner.covariances(features)
        else:
            inside = _linalg.as_dense(features**2 @ self.inner.variances)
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
            return self._averaged.kernel.probabilities(densified(block.values))
        return self._in_chunks(block)

    def _in_chunks(self, block: Block) -> Floats:
        parts = self.posterior.chunks(len(block.weights))
        return np.concatenate(
            [self._from(*self.posterior.logits(block.values[part])) for part in parts]
        )

    def _from(self, means: Floats, covariances: Floats) -> Floats:
        if means.shape[1] == 1:
            return sigmoid.probabilities(means[:, 0], covariances[:, 0, 0])
        return np.exp(softmax.log_probabilities(means, covariances))


@dataclass(frozen=True)
class Intervals(Probabilities):
    """Central intervals for the probabilities: exact for two classes, from draws for more."""

    level: float

    def __call__(self, block: Block) -> Floats:
        return self._in_chunks(block)

    def _from(self, means: Floats, covariances: Floats) -> Floats:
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
