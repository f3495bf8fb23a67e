"""A mixture for each class, and the ascent in which unlabelled rows are shared among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr, softmax

from tightbound._lazy import lazy
from tightbound._mixture.components import Components
from tightbound._mixture.model import AnyModel, State
from tightbound._mixture.passes import LogDensities, MixturePass
from tightbound._mixture.tally import MixtureSums
from tightbound._sources import Block, on_host
from tightbound._typing import Floats
from tightbound.variational import Dirichlet, Model


@dataclass(frozen=True)
class ClassLogits:
    """Each row's ln (p(class) p(x | class)), up to a constant of the row."""

    mixtures: Sequence[Components]
    log_priors: Floats

    @property
    def cost(self) -> int:
        return sum(components.cost for components in self.mixtures)

    @lazy
    def _densities(self) -> list[LogDensities]:
        return [LogDensities(components) for components in self.mixtures]

    def __call__(self, block: Block) -> Floats:
        return np.column_stack([on_host(each(block)) for each in self._densities]) + self.log_priors


@dataclass(frozen=True)
class ClassSums:
    each: tuple[MixtureSums, ...]
    entropy: float
    """Of the unlabelled rows' classes."""

    def __add__(self, other: "ClassSums") -> "ClassSums":
        sums = tuple(a + b for a, b in zip(self.each, other.each, strict=True))
        return ClassSums(sums, self.entropy + other.entropy)

    @property
    def counts(self) -> Floats:
        return np.array([sums.counts.sum() for sums in self.each])


@dataclass(frozen=True)
class ClassPass:
    logits: ClassLogits

    @property
    def cost(self) -> int:
        return 2 * self.logits.cost

    @lazy
    def _passes(self) -> list[MixturePass]:
        return [MixturePass(components) for components in self.logits.mixtures]

    def shares(self, block: Block) -> Floats:
        """Rows by classes: a label is certain, and any other row gets its responsibilities."""
        shares = (block.targets[:, None] == np.arange(len(self._passes))).astype(np.float64)
        if len(unlabelled := np.flatnonzero(block.targets < 0)):
            shares[unlabelled] = softmax(self.logits(block.take(unlabelled)), axis=1)
        return shares

    def __call__(self, block: Block) -> ClassSums:
        shares, each = self.shares(block), []
        for summarise, own in zip(self._passes, shares.T, strict=True):
            rows = np.union1d(np.flatnonzero(own > 1e-13), [0])  # a pass needs a row
            each.append(summarise(block._replace(weights=block.weights * own).take(rows)))
        return ClassSums(tuple(each), float(block.weights @ entr(shares).sum(1)))


@dataclass(frozen=True)
class Classes:
    states: Sequence[State]
    mixing: Dirichlet


@dataclass(frozen=True)
class PartlyLabelled(Model[Classes, ClassSums]):
    """A row's class is one more hidden variable, wherever its label is missing."""

    models: Sequence[AnyModel]

    @lazy
    def prior(self) -> Dirichlet:
        return Dirichlet.prior(1.0, len(self.models))

    def pass_for(self, state: Classes) -> ClassPass:
        mixtures = [each.components for each in state.states]
        return ClassPass(ClassLogits(mixtures, state.mixing.expected_log))

    def bound(self, state: Classes, summary: ClassSums) -> float:
        parts = zip(self.models, state.states, summary.each, strict=True)
        within = sum(model.bound(own, sums) for model, own, sums in parts)
        between = summary.counts @ state.mixing.expected_log - state.mixing.kl(self.prior)
        return float(within + between + summary.entropy)

    def update(self, state: Classes, summary: ClassSums) -> Classes:
        parts = zip(self.models, state.states, summary.each, strict=True)
        states = [model.update(own, sums) for model, own, sums in parts]
        return replace(state, states=states, mixing=self.prior.updated(summary.counts))
