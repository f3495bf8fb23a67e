"""Summaries of rows. They add, so any split of the rows gives the same total."""

from dataclasses import dataclass, fields
from typing import Any, Self

from tightbound._typing import Array

TINY = 1e-300  # keeps 0 / 0 at 0 where a summary is empty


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
        shift = first / (weight[..., None] + TINY)
        return cls(weight, origin + shift, second - _outer(weight, shift, like=second))

    @property
    def covariance(self) -> Array:
        """The scatter over the total weight."""
        return self.scatter / (per_item(self.weight, self.scatter) + TINY)

    def __add__(self, other: "Moments") -> "Moments":
        total, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (total + TINY)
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
