"""The two sums over pairs of logits c ≥ d, which dominate a pass under a dense covariance S.

    Σ_cd = φᵀ S_cd φ  for each row,        H_cd = Σ_rows h_cd φ φᵀ

Rows run along the last axis. Either sum has three factors, and it pays to multiply first the two
that make the smaller table: pairs of features where logits are many, else logits by features.
"""

from dataclasses import dataclass

import numpy as np

from tightbound._lazy import lazy
from tightbound._typing import Floats, Indices
from tightbound.variational import _linalg

_CELLS = 1 << 16  # in a table that stays in cache


@dataclass(frozen=True)
class Pairs:
    covariance: Floats
    n_logits: int

    @property
    def size(self) -> int:
        return len(self.covariance) // self.n_logits

    @lazy
    def logits(self) -> tuple[Indices, ...]:
        """c and d, for each pair."""
        return np.tril_indices(self.n_logits)

    @property
    def rows_at_once(self) -> int:
        return max(256, _CELLS // (self.n_logits**2 + self.size))

    def covariances(self, features: Floats) -> Floats:
        """Logits by logits by rows."""
        if self._by_features:
            packed = self._folded @ self._products(features)
        else:
            packed = np.array([((block @ features) * features).sum(0) for block in self._blocks])
        return packed[_places(self.n_logits)]

    def curvatures(self, features: Floats, bends: Floats) -> Floats:
        """A block for each pair, from its h for each row. They add; `whole` lays them out."""
        if self._by_features:
            return bends @ self._products(features).T
        return np.array([(features * bend) @ features.T for bend in bends])

    def whole(self, curvatures: Floats) -> Floats:
        blocks = curvatures[:, _places(self.size)] if self._by_features else curvatures
        return self._laid_out(blocks[_places(self.n_logits)])

    def gap_roots(self) -> Floats:
        """For each pair c > d, a lower-triangular U such that ‖U φ‖² is the variance of its gap."""
        c, d = self.logits
        own, shared = self._blocks[c == d], self._blocks[c != d]
        gaps = own[c[c != d]] + own[d[c != d]] - shared - shared.mT
        return _linalg.cholesky(gaps[:, ::-1, ::-1]).mT[:, ::-1, ::-1]

    def whole_from_gaps(self, lower: Floats) -> Floats:
        """From the lower triangles of the blocks with c > d. A row of blocks sums to 0."""
        blocks = np.zeros((self.n_logits, self.n_logits, self.size, self.size))
        (c, d), each = np.tril_indices(self.n_logits, -1), np.arange(self.n_logits)
        blocks[c, d] = blocks[d, c] = _linalg.symmetric(lower)
        blocks[each, each] = -blocks.sum(1)
        return self._laid_out(blocks)

    def _laid_out(self, blocks: Floats) -> Floats:
        return blocks.swapaxes(1, 2).reshape(self.covariance.shape)

    @property
    def _by_features(self) -> bool:
        return self.size < 2 * self.n_logits**2

    @lazy
    def _blocks(self) -> Floats:
        c, d = self.logits
        return self.covariance.reshape((self.n_logits, self.size) * 2)[c, :, d]

    @lazy
    def _folded(self) -> Floats:
        i, j = np.tril_indices(self.size)
        return self._blocks[:, i, j] + self._blocks[:, j, i] * (i != j)

    def _products(self, features: Floats) -> Floats:
        products = np.empty((self._folded.shape[1], features.shape[1]))
        for i, feature in enumerate(features):
            np.multiply(features[: i + 1], feature, out=products[i * (i + 1) // 2 :][: i + 1])
        return products


def _places(size: int) -> Indices:
    """Where each entry of a symmetric matrix lies in its packed lower triangle."""
    each = np.arange(size)
    larger = np.maximum.outer(each, each)
    return larger * (larger + 1) // 2 + np.minimum.outer(each, each)
