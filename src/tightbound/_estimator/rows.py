"""From what the user passed to a source of rows that are safe to compute on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from tightbound._estimator.frames import numbers_in
from tightbound._estimator.values import LARGEST_VALUE, Check, names_in
from tightbound._sources import Source, in_memory
from tightbound._sources.batches import names_of
from tightbound._sources.opening import is_elsewhere, moved_to, open_elsewhere


def rows_to_fit(
    estimator: Any, X: Any, sample_weight: Any, y: Any = None, again: bool = False
) -> Source:
    """`again` is for a later batch, which must have the first one's columns.

    The estimator is left as it was; call `remember_columns` once the fit has succeeded.
    """
    source = open_rows(estimator, X, sample_weight, y, known=again)
    return check_for(estimator, source, X).of_all(source)


def rows_to_predict(
    estimator: Any, X: Any, sample_weight: Any = None, limit: float = LARGEST_VALUE
) -> Source:
    source = open_rows(estimator, X, sample_weight, known=True, fitting=False)
    return check_for(estimator, source, X, limit).as_read(source)


def check_for(estimator: Any, source: Source, X: Any, limit: float = LARGEST_VALUE) -> Check:
    return Check(names_in(source, X), estimator.takes_gaps, limit)


def open_rows(
    estimator: Any,
    X: Any,
    sample_weight: Any,
    y: Any = None,
    known: bool = False,
    fitting: bool = True,
) -> Source:
    """Rows whose values have not been looked at. If `known`, in the estimator's own columns."""
    if known and not hasattr(estimator, "n_features_in_"):
        check_is_fitted(estimator)
    names = getattr(estimator, "feature_names_in_", None) if known else None
    if is_elsewhere(X):
        wanted = None if names is None else list(names)
        source = open_elsewhere(X, y, sample_weight, estimator.n_jobs, wanted, fitting)
        if known and source.n_columns != estimator.n_features_in_:
            raise ValueError(
                f"X has {source.n_columns} features, but {type(estimator).__name__} is expecting "
                f"{estimator.n_features_in_} features as input."
            )
        return moved_to(estimator.device, source)
    if known and not _has_its_columns(estimator, X):
        with _naming_the_column(X):
            values = validate_data(estimator, X, reset=False, **_leniency(estimator))
    else:
        values = as_numbers(estimator, X)
    return moved_to(estimator.device, in_memory(values, sample_weight, estimator.n_jobs))


def as_numbers(estimator: Any, X: Any) -> Any:
    """Plain numbers skip scikit-learn's checks, which outlast a small pass."""
    values = X if type(X) is np.ndarray else numbers_in(X)
    if values is not None and values.ndim == 2 and values.dtype.kind in "biuf" and values.size:
        return values
    with _naming_the_column(X):
        return check_array(X, estimator=estimator, input_name="X", **_leniency(estimator))


def remember_columns(estimator: Any, X: Any, source: Source) -> None:
    if is_elsewhere(X) or type(X) is np.ndarray:
        set_columns(estimator, source.n_columns, source.columns)
    elif (names := names_of(X)) and len(set(names)) == len(names):
        set_columns(estimator, source.n_columns, names)
    else:
        validate_data(estimator, X, skip_check_array=True)


def set_columns(estimator: Any, size: int, names: Any) -> None:
    estimator.n_features_in_ = size
    if names is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = np.array(names, dtype=object)


@contextmanager
def _naming_the_column(X: Any) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        for name in getattr(X, "columns", ()) if "feature names" not in str(error) else ():
            column = np.asarray(X[name])
            if column.dtype.kind in "mMU" or any(isinstance(cell, str) for cell in column):
                raise ValueError(
                    f"Column {name!r} of X holds text or dates; leave it out, or put a "
                    "TableEncoder first."
                ) from error
        raise


def _leniency(estimator: Any) -> dict[str, bool]:
    return {"accept_sparse": estimator.takes_sparse, "ensure_all_finite": False}


def _has_its_columns(estimator: Any, X: Any) -> bool:
    names = getattr(estimator, "feature_names_in_", None)
    if names is None:
        return type(X) is np.ndarray and X.shape[1:] == (estimator.n_features_in_,)
    return bool(names_of(X) == names.tolist())
