"""Which columns of a table are features, and why the others are not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import polars as pl

from tightbound._io import InputError
from tightbound._io.footers import MARGIN
from tightbound._io.table import Table
from tightbound._text import suggestion
from tightbound._typing import Floats

CLUSTER_RESULTS = ("cluster", "cluster_probability", "log_density", "tail_probability")

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|zip|zipcode|postcode|rownames?)$)|[a-z](Id|ID)$")
_COUNTER = re.compile(
    r"(?i)(^|[\W_])(index|idx|key|code|no|nr|num|number|row|serial)\.?$"
    r"|^(Unnamed: 0|#|__index_level_0__)$"
)
_FIRST_ROWS = 100_000


class Use(Enum):
    """What a command can take."""

    MEASUREMENTS = "numbers with more than two values"
    NUMBERS = "any numbers"
    ANYTHING = "numbers, dates and text"


@dataclass(frozen=True)
class Features:
    values: pl.DataFrame
    """With null for a gap."""
    left_out: dict[str, str]
    """The reason for each column that is not used."""


def choose_features(
    table: Table, use: Use, wanted: Sequence[str], set_aside: dict[str, str]
) -> Features:
    """The wanted columns or, if none is named, all that suit. Some are already `set_aside`."""
    left_out, columns = {}, []
    for name, column in table.columns.items():
        if name in set_aside or (wanted and name not in wanted):
            left_out[name] = set_aside.get(name, "not in --columns")
        elif wanted:
            columns.append(required(table, name, "--columns", numeric=use is not Use.ANYTHING))
        elif reason := _why_not(table, name, use):
            left_out[name] = reason
        else:
            columns.append(required(table, name, "--columns", numeric=column.kind == "number"))
    if not columns:
        reasons = "; ".join(f"{name} ({why})" for name, why in list(left_out.items())[:6])
        kind = "column" if use is Use.ANYTHING else "numeric column"
        raise InputError(f"The table has no {kind} to use. Left out: {reasons}.")
    return Features(pl.DataFrame(columns), left_out)


def required(
    table: Table, name: str, user: str, numeric: bool, may_be_empty: bool = False
) -> pl.Series:
    """A column's values, or an error that says why the `user` of them cannot have them."""
    column = table.columns[name]
    if column.fault:
        raise InputError(column.fault)
    if column.kind == "empty" and not may_be_empty:
        raise InputError(f"{user} names {name}, which is empty.")
    if numeric and column.kind in ("text", "date"):
        raise InputError(f"{user} needs numbers, but column {name} has {column.word or 'dates'}.")
    if column.kind == "number" and len(rows := column.values.is_infinite().arg_true()):
        raise InputError(f"Column {name} has infinity in row {rows[0] + 1}.")
    return column.values.alias(name)


def read_weights(table: Table, name: str) -> Floats:
    weights = required(table, name, "--weights", numeric=True).to_numpy()
    if (bad := np.flatnonzero(~(weights >= 0))).size:
        fault = "missing" if np.isnan(weights[bad[0]]) else f"negative ({weights[bad[0]]:g})"
        raise InputError(f"The weight in row {bad[0] + 1} of column {name} is {fault}.")
    return weights


def check_names(known: Sequence[str], option: str, names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        hint = suggestion(unknown[0], known)
        raise InputError(f"{option} names {unknown[0]}, but there is no such column. {hint}")


def _why_not(table: Table, name: str, use: Use) -> str | None:
    column = table.columns[name]
    if column.kind == "empty":
        return "empty"
    if _is_result(table.names, name):
        return "an earlier result"
    if name == table.names[-1] == MARGIN and column.kind == "number" and len(table.names) > 3:
        return "the margin of a pivot table"
    if column.kind == "number":
        return None if column.word else _why_not_these_numbers(table, name, use)
    if column.mostly_numbers and (use is not Use.ANYTHING or column.values.n_unique() > 20):
        return f"numbers mixed with text, such as {column.word}"
    if use is not Use.ANYTHING:
        return "dates" if column.kind == "date" else "text"
    values = column.values.drop_nulls()
    if column.values.n_unique() == 1:
        return "constant"
    distinct = values.n_unique() > max(0.5 * len(values), 20) or values.n_unique() == table.n_rows
    named = _IDENTIFIER.search(name)
    return "an identifier or free text" if column.kind == "text" and (distinct or named) else None


def _is_result(names: list[str], name: str) -> bool:
    if name in CLUSTER_RESULTS:
        return set(CLUSTER_RESULTS) <= set(names)
    if name == "prediction" or name.startswith("probability_"):
        return "prediction" in names and sum(n.startswith("probability_") for n in names) > 1
    return False


def _why_not_these_numbers(table: Table, name: str, use: Use) -> str | None:
    values = table.columns[name].values.drop_nulls()
    first = values.head(_FIRST_ROWS).to_numpy()
    n_distinct = len(np.unique(first))
    if n_distinct <= 2 and (n_distinct := values.n_unique()) <= 1 + (use is Use.MEASUREMENTS):
        return "constant" if n_distinct == 1 else "only two values"
    if n_distinct <= 2 or not (first == first.round()).all():
        return None
    # A sample of a large table has some jumps, and a counter may start again in each group.
    if np.mean(np.diff(first) == 1) > (0.9 if _COUNTER.search(name) else 0.99):
        return "row numbers"
    if np.abs(first).min() > 2**53:
        return "an identifier"
    unique, cells = n_distinct == len(first), table.parsed[name]
    shuffled = unique and len(values) >= 20 and np.ptp(values.to_numpy()) == len(values) - 1
    unnamed_first = table.header is not None and not table.header[0] and name == table.names[0]
    zero_padded = cells.dtype == pl.String and cells.str.contains(r"^0\d+$").any()
    counts_rows = unique and (unnamed_first or _COUNTER.search(name))
    return (
        "an identifier"
        if shuffled or zero_padded or counts_rows or _IDENTIFIER.search(name)
        else None
    )
