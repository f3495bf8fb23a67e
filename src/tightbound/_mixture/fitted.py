"""What a fitted mixture can do, however it was fitted."""

from math import log
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator.arguments import check_whole, generator
from tightbound._estimator.rows import rows_to_predict
from tightbound._mixture.components import Components
from tightbound._mixture.density import Density
from tightbound._mixture.forms import Form
from tightbound._mixture.model import State
from tightbound._mixture.passes import Labels, LogDensities, LogLikelihood, Probabilities
from tightbound._sources import Source
from tightbound._typing import Floats, Indices
from tightbound.variational import _linalg


class FittedMixture(DensityMixin, BaseEstimator):  # type: ignore[misc]
    random_state: Any
    n_jobs: int | None

    _assignment: Components
    _density: Density
    _n_free_parameters: int

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_density")

    def predict(self, X: ArrayLike) -> Indices:
        """Each row's most probable component."""
        return self._rows(X).map(Labels(self._assignment))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's probability of each component."""
        return self._rows(X).map(Probabilities(self._assignment))

    def score_samples(self, X: ArrayLike) -> Floats:
        """Each row's log density."""
        return self._rows(X).map(LogDensities(self._density.components))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log density."""
        log_likelihood, weight = self._totals(X, sample_weight)
        return log_likelihood / weight

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion; lower is better."""
        log_likelihood, weight = self._totals(X, sample_weight)
        return self._n_free_parameters * log(weight) - 2 * log_likelihood

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion; lower is better."""
        log_likelihood, _ = self._totals(X, sample_weight)
        return 2 * self._n_free_parameters - 2 * log_likelihood

    def tail_probability(self, X: ArrayLike) -> Floats:
        """For each row, the chance that a new row has a density as low or lower."""
        rows = self._rows(X)
        return self._density.tail_probability(rows)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Floats, Indices]:
        """Independent rows from the density of `score_samples`, and the component of each.

        Without `random_state`, the estimator's own is used.
        """
        check_is_fitted(self)
        check_whole("n_samples", n_samples, 1)
        rng = generator(self.random_state if random_state is None else random_state)
        return self._density.sample(n_samples, rng)

    def _rows(self, X: ArrayLike) -> Source:
        return rows_to_predict(self, X)

    def _totals(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[float, float]:
        rows = rows_to_predict(self, X, sample_weight)
        return self._log_likelihood(rows), float(rows.weights.sum())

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
        self._assignment, self._density = state.components, density
        self._n_free_parameters = n_parameters
