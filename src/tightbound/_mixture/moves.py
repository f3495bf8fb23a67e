"""Changes of structure, each a new tally with a guess at what it gains. The search tests them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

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
        """Rows by components."""
        return self.sample.map(Probabilities(self.fit.state.components))

    @lazy
    def entries(self) -> tuple[Indices, Indices, Floats]:
        """The component, row and share of every share that matters, by component."""
        components, rows = np.divmod(np.flatnonzero((self.shares > 1e-5).T), self.sample.n_rows)
        return components, rows, self.shares[rows, components]

    def total(self, terms: Floats) -> Floats:
        """For each component, the weighted sum of a term for each of its entries."""
        components, rows, _ = self.entries
        return np.bincount(components, terms * self.sample.weights[rows], self.fit.size)

    def merge_gains(self, partners: Indices) -> Floats:
        """For each k, the change in score from merging it with partners[k], before any update."""
        model, tally = self.fit.model, self.fit.tally
        components, rows, own = self.entries
        other = self.shares[rows, partners[components]] + 1e-300
        half = self.total(own * np.log1p(other / own))
        mutual = (partners[partners] == np.arange(len(partners))).all()
        entropy = half + (half[partners] if mutual else self.total(other * np.log1p(own / other)))
        worth = model.worth(Tally.join(tally, tally + tally[partners]), self.fit.step)
        apart, merged = worth[: len(tally)], worth[len(tally) :]
        return merged - apart - apart[partners] - (1 - model.entropy_penalty) * entropy

    @lazy
    def merges(self) -> list[Move]:
        """Of each component with the one that it overlaps most, and with the nearest."""
        if self.fit.size == 1:
            return []
        tally, components = self.fit.tally, self.fit.state.components
        overlap = (self.shares.T * self.sample.weights) @ self.shares
        overlap /= np.sqrt(tally.counts + 1e-9)
        distances = np.array(
            [
                _linalg.squared_lengths(components.whiteners, components.means - m)
                for m in components.means
            ]
        )
        moves = {}
        for closeness in (overlap, -distances - distances.T):
            np.fill_diagonal(closeness, -np.inf)
            partners = closeness.argmax(1)
            merged = tally + tally[partners]
            for k, gain in enumerate(self.merge_gains(partners)):
                pair = min(k, partners[k]), max(k, partners[k])
                moves[pair] = Move(gain, pair, merged[k : k + 1])
        return best_first(list(moves.values()))

    @lazy
    def deletions(self) -> list[Move]:
        """The other components take over the rows, and the price of one component is saved."""
        if self.fit.size == 1:
            return []
        model, tally, (_, _, shares) = self.fit.model, self.fit.tally, self.entries
        rest = np.maximum(1 - shares, 1e-12)
        total = tally.counts.sum()
        likelihood = self.total(np.log(rest)) - total * np.log(
            np.maximum(1 - tally.counts / total, 1e-12)
        )
        worth = model.worth(Tally.join(tally, tally * 0.5), self.fit.step)
        price = worth[: len(tally)] - 2 * worth[len(tally) :] - tally.counts * np.log(2)
        gains = likelihood + price
        if model.entropy_penalty:
            gains += model.entropy_penalty * self.total(entr(shares) + entr(rest))
        return best_first([Move(gain, (k,), tally[:0]) for k, gain in enumerate(gains)])
