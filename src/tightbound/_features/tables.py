"""Any table as a polars frame, so that text and dates are handled in one way."""

from collections.abc import Sequence
from datetime import date, time
from numbers import Number
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils import check_array

from tightbound._estimator.labels import is_missing
from tightbound._sources.opening import is_elsewhere
from tightbound._typing import Floats


def as_table(X: Any, estimator: Any) -> pl.DataFrame:
    """An array's columns are named x0, x1, and so on."""
    if is_elsewhere(X):
        raise ValueError(
            "TableEncoder needs a table in memory: fit it to a sample, and transform each batch."
        )
    if isinstance(X, pl.DataFrame):
        table = X
    elif hasattr(X, "iloc") and X.ndim == 2:
        if len(set(map(str, X.columns))) < X.shape[1]:
            raise ValueError("The table has two columns of one name; rename one of them.")
        table = pl.DataFrame([_from_pandas(column).alias(str(name)) for name, column in X.items()])
    else:
        rows = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
        values = check_array(rows, dtype=None, ensure_all_finite=False, estimator=estimator)
        table = pl.DataFrame([_series(column).alias(f"x{j}") for j, column in enumerate(values.T)])
    if table.is_empty():
        raise ValueError(
            f"X must have at least one row and one column; its shape is {table.shape}."
        )
    return table


def is_tally(X: Any, weights: Floats) -> bool:
    """Whether the table counts cases by class, so that most of its rows recur under other labels.

    Holding such a row out whole would leave only its contraries to learn from.
    """
    if weights.max() <= 1 or (weights % 1).any():
        return False
    return bool(weights @ as_table(X, None).is_duplicated().to_numpy() > weights.sum() / 2)


def _from_pandas(column: Any) -> pl.Series:
    """Without pyarrow, which polars would need for most types."""
    if column.dtype.kind == "b" and not column.hasnans:
        return pl.Series(column.to_numpy(bool))
    if column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.name.startswith("period"):
        column = column.dt.to_timestamp()
    elif column.dtype.name.startswith(("date32", "date64")):
        column = column.astype("datetime64[us]")
    if column.dtype.kind in "mM":
        naive = column.dt.tz_convert(None) if getattr(column.dtype, "tz", None) else column
        return pl.Series(naive.dt.as_unit("us").to_numpy())
    cells = column.to_numpy(object, na_value=None)
    if column.dtype.name == "category":
        return pl.Series(
            [None if cell is None else str(cell).removesuffix(".0") for cell in cells],
            dtype=pl.String,
        )
    return _series(cells)


def _series(cells: Any) -> pl.Series:
    if cells.dtype.kind != "O":
        return pl.Series(cells.astype(str) if cells.dtype.kind == "S" else cells)
    listed = [cell if type(cell) is str or not is_missing(cell) else None for cell in cells]
    kinds = set(map(type, listed)) - {type(None)}
    if kinds <= {bool, np.bool_}:
        return pl.Series(
            [None if cell is None else bool(cell) for cell in listed], dtype=pl.Boolean
        )
    if all(issubclass(kind, Number) for kind in kinds):
        return pl.Series(np.array(listed, dtype=np.float64))
    if kinds == {time}:
        return pl.Series(listed, dtype=pl.Time)
    if all(issubclass(kind, date) for kind in kinds):
        return pl.Series(np.array(listed, dtype="datetime64[us]"))
    return pl.Series([None if cell is None else str(cell) for cell in listed], dtype=pl.String)


def without_codes(table: pl.DataFrame, codes: Sequence[float | str] | None) -> pl.DataFrame:
    """With null in place of the values that stand for a gap."""
    if not codes:
        return table
    words = pl.Series([str(code) for code in codes])
    numbers = words.cast(pl.Float64, strict=False).drop_nulls().to_list()
    return table.with_columns(
        column.set(
            column.cast(pl.Float64).is_in(numbers)
            if column.dtype.is_numeric()
            else column.is_in(words.to_list()),
            None,
        )
        for column in table
        if column.dtype.is_numeric() or column.dtype == pl.String
    )
