"""The fitted posterior, over the coefficients of every column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tightbound._lazy import lazy
from tightbound._logistic.designs import Design, Frame
from tightbound._logistic.passes import UnderPosterior
from tightbound._logistic.span import Span
from tightbound._sources import Block
from tightbound._typing import Floats
from tightbound.variational import Gaussian

_MOST_CELLS = 1 << 16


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
    def averaged(self) -> UnderPosterior:
        """For predictions, which never use the bound."""
        return replace(self.inner, quadrature=True)

    def has_kernel_for(self, block: Block) -> bool:
        return self.span is None and self.inner.has_kernel_for(block)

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
        variances = np.hstack([self._centred_variances(blocks) for blocks in parts])
        variances /= self.frame.scale**2
        if self.frame.intercept:
            at_zero = self.logits(np.zeros((1, n_columns)))[1]
            variances = np.hstack([variances, self._centred_variances(at_zero)])
        return np.sqrt(np.maximum(variances, 0))

    def chunks(self, count: int) -> list[slice]:
        """Few enough at a time that a matrix over the classes for each stays small."""
        cells = len(self.mean) ** 2 + self._width
        size = max(min(256, 64 * _MOST_CELLS // cells), _MOST_CELLS // cells, 1)
        return [slice(at, min(at + size, count)) for at in range(0, count, size)]

    @property
    def _width(self) -> int:
        return self.inner.frame.size if self.q.dense or self.span is not None else 0

    def _of_columns(self, columns: slice) -> Floats:
        """For each of these columns, the covariance of its coefficients between the logits."""
        if self.span is not None:
            return self._in_span(self.span.axes(columns), 1.0, intercept=0.0)
        if self.q.dense:
            return np.einsum("cjdj->cdj", self.q.covariance.reshape(self.mean.shape * 2))[
                ..., columns
            ]
        return _independent(self.inner.variances[:, columns])

    def _centred_variances(self, covariances: Floats) -> Floats:
        variances = covariances.diagonal().T
        if len(self.mean) == 1:
            return variances
        return variances - 2 * covariances.mean(1) + covariances.mean((0, 1))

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
        """The mean and covariance of each row's logits, with the rows along the last axis."""
        if self.is_full:
            features = self.frame.features(values)
            return self.mean @ features, self.inner.pairs.covariances(features)
        design = Design(self.frame, values)
        if self.span is None:
            means, variances = self.inner.independent_logits(design)
            return means, _independent(variances)
        lengths = design.times(np.ones((1, self.frame.size)), squared=True) - self.frame.intercept
        scores = self.span.scores(values, self.frame)
        return design.times(self.mean), self._in_span(scores, lengths[0], 1.0)

    @property
    def is_full(self) -> bool:
        """Whether it has a covariance over the coefficients themselves."""
        return self.span is None and self.q.dense

    @lazy
    def gap_bound(self) -> Floats:
        """M, such that φᵀMφ is at least the variance of any gap between two logits."""
        blocks = self.q.covariance.reshape(self.mean.shape * 2)
        return 2 * np.einsum("cd,cidj->ij", self._centring, blocks)

    def _in_span(self, scores: Floats, squared_lengths: Floats | float, intercept: float) -> Floats:
        features = self.inner.frame.features(scores)
        features[scores.shape[1] :] = intercept
        outside = self.rest_variance * np.maximum(squared_lengths - np.vecdot(scores, scores), 0)
        if not self.q.dense:
            return _independent(self.inner.variances @ features**2 + outside)
        return self.inner.pairs.covariances(features) + np.eye(len(self.mean))[..., None] * outside


def _independent(variances: Floats) -> Floats:
    return np.eye(len(variances))[..., None] * variances
