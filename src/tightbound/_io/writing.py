"""Writing a table with results beside it: whole or not at all, and never over the input."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from tightbound._io import InputError
from tightbound._io.reading import Table, distinct_names, is_parquet, separator

STANDARD_OUTPUT = Path("-")


def check_destination(path: Path, source: Path) -> None:
    """Refuse now what would fail, or do harm, after a long fit."""
    if path == STANDARD_OUTPUT:
        return
    if not is_parquet(path) and path.suffix.lower() not in (".csv", ".tsv"):
        raise InputError(f"--out must end in .csv, .tsv or .parquet, or be -; got {path}.")
    if path.is_dir():
        raise InputError(f"--out {path} is a folder.")
    if not path.parent.is_dir():
        raise InputError(f"--out {path}: there is no folder {path.parent}.")
    if path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"--out {path} is the input, which is never overwritten.")


def write_table(path: Path, table: Table, results: Mapping[str, pl.Series]) -> None:
    names = distinct_names(results, taken=table.cells.columns)
    frame = table.cells.hstack([r.alias(n) for n, r in zip(names, results.values(), strict=True)])
    try:
        if path == STANDARD_OUTPUT:
            _write_text(sys.stdout.buffer, frame, table, ",")
            return
        with replacing(path) as file:
            if is_parquet(path):
                frame.write_parquet(file)
            else:
                _write_text(file, frame, table, separator(path))
    except BrokenPipeError:
        raise
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"Cannot write {path}: {str(error).splitlines()[0]}") from None


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place only once it is complete."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write_text(file: IO[bytes], frame: pl.DataFrame, table: Table, separator: str) -> None:
    # The header goes as a row of its own, since the file's names may repeat or be empty.
    typed = table.header or []
    header = pl.DataFrame([[name or None] for name in [*typed, *frame.columns[len(typed) :]]])
    for part in (header, frame):
        part.write_csv(file, include_header=False, separator=separator)
