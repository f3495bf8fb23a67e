"""Parameters that come from a program, not a fit: passed in, or assigned to the attributes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator import arguments
from tightbound._mixture.density import Density
from tightbound._mixture.fitted import FittedMixture
from tightbound._mixture.forms import FORMS, Form
from tightbound._mixture.given import Given, form_of
from tightbound._mixture.slices import inverse
from tightbound.variational import _linalg


class AssignableMixture(FittedMixture):
    n_components: Any
    covariance_type: str

    @classmethod
    def from_parameters(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str | None = None,
    ) -> Self:
        """The Gaussian mixture with exactly these parameters, ready to use.

        `covariance_type` is needed only where the shape of `covariances` does not tell it.
        """
        mixture = cls()
        mixture._take(weights, means, covariances, covariance_type)
        mixture.n_components, mixture.covariance_type = (
            len(mixture.means_),
            mixture.covariance_type_,
        )
        return mixture

    def _take(self, weights: Any, means: Any, covariances: Any, form_name: str | None) -> None:
        if np.ndim(means) != 2:
            raise ValueError(f"means must be components by columns; got shape {np.shape(means)}.")
        size, n_columns = np.shape(means)
        form = form_of(form_name, np.shape(covariances), size, n_columns)
        point = Given.parameters(form, size, n_columns, weights, means, covariances)
        n_rows = self._density.n_rows if hasattr(self, "_density") else np.inf
        density = Density(point.components, point.weights, n_rows)
        self._publish(form, point, density, form.n_parameters(size, n_columns))
        self.n_features_in_, self.n_components_ = n_columns, int(np.count_nonzero(point.weights))
        for stale in ("_posterior", "_memory"):
            self.__dict__.pop(stale, None)

    def __sklearn_is_fitted__(self) -> bool:
        names = vars(self).keys()
        has_spread = not names.isdisjoint(["covariances_", "precisions_cholesky_"])
        return has_spread and {"weights_", "means_"} <= names

    def _follow_attributes(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        name = getattr(self, "covariance_type_", self.covariance_type)
        arguments.check_choice("covariance_type", name, FORMS)
        if not (hasattr(self, "_density") and _is_untouched(self, FORMS[name])):
            shares = np.divide(self.weights_, np.sum(self.weights_))  # some may have been dropped
            self._take(shares, self.means_, _covariances_of(self, FORMS[name]), name)

    def _n_parameters(self) -> int:
        """Programs written for scikit-learn call this."""
        self._follow_attributes()
        return self._n_free_parameters


def _is_untouched(mixture: Any, form: Form) -> bool:
    """Whether its attributes still describe the density that it computes with."""
    return (
        _same(mixture.weights_, mixture._density.weights)
        and _same(mixture.means_, mixture._assignment.means)
        and _has_its_roots(mixture, form)
        and _inverts(mixture.covariances_, mixture.precisions_, form)
    )


def _covariances_of(mixture: Any, form: Form) -> Any:
    """From `precisions_cholesky_` if that was assigned, since scikit-learn predicts with it."""
    roots = getattr(mixture, "precisions_cholesky_", None)
    if roots is None or (hasattr(mixture, "_density") and _has_its_roots(mixture, form)):
        return mixture.covariances_
    size, n_columns = np.shape(mixture.means_)
    roots = arguments.checked_array(
        "precisions_cholesky_", roots, form.public_shape(size, n_columns)
    )
    stack = form.to_stack(roots, n_columns)
    return form.to_public(inverse(_linalg.precisions(stack.mT if form.dense else stack)))


def _has_its_roots(mixture: Any, form: Form) -> bool:
    whiteners = mixture._assignment.whiteners
    roots = form.to_public(whiteners.mT if form.dense else whiteners)
    given = mixture.precisions_cholesky_
    if _same(given, roots):
        return True
    # Those of a marginal were worked out in two ways.
    sizes = np.abs(roots).max(-1, keepdims=True) if form.dense else roots
    return bool(np.shape(given) == roots.shape and (np.abs(given - roots) < 1e-6 * sizes).all())


def _same(given: Any, own: Any) -> bool:
    return bool(np.shape(given) == own.shape and np.asarray(given).tobytes() == own.tobytes())


def _inverts(covariances: Any, precisions: Any, form: Form) -> bool:
    """One vector through both tells, to within its rounding."""
    if np.shape(covariances) != np.shape(precisions):
        return False
    if not form.dense:
        return bool(np.abs(np.multiply(covariances, precisions) - 1).max() < 1e-9)
    sds = np.sqrt(np.abs(np.diagonal(covariances, 0, -1, -2)))[..., None]
    error = np.abs(covariances @ (precisions @ sds) - sds)
    return bool((error < 1e-9 * sds * (sds.mT @ np.abs(precisions) @ sds)).all())
