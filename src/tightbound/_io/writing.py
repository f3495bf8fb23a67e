"""Writing a table: as CSV, TSV, Parquet or a workbook, or to standard output."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from tightbound._io import InputError, first_line
from tightbound._io.reading import STANDARD_STREAM
from tightbound._io.replacing import replacing

TABLE_SUFFIXES = ".csv", ".tsv", ".parquet", ".pq", ".xlsx"
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_575, 16_384, 32_767
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def check_destinations(destinations: dict[str, Path | None], sources: Sequence[Path]) -> None:
    """Refuse now what would fail, or do harm, after a long fit."""
    taken = dict.fromkeys(sources, "the input, which is never overwritten")
    for option, path in destinations.items():
        if path is None or (path == STANDARD_STREAM and option == "--out"):
            continue
        if option == "--out" and path.suffix.lower() not in TABLE_SUFFIXES:
            raise InputError(
                f"--out must end in .csv, .tsv, .parquet or .xlsx, or be -; got {path}."
            )
        if path == STANDARD_STREAM or (path.exists() and not path.is_file()):
            raise InputError(f"{option} {path} is {'a folder' if path.is_dir() else 'not a file'}.")
        if not path.parent.is_dir():
            raise InputError(f"{option} {path}: there is no folder {path.parent}.")
        for other, role in taken.items():
            exist = path.exists() and other.exists()
            if path.samefile(other) if exist else path.resolve() == other.resolve():
                raise InputError(f"{option} {path} is {role}.")
        taken[path] = f"also {option}"


def write_table(path: Path, parts: Iterator[pl.DataFrame], header: list[str] | None) -> None:
    """`header` has the first columns' names as typed, which may repeat or be empty."""
    first = next(parts)
    names, parts = [*(header or []), *first.columns[len(header or []) :]], chain([first], parts)
    with writing(path) as file:
        if path.suffix.lower() in (".parquet", ".pq"):
            alike = (part.cast(first.schema) for part in parts)
            register_io_source(lambda *_: alike, schema=first.schema).sink_parquet(file)
        elif path.suffix.lower() == ".xlsx":
            _write_sheet(file, parts, names)
        else:
            _write_text(file, parts, names, "\t" if path.suffix.lower() == ".tsv" else ",")


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    try:
        if path == STANDARD_STREAM:
            yield sys.stdout.buffer
            return
        with replacing(path) as file:
            yield file
    except (pl.exceptions.PolarsError, OSError) as error:
        if "Broken pipe" in str(error):  # polars raises it as a plain OSError
            raise BrokenPipeError(32, "Broken pipe") from None
        raise InputError(f"Cannot write {path}: {first_line(error)}.") from None


def has_formulas(frame: pl.DataFrame) -> bool:
    """Whether a spreadsheet that opened these cells from text would run any of them."""
    text = pl.col(pl.String)
    suspects = text.filter(text.str.contains_any([*"=(|!"]))  # far quicker than the pattern
    found = frame.select(suspects.str.contains(r"^\s*(=|[-+@].*[(|!])").any())
    return any(column.any() for column in found)


def _write_text(
    file: IO[bytes], parts: Iterable[pl.DataFrame], names: list[str], separator: str
) -> None:
    header = pl.DataFrame([[name or None] for name in names])
    for part in chain([header], map(_flat, parts)):
        shown = (
            part.with_columns(pl.col(pl.String).str.replace_all(_CONTROL, "\ufffd"))
            if file.isatty()
            else part
        )
        shown.write_csv(file, include_header=False, separator=separator)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """With text in place of what text files and sheets cannot hold."""

    def flat(column: pl.Series) -> pl.Series:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            cells = [None if cell is None else str(cell) for cell in column.to_list()]
            return pl.Series(column.name, cells, pl.String)
        return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column

    return pl.DataFrame([flat(column) for column in frame])


def _write_sheet(file: IO[bytes], parts: Iterator[pl.DataFrame], names: list[str]) -> None:
    """Text is written as text, so that nothing from a table can become a formula or a link."""
    import xlsxwriter

    frame = next(parts)
    while frame.height <= _SHEET_ROWS and (part := next(parts, None)) is not None:
        frame = pl.concat([frame, part], how="vertical_relaxed")
    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds {_SHEET_ROWS:,} rows by {_SHEET_COLUMNS:,} columns, and this table is "
            "larger; write .csv or .parquet."
        )
    try:
        with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for n, row in enumerate(
                chain([names], zip(*map(_sheet_cells, _flat(frame)), strict=True))
            ):
                for j, cell in enumerate(row):
                    if (
                        isinstance(cell, int | float)
                        and not isinstance(cell, bool)
                        and math.isfinite(cell)
                    ):
                        sheet.write_number(n, j, cell)
                    elif cell is not None and sheet.write_string(n, j, str(cell)):
                        raise InputError(
                            f"Row {n} of column {names[j]} is longer than a sheet's cell, "
                            f"{_SHEET_CHARACTERS:,} characters; write .csv or .parquet."
                        )
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _sheet_cells(column: pl.Series) -> list[Any]:
    """Plain numbers become numbers, but not 007, nor one with more digits than a sheet keeps."""
    if not (column.dtype == pl.String or column.dtype.is_integer()):
        return column.to_list()
    text = column.cast(pl.String)
    plain = text.str.contains(r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+([eE][-+]?[0-9]{1,2})?)?$")
    return [float(cell) if is_plain else cell for cell, is_plain in zip(text, plain, strict=True)]
