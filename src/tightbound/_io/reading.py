"""Reading a table. Its first bytes tell its format, whatever its name says."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from tightbound._io import InputError, Overrules, first_line, limits
from tightbound._io.delimited import read_large_text, read_text
from tightbound._io.packing import is_packed, unpacked
from tightbound._io.table import Table, column_names

STANDARD_STREAM = Path("-")
_LARGE_BYTES = 4 << 20
_FORMATS = {
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\x00",
    "arrow stream": rb"\xff\xff\xff\xff",
    "npy": rb"\x93NUMPY",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "json lines": rb'(\xef\xbb\xbf)?\s*\{\s*"',
    "json": rb"(\xef\xbb\xbf)?\s*\[\s*\{",
    "model": rb'(?s).{4}\x00{4}\{"',
}


def read_table(path: Path, rules: Overrules) -> Table:
    with blaming(path):
        return _read(path, rules)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever goes wrong in reading becomes one line that names the file."""
    unreadable = (
        ValueError,
        OSError,
        EOFError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    )
    try:
        yield
    except unreadable as error:
        name = "standard input" if path == STANDARD_STREAM else path
        raise InputError(f"Cannot read {name}: {first_line(error)}.".replace("?.", "?")) from None


def format_of(start: bytes) -> str:
    return next((name for name, magic in _FORMATS.items() if re.match(magic, start[:256])), "text")


def first_bytes(path: Path) -> bytes:
    """Nothing, for a pipe: it can be read only once."""
    if path == STANDARD_STREAM or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(256)


def _read(path: Path, rules: Overrules) -> Table:
    start = first_bytes(path)
    large = start and path.stat().st_size > _LARGE_BYTES
    if (
        large
        and format_of(start) == "text"
        and not is_packed(start)
        and (table := read_large_text(path, rules))
    ):
        return table
    if format_of(start) == "parquet":
        with path.open("rb") as file:
            return typed_table(_typed("parquet", file), "parquet", rules)
    data = unpacked(sys.stdin.buffer.read() if path == STANDARD_STREAM else path.read_bytes())
    match format := format_of(data):
        case "text":
            return read_text(data, rules)
        case "workbook":
            from tightbound._io.sheets import read_sheet

            return read_sheet(unpacked(data), rules)
        case "model":
            raise InputError("it is a model, not a table")
    return typed_table(
        _typed(format, io.BytesIO(data.removeprefix(b"\xef\xbb\xbf"))), format, rules
    )


def typed_table(cells: pl.DataFrame, format: str, rules: Overrules) -> Table:
    limits.check_columns(cells.width)
    if cells.is_empty():
        raise InputError("it has no rows")
    return Table(cells, cells.columns, rules, {"format": format})


def _typed(format: str, file: IO[bytes]) -> pl.DataFrame:
    match format:
        case "parquet":
            return pl.read_parquet(file)
        case "arrow":
            return pl.read_ipc(file)
        case "arrow stream":
            return pl.read_ipc_stream(file)
        case "json lines":
            return pl.read_ndjson(file, infer_schema_length=None)
        case "json":
            return pl.read_json(file, infer_schema_length=None)  # type: ignore[arg-type]
    return _from_npy(file)


def _from_npy(file: IO[bytes]) -> pl.DataFrame:
    try:
        array = np.load(file, allow_pickle=False)
    except MemoryError:
        raise InputError("its header claims more values than the memory can hold") from None
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}, not a table of real numbers"
        )
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return pl.DataFrame(array)
    array = array[:, None] if array.ndim == 1 else array
    limits.check_columns(array.shape[1])
    return pl.DataFrame(array, column_names(None, array.shape[1]), orient="row")
