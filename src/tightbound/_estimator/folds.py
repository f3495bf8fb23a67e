"""Cross-validation of a classifier, on rows of which some may have no label."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from tightbound._estimator.arguments import generator
from tightbound._typing import Floats, Indices


class Part(NamedTuple):
    rows: Indices
    weights: Floats


def stratified_folds(
    targets: Indices, weights: Floats, n_folds: int, random_state: Any, tallied: bool
) -> Iterator[tuple[Part, Part]]:
    """Rows to fit and rows to test. Each class is dealt evenly among the folds.

    Unlike scikit-learn's folds these take a class of any size. The only row of a class is never
    tested, nor is one with no label: both are fitted in every fold. In a `tallied` table the
    things that a row counts are dealt, not the row.
    """
    present = (targets >= 0) & (weights > 0)
    units, classes = (weights if tallied else 1) * present, targets * present
    testable = np.flatnonzero(present & (np.bincount(classes, units)[classes] > 1))
    if not len(testable):
        raise ValueError("Cross-validation needs a class with two rows or more; each has 1 sample.")
    shuffled = generator(random_state).permutation(testable)
    dealt = shuffled[np.argsort(targets[shuffled], kind="stable")]
    ends = np.r_[0, units[dealt].cumsum()]
    for fold in range(int(min(n_folds, ends[-1]))):
        held = np.zeros(len(targets))
        held[dealt] = np.diff((ends + n_folds - 1 - fold) // n_folds)
        held *= 1 if tallied else weights
        train, test = np.flatnonzero((held < weights) | (held == 0)), np.flatnonzero(held)
        yield Part(train, (weights - held)[train]), Part(test, held[test])


def rows_of(table: Any, rows: Indices) -> Any:
    if hasattr(table, "iloc"):
        return table.iloc[rows]
    return [table[row] for row in rows] if isinstance(table, list | tuple) else table[rows]


def fit_with(model: Any, X: Any, y: Any, weights: Floats | None) -> Any:
    """Weights go to every step of a pipeline, and only if they say anything."""
    if weights is None or (weights == 1).all():
        return model.fit(X, y)
    steps = [f"{name}__" for name, _ in model.steps] if isinstance(model, Pipeline) else [""]
    return model.fit(X, y, **{f"{step}sample_weight": weights for step in steps})


def held_out_losses(shares: Floats, classes: Any, truth: Any) -> Floats:
    """Each row's error, 0 or 1, and its log loss."""
    is_true = np.asarray(truth)[:, None] == classes
    wrong = ~is_true[np.arange(len(shares)), shares.argmax(1)]
    return np.array([wrong, -np.log(np.maximum((shares * is_true).sum(1), 1e-15))])
