"""From labels of any type to class numbers and weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from tightbound._typing import Floats, Indices, Mask

_MOST_CLASSES = 1000


class Labels(NamedTuple):
    values: Any
    """As they were given."""
    classes: Any
    """Sorted, and only those that have weight."""
    targets: Indices
    """Each row's index among the classes, or −1 if it has no label."""


def encode_labels(
    y: Any, weights: Floats, unlabelled: Any = None, *, partly: bool = False, classes: Any = None
) -> Labels:
    """Only if the rows may be `partly` labelled can a label be missing, or be `unlabelled`.

    `classes` may be known already, as they are to a later batch.
    """
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and any(isinstance(label, str) for label in y):
        y = np.array(y, dtype=object)  # or NumPy would spell a missing label "nan"
    labels = np.asarray(y)
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    if len(labels) != len(weights):
        raise ValueError(f"X has {len(weights)} rows, but y has {len(labels)} labels.")
    known = known_labels(labels, unlabelled, partly)
    present = labels if known.all() and weights.all() else labels[known & (weights > 0)]
    if not len(present):
        raise ValueError("Every row with weight is unlabelled, so there are no classes.")
    found = _distinct(present)
    if classes is not None and len(new := np.setdiff1d(found.astype(object), classes)):
        raise ValueError(f"y has the class {new[0]!r}; name every class in the first `classes`.")
    classes = found if classes is None else np.unique(classes)
    if classes.dtype == object and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())
    check_classification_targets(classes.repeat(3))
    if len(classes) == 1:
        raise ValueError(f"y has only one class ({classes[0]}); at least two are needed.")
    if len(classes) > _MOST_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes; the limit is {_MOST_CLASSES:,}.")
    return Labels(labels, classes, indices_among(classes, labels, known))


def indices_among(classes: Any, labels: Any, known: Mask) -> Indices:
    if len(classes) == 2 and known.all():
        return (labels == classes[1]).view(np.int8)
    targets = np.full(len(labels), -1)
    targets[known] = classes[:-1].searchsorted(labels[known])
    return targets


def class_factors(class_weight: Any, classes: Any, totals: Callable[[], Floats]) -> Floats:
    """What to multiply the weights of each class by. `totals` gives the classes' weights."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        sizes = totals()
        return sizes.mean() / np.where(sizes > 0, sizes, 1.0)
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    known = classes.tolist()
    unknown = [label for label in class_weight if label not in known]
    if unknown and not all(label in class_weight for label in known):
        raise ValueError(f"class_weight names {unknown[0]!r}, which is not a class of y.")
    factors = np.array([class_weight.get(label, 1.0) for label in known], dtype=np.float64)
    if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.any()):
        raise ValueError("class_weight must hold finite numbers, none negative and not all 0.")
    return factors


def known_labels(labels: Any, unlabelled: Any, allowed: bool, start: int = 0) -> Mask:
    """The rows that have a label. Others are refused, unless they are `allowed`."""
    missing = refused = np.zeros(len(labels), dtype=bool)
    if labels.dtype.kind == "O" and any(map(is_missing, _hashed(labels))):
        missing = np.array([type(label) is not str and is_missing(label) for label in labels])
    elif labels.dtype.kind in "fmM":
        missing, refused = np.isnan(labels), np.isinf(labels)
    if (refused := refused if allowed else refused | missing).any():
        row = refused.argmax()
        raise ValueError(
            "y contains a missing label (NaN, infinity or None) "
            f"at row {start + row}: {labels[row]}."
        )
    known = ~missing
    if unlabelled is not None and not is_missing(unlabelled):
        known[known] = labels[known] != unlabelled
    return known


def is_missing(label: Any) -> bool:
    differs = label is None or label != label
    return not isinstance(differs, bool | np.bool_) or bool(differs)  # pandas' NA answers with NA


def _hashed(labels: Any) -> set[Any]:
    try:
        return set(labels.tolist())
    except TypeError as error:
        raise ValueError(f"y must hold one label for each row, not an {error}.") from None


def _distinct(labels: Any) -> Any:
    """Two classes are told without a sort."""
    labels = np.fromiter(_hashed(labels), object) if labels.dtype.kind == "O" else labels
    others = labels[labels != labels[0]]
    try:
        two = len(others) and (others == others[0]).all()
        return np.unique(np.concatenate([labels[:1], others[:1]]) if two else labels)
    except TypeError:
        raise ValueError(
            "y mixes labels that cannot be compared, such as text and numbers."
        ) from None
