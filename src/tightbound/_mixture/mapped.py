"""The density behind a clustering or a class, which was fitted in a space of its own."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from tightbound._estimator.arguments import generator
from tightbound._estimator.rows import rows_to_predict, set_columns
from tightbound._mixture.density import Density
from tightbound._mixture.fit import Fit
from tightbound._mixture.fitted import FittedMixture
from tightbound._mixture.model import State
from tightbound._mixture.passes import Expected, LogDensities
from tightbound._mixture.spaces import Part, Reduction, Space, placed
from tightbound._sources import Block, Source
from tightbound._typing import Floats, Indices, Rows


class MappedMixture(FittedMixture):
    """A density inside a `MixtureClustering` or `MixtureClassifier`. It cannot be refitted.

    Its methods and `means_` are in the data's units. `covariances_` and `precisions_` are the
    components' scale matrices on the columns of `transform(X)`, which is X itself unless columns
    were left out, straightened or reduced. `tail_dof_` is the components' degrees of freedom.
    """

    space: Space
    tail_dof_: float
    lower_bound_: float
    selection_: Any

    def __init__(
        self, random_state: Any = None, n_jobs: int | None = None, device: Any = None
    ) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Rows, y: object = None) -> None:
        raise TypeError("This mixture is fitted by the estimator that holds it.")

    @classmethod
    def of(
        cls, space: Space, fit: Fit, owner: Any, weight: float, order: Indices | slice = slice(None)
    ) -> Self:
        """The density of a fit, with its components in this order."""
        mixture, model, state = (
            cls(owner.random_state, owner.n_jobs, owner.device),
            fit.model,
            fit.state,
        )
        items = slice(None) if model.form.tied else order
        ordered = State(state.components[order], state.covariances[items], state.whiteners[items])
        density = Density(model.density(state)[order], model.weights(state)[order], weight)
        mixture._publish(model.form, ordered, density, model.n_parameters(state))
        mixture.space, mixture.means_ = space, space.backward(mixture.means_)
        mixture.n_components_ = fit.size
        mixture.tail_dof_ = float(getattr(state, "tail_dof", np.inf))
        set_columns(mixture, owner.n_features_in_, getattr(owner, "feature_names_in_", None))
        return mixture

    def transform(self, X: Rows) -> Floats:
        """The rows as the mixture sees them."""
        return self._rows(X).map(lambda block: np.array(block.values))

    def score_samples(self, X: Rows) -> Floats:
        rows = rows_to_predict(self, X)
        space, inner = self.space, LogDensities(self._density.components)

        def heights(block: Block) -> Floats:
            mapped = block._replace(values=space.forward(block.values))
            return inner(mapped) + space.log_jacobian(block.values)

        return rows.map(heights if space.maps else inner)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Floats, Indices]:
        rng = generator(self.random_state if random_state is None else random_state)
        mapped, labels = super().sample(n_samples, rng)
        return self.space.backward(mapped, rng), labels

    def _rows(self, X: Rows) -> Source:
        return self.space.view(super()._rows(X))

    @property
    def _forward(self) -> Callable[[Floats], Floats]:
        return self.space.forward

    def _imputed(self, rows: Source) -> Floats:
        """A straightened column's mean is taken on its straightened scale."""
        space, inner = self.space, Expected(self._density.components)

        def fill(block: Block) -> Floats:
            mapped = inner(block._replace(values=space.forward(block.values)))
            return np.where(np.isnan(block.values), space.backward(mapped), block.values)

        return rows.map(fill)

    def _slice_into(self, part: Self, kept: Indices, row: Floats) -> None:
        if any(isinstance(map, Reduction) for map in self.space.maps):
            raise ValueError(
                "This table was reduced to its principal axes, which mix its columns. "
                "For a marginal or a condition, fit a BayesianGaussianMixture."
            )
        given = self.space.forward(row[None])[0]
        reached = self.space.forward(placed(np.zeros((1, len(kept))), kept, len(row)))[0]
        if not len(mapped := np.flatnonzero(np.isnan(given) & ~np.isnan(reached))):
            raise ValueError("The columns that are left are constant, or copies of those given.")
        super()._slice_into(part, mapped, given)
        part.space = Space(len(mapped), (Part(self.space, len(row), kept, mapped),))
        part.means_ = part.space.backward(part.means_)

    def _log_likelihood(self, rows: Source) -> float:
        return super()._log_likelihood(self.space.view(rows)) + self.space.total_log_jacobian(rows)
