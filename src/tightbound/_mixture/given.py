"""Parameters that the user supplies, checked and put in the inner layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tightbound._estimator.arguments import check_choice, check_positive_definite, checked_array
from tightbound._mixture.forms import FORMS, Form
from tightbound._mixture.likelihood import Estimate
from tightbound._typing import Floats
from tightbound.variational import _linalg


@dataclass(frozen=True)
class Given:
    """A start with this many components, of which any part may be missing."""

    size: int
    weights: Floats | None = None
    means: Floats | None = None
    covariances: Floats | None = None

    @classmethod
    def start(
        cls, forms: Sequence[Form], sizes: Sequence[int], n_columns: int, estimator: Any
    ) -> "Given | None":
        """From the estimator's `*_init` arguments, if it has any."""
        weights, means = estimator.weights_init, estimator.means_init
        precisions = estimator.precisions_init
        if weights is None and means is None and precisions is None:
            return None
        listed = [part for part in (means, weights) if np.ndim(part)]
        if len(sizes) > 1 or not (sizes or listed):
            raise ValueError("A given start needs n_components to be one number.")
        size = sizes[0] if sizes else len(listed[0])
        if weights is not None:
            weights = _checked_weights("weights_init", weights, size)
        if means is not None:
            means = checked_array("means_init", means, (size, n_columns))
        if precisions is None:
            return cls(size, weights, means)
        if len(forms) > 1:
            raise ValueError("precisions_init needs a named covariance_type.")
        stack = checked_stack("precisions_init", precisions, forms[0], size, n_columns)
        return cls(size, weights, means, _linalg.precisions(_linalg.whiten(stack)))

    @staticmethod
    def parameters(
        form: Form, size: int, n_columns: int, weights: Any, means: Any, covariances: Any
    ) -> Estimate:
        return Estimate.of(
            _checked_weights("weights", weights, size),
            checked_array("means", means, (size, n_columns)),
            checked_stack("covariances", covariances, form, size, n_columns),
        )


def checked_stack(name: str, value: Any, form: Form, size: int | None, n_columns: int) -> Floats:
    """Positive definite matrices in the form's public shape: a mixture's, or (no size) just one."""
    shape = form.item_shape(n_columns) if size is None else form.public_shape(size, n_columns)
    stack = form.to_stack(checked_array(name, value, shape), n_columns)
    check_positive_definite(name, stack)
    return stack


def form_of(name: str | None, shape: tuple[int, ...], size: int, n_columns: int) -> Form:
    """The named form, or the only one whose covariances have this shape."""
    if name is not None:
        check_choice("covariance_type", name, FORMS)
        return FORMS[name]
    fitting = [form for form in FORMS.values() if form.public_shape(size, n_columns) == shape]
    if not fitting:
        raise ValueError(
            f"covariances of shape {shape} suit no covariance_type with {size} components "
            f"and {n_columns} columns."
        )
    if len(fitting) > 1 and n_columns > 1:
        names = " or ".join(repr(form.name) for form in fitting)
        raise ValueError(f"covariances of shape {shape} could be {names}; pass covariance_type.")
    return fitting[0]


def _checked_weights(name: str, value: Any, size: int) -> Floats:
    weights = checked_array(name, value, (size,))
    if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
        raise ValueError(
            f"{name} must not be negative and must sum to 1; the smallest is "
            f"{weights.min():g} and the sum is {weights.sum():g}."
        )
    return weights / weights.sum()
