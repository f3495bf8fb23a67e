"""Summaries of rows. They add, so any split of the rows gives the same total."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from scipy import sparse

from tightbound._sources import Block, namespace
from tightbound._typing import Array

_TINY = 1e-300  # keeps 0 / 0 at 0 where a summary is empty


@dataclass(frozen=True)
class Summary:
    """Subclass this as a frozen dataclass, and instances add field by field."""

    def __add__(self, other: Self) -> Self:
        names = (field.name for field in fields(self))
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in names))


@dataclass(frozen=True)
class Moments:
    """Total weight, mean, and scatter about the mean: a matrix, or only its diagonal.

    Leading axes stack several of them, such as one for each component of a mixture.
    """

    weight: Array
    mean: Array
    scatter: Array

    @classmethod
    def from_sums(cls, weight: Array, origin: Array, first: Array, second: Array) -> "Moments":
        """From Σ w, Σ w y and Σ w y yᵀ, where y = x − origin and the origin is near the mean."""
        shift = first / (weight[..., None] + _TINY)
        return cls(weight, origin + shift, second - _outer(weight, shift, like=second))

    @property
    def covariance(self) -> Array:
        """The scatter over the total weight."""
        return self.scatter / (per_item(self.weight, self.scatter) + _TINY)

    def __add__(self, other: "Moments") -> "Moments":
        total, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (total + _TINY)
        between = _outer(self.weight * share, gap, like=self.scatter)
        return Moments(
            total, self.mean + share[..., None] * gap, self.scatter + other.scatter + between
        )

    def __getitem__(self, index: Any) -> "Moments":
        return Moments(self.weight[index], self.mean[index], self.scatter[index])


def per_item(numbers: Array, like: Array) -> Array:
    """One number for each item of a stack, shaped to broadcast against the stack."""
    return numbers[(..., *(None,) * (like.ndim - numbers.ndim))]


def _outer(weight: Array, vector: Array, like: Array) -> Array:
    weighted = weight[..., None] * vector
    if like.ndim == vector.ndim:
        return weighted * vector
    return weighted[..., :, None] * vector[..., None, :]


@dataclass(frozen=True)
class MomentsPass:
    """The moments of a block, centred before anything is squared."""

    diagonal: bool = False

    def __call__(self, block: Block) -> Moments:
        if sparse.issparse(block.values):
            return self._of_sparse(block)
        if self.diagonal and block.compiled:
            return self._compiled(block)
        xp = namespace(block.values)
        values, weights = xp.astype(block.values, xp.float64, copy=False), block.weights
        if xp is np:
            weights = np.ascontiguousarray(weights)  # or the products below bypass BLAS
        weight = xp.sum(weights)
        origin = weights @ values / (weight + _TINY)
        centred = values - origin
        second = weights @ centred**2 if self.diagonal else (centred.mT * weights) @ centred
        return Moments.from_sums(weight, origin, weights @ centred, second)

    def _compiled(self, block: Block) -> Moments:
        from tightbound._kernels.moments import diagonal_sums

        values, weight = np.asarray(block.values, dtype=np.float64), block.weights.sum()
        origin = values[block.weights[:256].argmax()]
        for _ in range(3):  # again, from the mean, only if that row lay far from it
            moments = Moments.from_sums(
                weight, origin, *diagonal_sums(values, block.weights, origin)
            )
            if ((moments.mean - origin) ** 2 <= 100 * moments.covariance).all():
                break
            origin = moments.mean
        return moments

    def _of_sparse(self, block: Block) -> Moments:
        if not self.diagonal:
            return self(block._replace(values=block.values.toarray()))
        x, weights = block.values, np.ascontiguousarray(block.weights)
        weight, size = weights.sum(), x.shape[1]
        mean = weights @ x / (weight + _TINY)
        each, centred = weights.repeat(np.diff(x.indptr)), x.data - mean[x.indices]
        # The weight of a column's zeros must be exactly 0 where it has none.
        has_zeros = np.bincount(x.indices, each > 0, size) < np.count_nonzero(weights)
        zeros = has_zeros * (weight - np.bincount(x.indices, each, size))
        first = np.bincount(x.indices, each * centred, size) - zeros * mean
        second = np.bincount(x.indices, each * centred**2, size) + zeros * mean**2
        return Moments.from_sums(weight, mean, first, second)
