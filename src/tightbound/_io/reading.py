"""Reading a table, with its cells kept as they were typed."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tightbound._io import InputError

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "."]


@dataclass(frozen=True)
class Table:
    """`cells` has distinct column names. `header` has those in the file, if it had any."""

    cells: pl.DataFrame
    header: list[str] | None

    def numbers(self, name: str) -> pl.Series:
        """The column as float64, with null for a gap and for anything that is not a number."""
        column = self.cells[name]
        if column.dtype == pl.String:
            column = column.str.strip_chars()
        elif not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
            return pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
        return column.cast(pl.Float64, strict=False).fill_nan(None)

    def words(self, name: str, numbers: pl.Series) -> pl.Series:
        """The rows whose cell is neither a number nor a gap."""
        rows = numbers.is_null().arg_true()
        others = self.cells[name].gather(rows)
        if others.dtype.is_numeric():
            return rows.clear()
        if others.dtype == pl.String:
            return rows.filter(~others.str.strip_chars().str.to_lowercase().is_in(_MISSING))
        return rows.filter(others.is_not_null())


def read_table(path: Path) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    try:
        table = _read_parquet(path) if is_parquet(path) else _read_text(path)
    except pl.exceptions.NoDataError:
        raise InputError(f"{path} is empty.") from None
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None
    if table.cells.is_empty():
        raise InputError(f"{path} has no rows.")
    return table


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def separator(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """A name that is already in use gains _2, _3, and so on."""
    used, distinct = set(taken), []
    for name in names:
        free, number = name, 1
        while free in used:
            number += 1
            free = f"{name}_{number}"
        used.add(free)
        distinct.append(free)
    return distinct


def _read_parquet(path: Path) -> Table:
    cells = pl.read_parquet(path, glob=False)
    return Table(cells, cells.columns)


def _read_text(path: Path) -> Table:
    lines = pl.read_csv(
        path, has_header=False, infer_schema=False, separator=separator(path), glob=False
    )
    first = [cell or "" for cell in lines.row(0)]
    header = first if _is_header(first) else None
    names = [cell.strip() if header else "" for cell in first]
    lines.columns = distinct_names(name or f"column_{i}" for i, name in enumerate(names, 1))
    return Table(lines[1:] if header else lines, header)


def _is_header(cells: list[str]) -> bool:
    """Names are words, or count upwards by one, as years and positions do."""
    numbers = pl.Series([cell.strip() for cell in cells if cell.strip()], dtype=pl.String).cast(
        pl.Float64, strict=False
    )
    return numbers.has_nulls() or (len(numbers) > 1 and bool((numbers.diff() == 1).all()))
