"""Changes of structure, each a new tally with a guess at what it gains. The search tests them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tightbound._lazy import lazy
from tightbound._mixture.fit import Fit
from tightbound._mixture.passes import Probabilities
from tightbound._mixture.tally import Tally
from tightbound._sources import ArraySource
from tightbound._typing import Floats, Indices
from tightbound.variational import _linalg


@dataclass(frozen=True, eq=False)
class Move:
    """Put the `added` components in the place of the `removed` ones."""

    gain: float
    removed: tuple[int, ...]
    added: Tally


def apply(tally: Tally, moves: list[Move]) -> Tally:
    kept = np.ones(len(tally), dtype=bool)
    kept[[k for move in moves for k in move.removed]] = False
    moved = Tally.join(tally[kept], *(move.added for move in moves))
    return (moved * float(tally.counts.sum() / moved.counts.sum())).largest_first()


def together(tally: Tally, moves: list[Move]) -> Iterator[Tally]:
    """All the moves at once; should that fail, the first quarter of them, and so on."""
    while moves:
        yield apply(tally, moves)
        moves = moves[: (len(moves) + 2) // 4]


def compatible(moves: list[Move]) -> list[Move]:
    """In order, those that touch no component that an earlier one has."""
    touched: set[int] = set()
    chosen = []
    for move in moves:
        if touched.isdisjoint(move.removed):
            touched.update(move.removed)
            chosen.append(move)
    return chosen


def best_first(moves: list[Move]) -> list[Move]:
    return sorted(moves, key=lambda move: -move.gain)


@dataclass(frozen=True)
class Memberships:
    """How a fit shares the rows of a sample among its components."""

    fit: Fit
    sample: ArraySource

    @lazy
    def shares(self) -> Floats:
        """Components by rows, and never 0. Guesses need no more than float32."""
        probabilities = Probabilities(self.fit.state.components)
        return np.maximum(self.sample.map(probabilities).T, 1e-15, dtype=np.float32, order="C")

    @lazy
    def _weights(self) -> Floats:
        return (self.sample.weights / self.sample.weights.max()).astype(np.float32)

    def _total(self, terms: Floats) -> Floats:
        return (terms @ self._weights).astype(np.float64) * self.sample.weights.max()

    def _entropy(self, shares: Floats) -> Floats:
        return -self._total(shares * np.log(shares))

    @lazy
    def _entropies(self) -> Floats:
        return self._entropy(self.shares)

    def merge_gains(self, first: Indices, second: Indices) -> Floats:
        """For each pair, the change in score from merging it, before any update."""
        model, tally = self.fit.model, self.fit.tally
        entropy = self._entropies[first] + self._entropies[second]
        entropy -= self._entropy(self.shares[first] + self.shares[second])
        worth = model.worth(Tally.join(tally, tally[first] + tally[second]), self.fit.step)
        gains = worth[len(tally) :] - worth[first] - worth[second]
        return gains - (1 - model.entropy_penalty) * entropy

    @lazy
    def merges(self) -> list[Move]:
        """Of each component with the one that it overlaps most, and with the nearest."""
        if self.fit.size == 1:
            return []
        tally, components = self.fit.tally, self.fit.state.components
        overlap = (self.shares * self._weights) @ self.shares.T / np.sqrt(tally.counts + 1e-9)
        means, whiteners = components.means, components.whiteners
        distances = np.array([_linalg.squared_lengths(whiteners, means - mean) for mean in means])
        pairs = set()
        for closeness in (overlap, -distances - distances.T):
            np.fill_diagonal(closeness, -np.inf)
            pairs |= {(min(pair), max(pair)) for pair in enumerate(closeness.argmax(1).tolist())}
        first, second = np.array(sorted(pairs)).T
        gains, merged = self.merge_gains(first, second), tally[first] + tally[second]
        return best_first(
            [Move(gains[n], pair, merged[n : n + 1]) for n, pair in enumerate(sorted(pairs))]
        )

    @lazy
    def deletions(self) -> list[Move]:
        """The other components take over the rows, and the price of one component is saved."""
        if self.fit.size == 1:
            return []
        model, tally, total = self.fit.model, self.fit.tally, self.fit.weight
        rest = np.maximum(1 - self.shares, 1e-12)
        gains = self._total(np.log(rest)) - total * np.log(
            np.maximum(1 - tally.counts / total, 1e-12)
        )
        worth = model.worth(Tally.join(tally, tally * 0.5), self.fit.step)
        gains += worth[: len(tally)] - 2 * worth[len(tally) :] - tally.counts * np.log(2)
        if model.entropy_penalty:
            gains += model.entropy_penalty * (self._entropies + self._entropy(rest))
        return best_first([Move(gain, (k,), tally[:0]) for k, gain in enumerate(gains)])
