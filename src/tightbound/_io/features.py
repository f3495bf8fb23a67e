"""Which columns of a table are measurements, and why the others are not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import polars as pl

from tightbound._io import InputError
from tightbound._io.reading import Table
from tightbound._typing import Floats

RESULT_COLUMNS = ("cluster", "cluster_probability", "log_density", "tail_probability")

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|zip|zipcode|postcode|rownames?)$)|[a-z](Id|ID)$")
_COUNTER = re.compile(r"(?i)(^|[\W_])(index|idx|key|code|no|nr|num|number|row|serial)\.?$")


@dataclass(frozen=True)
class Features:
    numbers: pl.DataFrame
    """Float64, with null for a gap."""
    left_out: dict[str, str]
    """The reason for each column that is not used."""


def choose_features(
    table: Table, wanted: Sequence[str], ignored: Sequence[str], weights: str | None
) -> Features:
    """The wanted columns or, if none is named, all that are numeric measurements."""
    check_names(table.cells.columns, "--columns", wanted)
    check_names(table.cells.columns, "--ignore", ignored)
    left_out, columns = {}, []
    for name in table.cells.columns:
        if name in ignored or name == weights or (wanted and name not in wanted):
            reason = "ignored" if name in ignored else "not in --columns"
            left_out[name] = "the weights" if name == weights else reason
        elif wanted:
            columns.append(_required_numbers(table, name, "--columns"))
        elif found := _why_not_a_measurement(table, name, numbers := table.numbers(name)):
            left_out[name] = found
        else:
            columns.append(_finite(numbers, name))
    if not columns:
        reasons = "; ".join(f"{name} ({why})" for name, why in list(left_out.items())[:6])
        raise InputError(f"The table has no numeric column to use. Left out: {reasons}.")
    return Features(pl.DataFrame(columns), left_out)


def read_weights(table: Table, name: str) -> Floats:
    check_names(table.cells.columns, "--weights", [name])
    weights = _required_numbers(table, name, "--weights").to_numpy()
    if (bad := np.flatnonzero(~(weights >= 0))).size:
        fault = "missing" if np.isnan(weights[bad[0]]) else f"negative ({weights[bad[0]]:g})"
        raise InputError(f"The weight in row {bad[0] + 1} of column {name} is {fault}.")
    return weights


def check_names(known: Sequence[str], option: str, names: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            near = get_close_matches(name, known, n=1, cutoff=0.5)
            hint = f"Did you mean {near[0]}?" if near else f"It can be: {', '.join(known[:20])}."
            raise InputError(f"{option} names {name}, but there is no such column. {hint}")


def _required_numbers(table: Table, name: str, option: str) -> pl.Series:
    numbers = table.numbers(name)
    if len(words := table.words(name, numbers)):
        raise InputError(
            f"{option} needs numbers, but column {name} has {_cell(table, name, words)}."
        )
    if numbers.is_null().all():
        raise InputError(f"{option} names {name}, which is empty.")
    return _finite(numbers, name)


def _finite(numbers: pl.Series, name: str) -> pl.Series:
    if len(rows := numbers.is_infinite().arg_true()):
        raise InputError(f"Column {name} has infinity in row {rows[0] + 1}.")
    return numbers.alias(name)


def _cell(table: Table, name: str, rows: pl.Series) -> str:
    return f"{str(table.cells[name][rows[0]])[:40]!r} in row {rows[0] + 1}"


def _why_not_a_measurement(table: Table, name: str, numbers: pl.Series) -> str | None:
    cells, values, words = table.cells[name], numbers.drop_nulls(), table.words(name, numbers)
    if 0 < len(words) < 0.1 * len(values):
        raise InputError(
            f"Column {name} holds numbers, but {_cell(table, name, words)}. "
            "Mend or empty that cell, or leave the column out with --ignore."
        )
    if len(words):
        return "dates" if cells.dtype.is_temporal() else "text"
    if values.is_empty():
        return "empty"
    if name in RESULT_COLUMNS and set(RESULT_COLUMNS) <= set(table.cells.columns):
        return "an earlier result"
    n_distinct = values.n_unique()
    if n_distinct <= 2:
        return "constant" if n_distinct == 1 else "only two values"
    if not (values == values.round()).all():
        return None
    if (values.diff() == 1).all():
        return "row numbers"
    unique = n_distinct == len(values)
    shuffled = unique and len(values) >= 20 and np.ptp(values.to_numpy()) == len(values) - 1
    unnamed_first = (
        table.header is not None and not table.header[0] and name == table.cells.columns[0]
    )
    zero_padded = cells.dtype == pl.String and cells.str.contains(r"^0\d+$").any()
    counts_rows = unique and (unnamed_first or _COUNTER.search(name))
    return (
        "an identifier"
        if shuffled or zero_padded or counts_rows or _IDENTIFIER.search(name)
        else None
    )
