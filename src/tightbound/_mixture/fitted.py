"""What a fitted mixture can do, however it was fitted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import log
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator.arguments import check_whole, checked_array, generator
from tightbound._estimator.base import Estimator
from tightbound._estimator.frames import column_indices, shaped_like
from tightbound._estimator.rows import rows_to_predict
from tightbound._mixture import slices
from tightbound._mixture.components import Components
from tightbound._mixture.density import Density
from tightbound._mixture.forms import FORMS, Form
from tightbound._mixture.model import State
from tightbound._mixture.passes import (
    Certainty,
    Expected,
    Labels,
    LogDensities,
    LogLikelihood,
    Probabilities,
)
from tightbound._mixture.spaces import placed
from tightbound._mixture.tails import TailProbabilities
from tightbound._sources import Block, Source
from tightbound._sources.sampling import TopRows
from tightbound._sources.threads import thread_count
from tightbound._typing import Floats, Indices, Rows
from tightbound.variational import _linalg


class FittedMixture(DensityMixin, Estimator):  # type: ignore[misc]
    random_state: Any

    _assignment: Components
    _density: Density
    _tails: TailProbabilities
    _n_free_parameters: int

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_density")

    def predict(self, X: Rows) -> Indices:
        """Each row's most probable component."""
        return self._rows(X).map(Labels(self._assignment))

    def predict_proba(self, X: Rows) -> Floats:
        """Each row's probability of each component."""
        return self._rows(X).map(Probabilities(self._assignment))

    def certainty(self, X: Rows) -> Floats:
        """Each row's probability of its most probable component."""
        return self._rows(X).map(Certainty(self._assignment))

    def score_samples(self, X: Rows) -> Floats:
        """Each row's log density."""
        return self._rows(X).map(LogDensities(self._density.components))

    def score(self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log density."""
        log_likelihood, weight = self._totals(X, sample_weight)
        return log_likelihood / weight

    def bic(self, X: Rows, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion; lower is better."""
        log_likelihood, weight = self._totals(X, sample_weight)
        return self._n_free_parameters * log(weight) - 2 * log_likelihood

    def aic(self, X: Rows, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion; lower is better."""
        log_likelihood, _ = self._totals(X, sample_weight)
        return 2 * self._n_free_parameters - 2 * log_likelihood

    def tail_probability(self, X: Rows) -> Floats:
        """For each row, the chance that a new row has a density as low or lower.

        A row with gaps is judged on the columns that it has.
        """
        return self._rows(X).map(self._tails)

    def most_unusual(self, X: Rows, n: int = 10) -> tuple[Indices, Floats, Floats]:
        """The n rows of lowest `tail_probability`: their positions, values and chances."""
        check_whole("n", n, 1)
        rows = self._opened(X)
        tails, forward = self._tails, self._forward

        def worst(block: Block) -> TopRows:
            return TopRows.of(block, -tails(block._replace(values=forward(block.values))), n)

        found = rows.reduce(worst)
        order = np.argsort(-found.keys, kind="stable")
        return found.positions[order], found.values[order], -found.keys[order]

    def impute(self, X: Rows) -> Any:
        """A copy of X with each NaN replaced by its mean given the rest of its row."""
        return shaped_like(X, self._imputed(self._opened(X)))

    def marginal(self, columns: Sequence[int | str]) -> Self:
        """The mixture of these columns alone, given by position or by name."""
        self._follow_attributes()
        kept = column_indices(self, columns)
        return self._part(kept, np.full(self.n_features_in_, np.nan))

    def condition(self, values: Mapping[Any, float]) -> Self:
        """The mixture of the other columns, given that these columns have these values."""
        self._follow_attributes()
        if not isinstance(values, Mapping):
            raise ValueError(f"condition takes a dict of columns and their values; got {values!r}.")
        given = column_indices(self, list(values))
        numbers = checked_array("The condition", [list(values.values())], (1, len(given)))
        if not len(kept := np.setdiff1d(np.arange(self.n_features_in_), given)):
            raise ValueError("The condition names every column, so none is left.")
        return self._part(kept, placed(numbers, given, self.n_features_in_)[0])

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Floats, Indices]:
        """Independent rows from the density of `score_samples`, and the component of each.

        Without `random_state`, the estimator's own is used.
        """
        self._follow_attributes()
        check_whole("n_samples", n_samples, 1)
        rng = generator(self.random_state if random_state is None else random_state)
        return self._density.sample(n_samples, rng, thread_count(self.n_jobs))

    def _follow_attributes(self) -> None:
        """Before each use. A subclass may take up parameters that were assigned since the fit."""
        check_is_fitted(self)

    def _opened(self, X: Rows, sample_weight: ArrayLike | None = None) -> Source:
        self._follow_attributes()
        return rows_to_predict(self, X, sample_weight)

    def _rows(self, X: Rows) -> Source:
        return self._opened(X)

    @property
    def _forward(self) -> Callable[[Floats], Floats]:
        return np.asarray

    def _imputed(self, rows: Source) -> Floats:
        return rows.map(Expected(self._density.components))

    def _part(self, kept: Indices, row: Floats) -> Self:
        """A mixture of the kept columns, given the row's values outside them."""
        part = type(self)(random_state=self.random_state, n_jobs=self.n_jobs, device=self.device)
        self._slice_into(part, kept, row)
        part.n_features_in_, part.n_components_ = len(kept), self.n_components_
        if hasattr(self, "feature_names_in_"):
            part.feature_names_in_ = self.feature_names_in_[kept]
        return part

    def _slice_into(self, part: Self, kept: Indices, row: Floats) -> None:
        form, density = FORMS[self.covariance_type_], self._density
        covariances, weights = form.to_stack(self.covariances_, len(row)), density.weights
        both = self._assignment, density.components
        if np.isnan(row).all():
            assignment, components = (slices.marginal(each, kept) for each in both)
            covariances = slices.block_of(covariances, kept)
        else:
            given = Block(row[None], np.ones(1), gaps=True)
            weights = Probabilities(density.components)(given)[0]
            assignment, components = (slices.conditional(each, kept, row) for each in both)
            offsets = components.offsets - LogDensities(density.components)(given)
            components = replace(components, offsets=offsets)
            covariances = slices.inverse(slices.block_of(slices.inverse(covariances), kept))
        state = State(assignment, covariances, _linalg.whiten(covariances))
        n_parameters = form.n_parameters(len(weights), len(kept))
        part._publish(form, state, Density(components, weights, density.n_rows), n_parameters)

    def _totals(self, X: Rows, sample_weight: ArrayLike | None) -> tuple[float, float]:
        rows = self._opened(X, sample_weight)
        return self._log_likelihood(rows), rows.census.weight

    def _log_likelihood(self, rows: Source) -> float:
        return rows.reduce(LogLikelihood(self._density.components))

    def _publish(self, form: Form, state: State, density: Density, n_parameters: int) -> None:
        """Set the attributes that describe the components, shaped as scikit-learn shapes them."""
        shown = form.reported
        roots = state.whiteners.mT if form.dense else state.whiteners
        self.covariance_type_ = shown.name
        self.weights_ = density.weights.copy()
        self.means_ = state.components.means.copy()
        self.covariances_ = np.array(shown.to_public(state.covariances))
        self.precisions_ = np.array(shown.to_public(_linalg.precisions(state.whiteners)))
        self.precisions_cholesky_ = np.array(shown.to_public(roots), order="C")
        self._assignment = replace(state.components, prior=density.weights)
        self._density, self._tails = density, TailProbabilities(density.bulk())
        self._n_free_parameters = n_parameters
