"""One batch of rows, as a user's function, a frame or a Dask chunk gives it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tightbound._sources.array import ArraySource
from tightbound._sources.libraries import densified, is_tensor, on_host
from tightbound._sources.source import Source
from tightbound._typing import Floats


class Batch(NamedTuple):
    values: Floats
    targets: Any
    weights: Floats

    def as_source(self, like: Source, offset: int, n_threads: int) -> ArraySource:
        flags = like.compiled, self.targets, like.gaps, offset
        return ArraySource(self.values, self.weights, like.dtype, n_threads, *flags)


@dataclass(frozen=True)
class Unpacking:
    """Turns rows, or a tuple of rows, labels and weights, into a batch with the right columns.

    `y` and `sample_weight` are None, the names of columns, or arrays for the rows of all batches.
    """

    n_columns: int
    names: list[str] | None = None
    y: Any = None
    sample_weight: Any = None
    ignores_others: bool = False

    @classmethod
    def like(cls, first: Any, y: Any, sample_weight: Any, names: list[str] | None) -> "Unpacking":
        """`names` are the columns that a fitted model wants, if there is one."""
        rows = first[0] if isinstance(first, tuple) else first
        y, sample_weight = (
            each if each is None or isinstance(each, str) else as_array(each)
            for each in (y, sample_weight)
        )
        aside, found = (
            [each for each in (y, sample_weight) if isinstance(each, str)],
            names_of(rows),
        )
        if unknown := [name for name in aside if name not in (found or ())]:
            raise ValueError(f"X has no column {unknown[0]!r} to take labels or weights from.")
        if found is None:
            if len(shape := np.shape(rows)) != 2 or not shape[1]:
                raise ValueError(f"A batch must be rows by columns; the first has shape {shape}.")
            return cls(shape[1], None, y, sample_weight)
        kept = names or [name for name in found if name not in aside]
        return cls(len(kept), kept, y, sample_weight, names is not None)

    def __call__(self, item: Any, start: int) -> Batch:
        rows, y, weights = (
            (*item, None, None)[:3] if isinstance(item, tuple) else (item, None, None)
        )
        values = self._numbers(rows, f"The batch at row {start}")
        y, weights = (
            self._along(rows, len(values), start, *each)
            for each in ((y, self.y, "y"), (weights, self.sample_weight, "sample_weight"))
        )
        return Batch(values, y, checked_weights(weights, len(values), start))

    def _numbers(self, rows: Any, place: str) -> Floats:
        if self.names is not None and (found := names_of(rows)) is not None:
            aside = [each for each in (self.y, self.sample_weight) if isinstance(each, str)]
            absent, extra = (
                set(self.names + aside) - set(found),
                set(found) - set(self.names + aside),
            )
            if absent or (extra and not self.ignores_others):
                fault = (
                    f"lacks the column {min(absent)!r}"
                    if absent
                    else f"has another column, {min(extra)!r}"
                )
                raise ValueError(f"{place} {fault}.")
            if found != self.names:
                rows = rows[self.names] if hasattr(rows, "iloc") else rows.select(self.names)
        try:
            values = _as_floats(rows)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{place} holds something that is no number: {error}") from None
        if values.size == 0 == len(values):
            return np.empty((0, self.n_columns))
        if values.shape[1:] != (self.n_columns,):
            raise ValueError(f"{place} has shape {values.shape}, not {self.n_columns} columns.")
        return values

    def _along(self, rows: Any, size: int, start: int, own: Any, given: Any, name: str) -> Any:
        if given is None and own is None:
            return None
        if given is None or isinstance(given, str):
            found = as_array(own if given is None else rows[given])
        else:
            found = given[start : start + size] if given.ndim else np.full(size, given)
        if found.shape != (size,):
            raise ValueError(
                f"{name} must have one value for each row, and it has not from row {start} on."
            )
        return found


class BatchedSource(Source):
    """A source whose rows come in batches, which set its columns."""

    unpack: Unpacking

    @property
    def n_columns(self) -> int:
        return self.unpack.n_columns

    @property
    def columns(self) -> list[str] | None:
        return self.unpack.names


def names_of(rows: Any) -> list[str] | None:
    found = (
        rows.column_names if hasattr(type(rows), "column_names") else getattr(rows, "columns", ())
    )
    names = found.tolist() if hasattr(found, "tolist") else list(found)
    return names if names and all(isinstance(name, str) for name in names) else None


def as_array(values: Any) -> Any:
    return on_host(values) if is_tensor(values) else np.asarray(values)


def _as_floats(rows: Any) -> Floats:
    if hasattr(rows, "column_names"):  # Arrow
        import polars as pl

        rows = pl.DataFrame(rows)
    for name, kind in zip(getattr(rows, "columns", ()), getattr(rows, "dtypes", ()), strict=False):
        if str(kind).lower().startswith(("date", "time", "duration", "str", "cat", "enum")):
            raise TypeError(f"column {name!r} is of type {kind}. Leave it out, or encode it.")
    if hasattr(rows, "iloc") and not all(isinstance(kind, np.dtype) for kind in rows.dtypes):
        rows = rows.to_numpy(np.float64, na_value=np.nan)
    values = as_array(densified(rows))
    if values.dtype.kind in "cmM":
        raise TypeError(f"it is of type {values.dtype}.")
    return values if values.dtype in (np.float32, np.float64) else values.astype(np.float64)


def checked_weights(sample_weight: Any, n_rows: int, start: int = 0) -> Floats:
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    if isinstance(sample_weight, str):
        raise ValueError(
            "sample_weight can name a column only of a lazy table; pass the column itself."
        )
    weights = np.asarray(as_array(sample_weight), dtype=np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight must have one value for each of the {n_rows} rows; "
            f"its shape is {weights.shape}."
        )
    weights = np.broadcast_to(weights, n_rows)
    if not np.isfinite(weights.sum()):
        raise ValueError("sample_weight contains NaN or infinity.")
    if weights.min(initial=0) < 0:
        raise ValueError(
            f"sample_weight is negative at row {start + weights.argmin()} ({weights.min():g}); "
            "a weight counts repeats of its row."
        )
    return weights
