"""Columns by name, and results in the kind of table that the user passed."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from tightbound._sources.opening import is_elsewhere
from tightbound._text import suggestion
from tightbound._typing import Floats, Indices


def numbers_in(X: Any) -> Floats | None:
    """The values of a pandas or polars frame, if all its columns are plain numbers."""
    if hasattr(X, "iloc") and X.ndim == 2:
        kinds = set(X.dtypes.to_numpy())
        if kinds and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
            return X.to_numpy(np.result_type(*kinds))
    elif hasattr(X, "lazy") and all(kind.is_float() or kind.is_integer() for kind in X.dtypes):
        return X.to_numpy()
    return None


def shaped_like(X: Any, values: Floats) -> Any:
    """A pandas or polars frame with the names and index of X, if X is one."""
    if is_elsewhere(X) or not hasattr(X, "columns"):
        return values
    if hasattr(X, "iloc"):
        return type(X)(values, index=X.index, columns=X.columns)
    return type(X)(values, schema=X.columns, orient="row") if hasattr(X, "lazy") else values


def column_indices(estimator: Any, columns: Sequence[int | str]) -> Indices:
    """The positions of some of the columns that an estimator was fitted to."""
    names, size = list(getattr(estimator, "feature_names_in_", [])), estimator.n_features_in_
    indices = []
    for column in [columns] if isinstance(columns, str | Integral) else columns:
        if isinstance(column, str) and column in names:
            indices.append(names.index(column))
        elif (
            isinstance(column, Integral)
            and not isinstance(column, bool)
            and -size <= int(column) < size
        ):
            indices.append(int(column) % size)
        else:
            hint = suggestion(str(column), names) if names else f"They are 0 to {size - 1}."
            raise ValueError(f"There is no column {column!r}. {hint}")
    if not indices or len(set(indices)) < len(indices):
        raise ValueError(f"Name at least one column, and each only once; got {columns!r}.")
    return np.array(indices)
