"""From what the user passed to a source of rows that are safe to compute on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from tightbound._sources import ArraySource, Block, as_source

# Sums of squares must stay finite.
_LARGEST_VALUE = 1e140
_LARGEST_FLOAT32 = 1e15


def rows_to_fit(
    estimator: Any, X: Any, sample_weight: Any, accept_sparse: bool = False
) -> ArraySource:
    """The estimator is left as it was; call `remember_columns` once the fit has succeeded."""
    values = X
    if not _is_plain(X):
        with _naming_the_column(X):
            values = check_array(
                X, accept_sparse, ensure_all_finite=False, estimator=estimator, input_name="X"
            )
    return _checked(as_source(values, sample_weight, n_jobs=estimator.n_jobs), X)


def remember_columns(estimator: Any, X: Any) -> None:
    if _is_plain(X) and not hasattr(estimator, "feature_names_in_"):
        estimator.n_features_in_ = X.shape[1]
    else:
        validate_data(estimator, X, skip_check_array=True)


def rows_to_predict(
    estimator: Any, X: Any, sample_weight: Any = None, accept_sparse: bool = False
) -> ArraySource:
    if not hasattr(estimator, "n_features_in_"):
        check_is_fitted(estimator)
    named = hasattr(estimator, "feature_names_in_")
    if _is_plain(X) and not named and X.shape[1] == estimator.n_features_in_:
        values = X
    else:
        values = validate_data(
            estimator, X, reset=False, accept_sparse=accept_sparse, ensure_all_finite=False
        )
    return _checked(as_source(values, sample_weight, n_jobs=estimator.n_jobs), X)


@contextmanager
def _naming_the_column(X: Any) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        for name in getattr(X, "columns", ()):
            column = np.asarray(X[name])
            if column.dtype.kind in "mM" or any(isinstance(cell, str) for cell in column):
                raise ValueError(
                    f"Column {name!r} of X holds text or dates; leave it out, or encode it."
                ) from error
        raise


def _is_plain(X: Any) -> bool:
    """Whether scikit-learn's checks, which outlast a small pass, would have nothing to do."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size > 0


@dataclass(frozen=True)
class _Largest:
    size: float

    def __add__(self, other: "_Largest") -> "_Largest":
        return _Largest(max(self.size, other.size))


@dataclass(frozen=True)
class _Check:
    names: Any
    cost: int = 8

    def __call__(self, block: Block) -> _Largest:
        cells = block.values.data if sparse.issparse(block.values) else block.values
        size = max(float(cells.max(initial=0)), -float(cells.min(initial=0)))
        if size <= _LARGEST_VALUE:
            return _Largest(size)
        listed = sparse.coo_array(block.values, dtype=np.float64)
        bad = np.argmax(~(np.abs(listed.data) <= _LARGEST_VALUE))
        row, column, value = listed.row[bad], listed.col[bad], listed.data[bad]
        name = column if self.names is None else repr(self.names[int(column)])
        place = f"at row {block.start + row}, column {name}"
        if np.isnan(value):
            raise ValueError(f"X contains NaN {place}. Drop or fill the missing values first.")
        if np.isinf(value):
            raise ValueError(f"X contains infinity {place}.")
        raise ValueError(
            f"X contains {value:g} {place}; values up to {_LARGEST_VALUE:g} can be used."
        )


def _checked(source: ArraySource, X: Any) -> ArraySource:
    largest = source.reduce(_Check(getattr(X, "columns", None)))
    return (
        replace(source, dtype=np.dtype(np.float64)) if largest.size > _LARGEST_FLOAT32 else source
    )
