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
from tightbound._sources.array import repays_compiling

# Sums of squares must stay finite.
LARGEST_VALUE = 1e140
_LARGEST_FLOAT32 = 1e15


def rows_to_fit(estimator: Any, X: Any, sample_weight: Any) -> ArraySource:
    """The estimator is left as it was; call `remember_columns` once the fit has succeeded."""
    return checked(estimator, open_rows(estimator, X, sample_weight), X)


def rows_to_predict(estimator: Any, X: Any, sample_weight: Any = None) -> ArraySource:
    return checked(estimator, open_known_rows(estimator, X, sample_weight), X)


def open_rows(estimator: Any, X: Any, sample_weight: Any) -> ArraySource:
    """Numbers of the right shape, whose values have not been looked at."""
    values = X
    if not _is_plain(X):
        with _naming_the_column(X):
            values = check_array(X, estimator=estimator, input_name="X", **_leniency(estimator))
    return as_source(values, sample_weight, n_jobs=estimator.n_jobs)


def open_known_rows(
    estimator: Any, X: Any, sample_weight: Any = None, named: bool = True
) -> ArraySource:
    """The same, with the columns that the estimator was fitted to, and their names if `named`."""
    if not hasattr(estimator, "n_features_in_"):
        check_is_fitted(estimator)
    named = named and hasattr(estimator, "feature_names_in_")
    values = X
    if named or not _is_plain(X) or X.shape[1] != estimator.n_features_in_:
        with _naming_the_column(X):
            values = validate_data(estimator, X, reset=False, **_leniency(estimator))
    return as_source(values, sample_weight, n_jobs=estimator.n_jobs)


def remember_columns(estimator: Any, X: Any) -> None:
    if _is_plain(X) and not hasattr(estimator, "feature_names_in_"):
        estimator.n_features_in_ = X.shape[1]
    else:
        validate_data(estimator, X, skip_check_array=True)


def column_name(X: Any, column: int) -> str:
    names = getattr(X, "columns", None)
    return str(column) if names is None else repr(names[int(column)])


def checked(
    estimator: Any, source: ArraySource, X: Any, limit: float = LARGEST_VALUE
) -> ArraySource:
    """The source, knowing whether it has gaps. Values that cannot be used are refused."""
    found = source.reduce(_Check(getattr(X, "columns", None), estimator.takes_gaps, limit))
    if found.largest > _LARGEST_FLOAT32:
        source = replace(source, dtype=np.dtype(np.float64))
    if found.n_gaps:
        compiled = repays_compiling((source.n_rows, source.n_columns), found.n_gaps)
        source = replace(source, gaps=True, compiled=compiled)
    return source


def without_blank_rows(source: ArraySource, X: Any, empty_columns: bool = False) -> ArraySource:
    """A row with no value is not there. A column with none is refused, unless allowed."""
    if not source.gaps:
        return source
    if not empty_columns and not (seen := source.reduce(_values_seen)).all():
        raise ValueError(f"Column {column_name(X, seen.argmin())} of X is empty; leave it out.")
    if not source.reduce(_count_blank):
        return source
    return replace(source, weights=source.weights * ~source.map(_blank))


def _values_seen(block: Block) -> Any:
    """For each column, whether it has a value. The first rows nearly always tell."""
    for rows in (slice(64), slice(None)):
        seen = (~np.isnan(block.values[rows]))[block.weights[rows] > 0].any(0)
        if seen.all():
            break
    return seen


def _blank(block: Block) -> Any:
    blank = np.isnan(block.values[:, 0])
    blank[blank] = np.isnan(block.values[blank]).all(1)
    return blank


def _count_blank(block: Block) -> int:
    return int(np.count_nonzero(_blank(block)))


def _leniency(estimator: Any) -> dict[str, Any]:
    return {"accept_sparse": estimator.takes_sparse, "ensure_all_finite": False}


@contextmanager
def _naming_the_column(X: Any) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        for name in getattr(X, "columns", ()) if "feature names" not in str(error) else ():
            column = np.asarray(X[name])
            if column.dtype.kind in "mM" or any(isinstance(cell, str) for cell in column):
                raise ValueError(
                    f"Column {name!r} of X holds text or dates; leave it out, or put a "
                    "TableEncoder first."
                ) from error
        raise


def _is_plain(X: Any) -> bool:
    """Whether scikit-learn's checks, which outlast a small pass, would have nothing to do."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size > 0


@dataclass(frozen=True)
class _Found:
    largest: float
    n_gaps: int = 0

    def __add__(self, other: "_Found") -> "_Found":
        return _Found(max(self.largest, other.largest), self.n_gaps + other.n_gaps)


@dataclass(frozen=True)
class _Check:
    columns: Any
    takes_gaps: bool
    limit: float
    cost: int = 8

    def __call__(self, block: Block) -> _Found:
        is_sparse = sparse.issparse(block.values)
        cells = block.values.data if is_sparse else block.values
        size = max(float(cells.max(initial=0)), -float(cells.min(initial=0)))
        if size <= self.limit:
            return _Found(size)
        gaps_allowed = self.takes_gaps and not is_sparse
        size = float(np.fmax.reduce(np.abs(cells), axis=None, initial=0))
        if gaps_allowed and size <= self.limit:
            return _Found(size, int(np.count_nonzero(np.isnan(cells))))
        listed = sparse.coo_array(block.values, dtype=np.float64)
        sizes = np.abs(listed.data)
        bad = np.argmax(sizes > self.limit if gaps_allowed else ~(sizes <= self.limit))
        value = listed.data[bad]
        place = (
            f"at row {block.start + listed.row[bad]}, column {column_name(self, listed.col[bad])}"
        )
        if np.isnan(value):
            remedy = "Make it dense" if self.takes_gaps else "Put a TableEncoder first"
            raise ValueError(f"X contains NaN {place}. {remedy}, or drop the missing values.")
        if np.isinf(value):
            raise ValueError(f"X contains infinity {place}.")
        raise ValueError(f"X contains {value:g} {place}; values up to {self.limit:g} can be used.")
