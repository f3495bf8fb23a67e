"""Parameters that a program assigns to a mixture, as programs written for scikit-learn do."""

from typing import Any

import numpy as np

from tightbound._estimator.arguments import checked_array
from tightbound._mixture.forms import Form
from tightbound._mixture.slices import inverse
from tightbound.variational import _linalg


def is_complete(mixture: Any) -> bool:
    names = vars(mixture).keys()
    return {"weights_", "means_"} <= names and not names.isdisjoint(
        ["covariances_", "precisions_cholesky_"]
    )


def is_untouched(mixture: Any, form: Form) -> bool:
    """Whether its attributes still describe the density that it computes with."""
    return (
        _same(mixture.weights_, mixture._density.weights)
        and _same(mixture.means_, mixture._assignment.means)
        and _has_its_roots(mixture, form)
        and _inverts(mixture.covariances_, mixture.precisions_, form)
    )


def covariances_of(mixture: Any, form: Form) -> Any:
    """From `precisions_cholesky_` if that was assigned, since scikit-learn predicts with it."""
    roots = getattr(mixture, "precisions_cholesky_", None)
    if roots is None or (hasattr(mixture, "_density") and _has_its_roots(mixture, form)):
        return mixture.covariances_
    size, n_columns = np.shape(mixture.means_)
    roots = checked_array("precisions_cholesky_", roots, form.public_shape(size, n_columns))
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
    """The trace of their product tells, to within its rounding."""
    if np.shape(covariances) != np.shape(precisions):
        return False
    products = np.multiply(covariances, precisions)
    size = products.size // (products.shape[-1] if form.dense else 1)
    return bool(abs(products.sum() - size) < 1e-8 * np.abs(products).sum())
