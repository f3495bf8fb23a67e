"""What EM and variational Bayes share: a state is a function of a tally."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from tightbound._mixture.components import Components
from tightbound._mixture.forms import Form
from tightbound._mixture.passes import MixturePass
from tightbound._mixture.tally import MixtureSums, Tally
from tightbound._typing import Floats
from tightbound.variational import Model, Step


@dataclass(frozen=True)
class State:
    components: Components
    """Those of the E step."""
    covariances: Floats
    """A stack, as the form pools it."""
    whiteners: Floats

    def __len__(self) -> int:
        return len(self.components.means)


UNLIMITED = 1 << 30  # components

StateT = TypeVar("StateT", bound=State)


@dataclass(frozen=True)
class MixtureModel(Model[StateT, MixtureSums], Generic[StateT]):
    form: Form

    @abstractmethod
    def state_for(self, tally: Tally, near: StateT | None = None) -> StateT:
        """The M step. Whatever is learned besides the components starts from `near`."""

    @abstractmethod
    def weights(self, state: StateT) -> Floats:
        """The mixing weights."""

    @abstractmethod
    def density(self, state: StateT) -> Components:
        """The density of a new row."""

    @abstractmethod
    def score(self, step: Step[StateT, MixtureSums]) -> float:
        """The bound, corrected so that numbers of components and forms can be compared."""

    @abstractmethod
    def worth(self, tally: Tally, step: Step[StateT, MixtureSums]) -> Floats:
        """Roughly each component's part of the score, if its rows were certainly its own.

        It ranks moves before they are tried. Terms proportional to the counts are left out.
        """

    @property
    def entropy_penalty(self) -> float:
        """The share of the assignments' entropy that the score gives up."""
        return 0.0

    def n_parameters(self, state: StateT) -> int:
        return self.form.n_parameters(*state.components.means.shape)

    def pass_for(self, state: StateT) -> MixturePass:
        return MixturePass(state.components)

    def update(self, state: StateT, summary: MixtureSums) -> StateT:
        return self.state_for(summary.tally, state)

    def leap(
        self, earlier: Step[StateT, MixtureSums], latest: Step[StateT, MixtureSums], momentum: float
    ) -> StateT | None:
        tally = latest.summary.tally.beyond(earlier.summary.tally, momentum)
        try:
            return self.state_for(tally, latest.state)
        except np.linalg.LinAlgError:
            return None


AnyModel: TypeAlias = MixtureModel[Any]
