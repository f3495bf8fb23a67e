"""What the rows say of each component: all that an update, or a move, needs."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tightbound._lazy import lazy
from tightbound._mixture.components import Components
from tightbound._typing import Floats, Indices
from tightbound.variational import Moments, _linalg
from tightbound.variational._summaries import per_item

# Variances are rounded up, so that none turns negative when a mean moves by millions of sds.
_NUDGE = 1 + 1e-13


@dataclass(frozen=True)
class Tally:
    """Σ r for each component, and its moments. Under Student-t tails these weigh rows by r u."""

    counts: Floats
    moments: Moments

    @classmethod
    def of(cls, counts: Floats, means: Floats, covariances: Floats) -> "Tally":
        return cls(counts, Moments(counts, means, covariances * per_item(counts, covariances)))

    @classmethod
    def join(cls, *parts: "Tally") -> "Tally":
        """The components of all the parts, side by side."""
        arrays = [(p.counts, p.moments.weight, p.moments.mean, p.moments.scatter) for p in parts]
        counts, *moments = (np.concatenate(same) for same in zip(*arrays, strict=True))
        return cls(counts, Moments(*moments))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, index: Indices | slice) -> "Tally":
        return Tally(self.counts[index], self.moments[index])

    def __add__(self, other: "Tally") -> "Tally":
        """Merge component by component."""
        return Tally(self.counts + other.counts, self.moments + other.moments)

    def __mul__(self, factor: float) -> "Tally":
        weight, mean, scatter = self.moments.weight, self.moments.mean, self.moments.scatter
        return Tally(self.counts * factor, Moments(weight * factor, mean, scatter * factor))

    def log_likelihood(self, gaussians: Components) -> float:
        """Σ ln ρ over the rows that were tallied, each under its own component."""
        moments, whiteners = self.moments, gaussians.whiteners
        apart = _linalg.squared_lengths(whiteners, moments.mean - gaussians.means)
        spread = _linalg.traces(moments.scatter, _linalg.precisions(whiteners))
        return float(
            self.counts @ gaussians.offsets - 0.5 * (moments.weight @ apart + spread.sum())
        )

    def largest_first(self) -> "Tally":
        return self[np.argsort(-self.counts, kind="stable")]

    def padded(self, size: int) -> "Tally":
        """With empty components added, up to this many."""
        return Tally.join(self, self[np.zeros(size - len(self), dtype=np.intp)] * 0.0)

    def shaped(self, dense: bool) -> "Tally":
        """With dense or with diagonal scatter."""
        scatter = self.moments.scatter
        if dense == (scatter.ndim == 3):
            return self
        shaped = _linalg.as_dense(scatter) if dense else _linalg.diagonals(scatter)
        return Tally(self.counts, Moments(self.moments.weight, self.moments.mean, shaped))

    def beyond(self, earlier: "Tally", momentum: float) -> "Tally":
        """Further along the path from an earlier tally. Sizes move in logarithms, to stay > 0."""
        now, then = self.moments, earlier.moments
        change = self.counts / (earlier.counts + 1e-10)
        growth = np.minimum(change, 2.0) ** momentum
        growth *= self.counts.sum() / (self.counts @ growth)
        mean = now.mean + momentum * (now.mean - then.mean)
        scatter = (1 + momentum) * now.scatter - per_item(
            momentum * change, now.scatter
        ) * then.scatter
        moments = Moments(now.weight * growth, mean, scatter * per_item(growth, scatter))
        return Tally(self.counts * growth, moments)


@dataclass(frozen=True)
class MixtureSums:
    """The summary of the mixture pass. Its sums are about `centres`, the same in every block.

    Only the lower triangle of a dense `second` is meaningful.
    """

    centres: Floats
    log_likelihood: float  # Σ ln Σ_k ρ
    entropy: float  # −Σ r ln r
    counts: Floats
    weights: Floats
    first: Floats
    second: Floats
    unseen_scales: float = 0.0  # the part of −Σ E[ln u] that gaps hide from the other sums

    def __add__(self, other: "MixtureSums") -> "MixtureSums":
        return MixtureSums(
            self.centres,
            self.log_likelihood + other.log_likelihood,
            self.entropy + other.entropy,
            self.counts + other.counts,
            self.weights + other.weights,
            self.first + other.first,
            self.second + other.second,
            self.unseen_scales + other.unseen_scales,
        )

    @lazy
    def tally(self) -> Tally:
        second = self.second
        if second.ndim == 3:
            second = _linalg.symmetric(second) * _nudges(second.shape[1])
        else:
            second = second * _NUDGE
        return Tally(self.counts, Moments.from_sums(self.weights, self.centres, self.first, second))


@lru_cache(maxsize=4)
def _nudges(size: int) -> Floats:
    return np.where(np.eye(size), _NUDGE, 1.0)
