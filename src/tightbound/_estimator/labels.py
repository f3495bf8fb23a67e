"""From labels of any type to class numbers and weights."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from tightbound._typing import Floats, Indices


def encode_labels(y: Any, weights: Floats) -> tuple[Any, Indices]:
    """The sorted classes that have weight, and each row's index among them."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and any(isinstance(label, str) for label in y):
        y = np.array(y, dtype=object)  # or NumPy would spell a missing label "nan"
    labels = np.asarray(y)
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    if len(labels) != len(weights):
        raise ValueError(f"X has {len(weights)} rows, but y has {len(labels)} labels.")
    _check_none_missing(labels)
    present = labels if weights.all() else labels[weights > 0]
    classes = _distinct(present)
    check_classification_targets(classes.repeat(3))
    if len(classes) == 1:
        raise ValueError(f"y has only one class ({classes[0]}); at least two are needed.")
    if len(classes) == 2:
        return classes, (labels == classes[1]).view(np.uint8)
    return classes, classes[:-1].searchsorted(labels)


def weigh_classes(class_weight: Any, classes: Any, targets: Indices, weights: Floats) -> Floats:
    """The rows' weights, each times that of its class."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(targets, weights)
        return weights * (totals.mean() / totals)[targets]
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    known = classes.tolist()
    unknown = [label for label in class_weight if label not in known]
    if unknown and not all(label in class_weight for label in known):
        raise ValueError(f"class_weight names {unknown[0]!r}, which is not a class of y.")
    factors = np.array([class_weight.get(label, 1.0) for label in known], dtype=np.float64)
    if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.any()):
        raise ValueError("class_weight must hold finite numbers, none negative and not all 0.")
    return weights * factors[targets]


def _check_none_missing(labels: Any) -> None:
    if labels.dtype.kind == "O":
        missing = np.array([_is_missing(label) for label in labels])
    elif labels.dtype.kind in "fmM":
        missing = ~np.isfinite(labels)
    else:
        return
    if missing.any():
        row = missing.argmax()
        raise ValueError(
            f"y contains a missing label (NaN, infinity or None) at row {row}: {labels[row]}."
        )


def _is_missing(label: Any) -> bool:
    # pandas' NA answers a comparison with itself.
    return label is None or (differs := label != label) is label or bool(differs)


def _distinct(labels: Any) -> Any:
    """Two classes are told without a sort."""
    others = labels[labels != labels[0]]
    try:
        two = len(others) and (others == others[0]).all()
        return np.unique(np.concatenate([labels[:1], others[:1]]) if two else labels)
    except TypeError:
        raise ValueError(
            "y mixes labels that cannot be compared, such as text and numbers."
        ) from None
