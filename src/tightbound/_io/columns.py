"""What a column's cells mean: numbers, dates, text or nothing."""

from dataclasses import dataclass, replace

import polars as pl

from tightbound._io import Overrules, spelling

_FIRST_CELLS = 200
_TRUTHS = ["false", "true"]


@dataclass(frozen=True)
class Column:
    kind: str
    """"number", "date", "text" or "empty"."""
    values: pl.Series
    """Float64, a temporal type or String, with null for a gap."""
    fault: str | None = None
    """Why the values cannot be used until the user has mended or settled something."""
    word: str | None = None
    """The first cell that is neither a number nor a gap, and its row."""
    mostly_numbers: bool = False
    decimal: str | None = None
    """The decimal mark, if the cells prove it."""
    day_first: bool | None = None
    boolean: bool = False
    """Whether its numbers stand for false and true."""


def interpret(cells: pl.DataFrame, rules: Overrules, delimiter: str | None) -> dict[str, Column]:
    """1,234 and 01/02/2024 are settled by the rest of their column, and then by other columns."""
    read = {series.name: read_column(series, rules) for series in cells}
    marks = {column.decimal for column in read.values()} - {None}
    orders = {column.day_first for column in read.values()} - {None}
    for name, column in read.items():
        if column.fault is None:
            continue
        decimal = next(iter(marks)) if len(marks) == 1 else None
        # With nothing against it a point is decimal, but where semicolons hint at decimal commas.
        points = cells[name].dtype == pl.String and not cells[name].str.contains(",").any()
        if not marks and (delimiter == "," or (points and delimiter != ";")):
            decimal = "."
        order = ("dmy" if True in orders else "mdy") if len(orders) == 1 else None
        settled = replace(rules, decimal=rules.decimal or decimal, dates=rules.dates or order)
        read[name] = read_column(cells[name], settled)
    return read


def read_column(cells: pl.Series, rules: Overrules) -> Column:
    dtype = cells.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return replace(_of_numbers(cells.cast(pl.Float64), rules), boolean=dtype == pl.Boolean)
    if dtype.is_temporal():
        return Column("date" if cells.count() else "empty", cells)
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        fault = f"Column {cells.name} holds {dtype.base_type()} values, which cannot be used."
        return Column("text", pl.repeat("", len(cells), eager=True).alias(cells.name), fault)
    cells = cells.cast(pl.String).str.strip_chars()
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count() and rules.decimal != ",":
        points = cells.head(_FIRST_CELLS).str.contains(r"^-?(?:[1-9]\d{0,2}\.\d{3}|\d+)$")
        if rules.decimal or not points.all() or not cells.str.contains(".", literal=True).any():
            proves = (
                not points.all() and cells.head(_FIRST_CELLS).str.contains(".", literal=True).any()
            )
            return replace(_of_numbers(plain, rules), decimal="." if proves else None)
    return _of_text(cells, rules)


def as_text(
    cells: pl.Series, rules: Overrules, gaps: list[str] = spelling.MISSING_ANYWHERE
) -> pl.Series:
    cell = pl.first().cast(pl.String).str.strip_chars()
    is_gap = cell.str.to_lowercase().is_in([*gaps, *(word.lower() for word in rules.missing)])
    return cells.to_frame().select(pl.when(~is_gap).then(cell)).to_series()


def _of_numbers(numbers: pl.Series, rules: Overrules) -> Column:
    codes = pl.Series(rules.missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    if len(codes):
        numbers = numbers.replace(codes.unique(), None)
    if numbers.is_nan().any():
        numbers = numbers.fill_nan(None)
    return Column("number" if numbers.count() else "empty", numbers)


def _of_text(cells: pl.Series, rules: Overrules) -> Column:
    present = as_text(cells, rules, spelling.MISSING)
    if not (n_present := present.count()):
        return Column("empty", present.cast(pl.Float64))
    spread = present.drop_nulls().gather_every(1 + n_present // _FIRST_CELLS)
    if spread[0].lower() in _TRUTHS and (lower := present.str.to_lowercase()).is_in(_TRUTHS).all():
        return Column("number", (lower == "true").cast(pl.Float64), boolean=True)
    kinds = [spelling.kind_of(cell) for cell in spread]
    if kinds.count("date") > len(kinds) / 2:
        column = _of_dates(present, rules)
    elif "number" in kinds:
        column = _of_spelled_numbers(present, rules)
    else:
        column = Column("text", present.clear(len(present)))
    words = (present.is_not_null() & column.values.is_null()).arg_true()
    if not len(words):
        settled = _of_numbers(column.values, rules) if column.kind == "number" else column
        return replace(column, values=settled.values)
    word, n_good = f"{present[words[0]][:40]!r} in row {words[0] + 1}", n_present - len(words)
    if len(words) >= 0.1 * n_good and not (len(words) == 1 and n_good >= 3):
        return Column("text", as_text(cells, rules), None, word, n_good > len(words))
    remedy = "Mend that cell, name it in --missing, or leave the column out with --ignore."
    if words[0] == 0 and cells.name.startswith("column_"):
        remedy = "If that row holds the names, give --header."
    return replace(
        column, fault=f"Column {cells.name} holds {column.kind}s, but {word}. {remedy}", word=word
    )


def _of_spelled_numbers(cells: pl.Series, rules: Overrules) -> Column:
    readings = {mark: spelling.numbers(cells, mark) for mark in rules.decimal or ".,"}
    mark = max(readings, key=lambda mark: readings[mark].count())
    column = Column("number", readings[mark])
    if (
        units := cells.filter(column.values.is_not_null())
        .str.extract(f"({spelling.CURRENCY})")
        .drop_nulls()
        .unique()
    ).len() > 1:
        listed = " and ".join(units.sort()[:3])
        return replace(
            column, fault=f"Column {cells.name} mixes {listed}; use one unit, or --ignore it."
        )
    if rules.decimal or readings["."].equals(readings[","]):
        return column
    if readings["."].count() != readings[","].count():
        return replace(column, decimal=mark)
    row = readings["."].ne_missing(readings[","]).arg_max() or 0
    fault = (
        f"Column {cells.name} has {cells[row]!r} in row {row + 1}, whose mark could be a decimal "
        "or a thousands mark. Name the decimal mark: --decimal . or --decimal ,"
    )
    return replace(column, fault=fault)


def _of_dates(cells: pl.Series, rules: Overrules) -> Column:
    if rules.dates:
        return Column("date", spelling.dates(cells, rules.dates == "dmy"))
    by_day, by_month = (spelling.dates(cells, day_first) for day_first in (True, False))
    if by_day.equals(by_month):
        return Column("date", by_day)
    if (lead := by_day.count() - by_month.count()) != 0:
        return Column("date", by_day if lead > 0 else by_month, day_first=lead > 0)
    row = by_day.ne_missing(by_month).arg_max() or 0
    fault = (
        f"Column {cells.name} has {cells[row]!r} in row {row + 1}, which could start with the day "
        "or the month. Say which: --dates dmy or --dates mdy."
    )
    return Column("date", by_day, fault)
