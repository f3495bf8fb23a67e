"""Tables too large to hold, or in many files: pieces that can each be read alone, anywhere."""

import glob
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import polars as pl

from tightbound._io import InputError, Overrules
from tightbound._io.delimited import Start, read_chunk, start_of_file
from tightbound._io.packing import is_packed
from tightbound._io.reading import (
    STANDARD_STREAM,
    blaming,
    first_bytes,
    format_of,
    read_table,
    typed_table,
)
from tightbound._io.table import Table

Result = TypeVar("Result")

LARGEST_WHOLE = 1 << 28  # bytes of text, or of numbers as float64
_PIECE_BYTES = 1 << 24
_SAMPLED_PIECES, _SAMPLE_BYTES = 64, 1 << 24


@dataclass(frozen=True)
class Piece:
    """A whole file, or a `span` of its rows if it is Parquet, or of its bytes if it is text."""

    path: Path
    rules: Overrules
    size: int
    """About the bytes that it takes in memory."""
    span: tuple[int, int] | None = None
    first_row: int = 0
    text: tuple[Start, str] | None = None
    """What the file's first lines say, and its encoding."""
    is_last: bool = False

    def read(self, share: float = 1.0) -> Table:
        """All of it, or only about this share from its start."""
        if self.span is None:
            table = read_table(self.path, self.rules)
            return table if share == 1 else table.head(1 + int(share * table.n_rows))
        begin, length = self.span[0], 1 + int(share * (self.span[1] - self.span[0] - 1))
        with blaming(self.path):
            if self.text is None:
                cells = pl.scan_parquet(self.path, glob=False).slice(begin, length).collect()
                return typed_table(cells, "parquet", self.rules)
            with self.path.open("rb") as file:
                file.seek(begin)
                data = _to_end_of_row(file.read(length), file.readline)
            start = replace(self.text[0], first_line=self.text[0].first_line + self.first_row)
            return read_chunk(data, start, self.text[1], self.rules, self.is_last and share == 1)

    def worked(
        self, function: Callable[[Table], Result], names: list[str], share: float = 1.0
    ) -> Result:
        """The function of its table. A message about one of its rows gives the row in the file."""
        table = self.read(share)
        if differing := sorted(set(names) ^ set(table.names)) if names else []:
            fault = "lacks the column" if differing[0] in names else "has another column,"
            raise InputError(f"The part {self.path} {fault} {differing[0]}.")
        with _placing(lambda row: (self.path, row + self.first_row)):
            return function(table.in_order(names or table.names))


@dataclass(frozen=True)
class Input:
    """`table` is the whole or, where there are `pieces`, rows from all through them."""

    table: Table
    pieces: list[Piece]
    origins: list[tuple[Piece, int]]
    """Where the rows of `table` come from, and how many from each."""

    def placing(self) -> AbstractContextManager[None]:
        """Within this, a message about a row of `table` gives the file and the row in it."""

        def place(row: int) -> tuple[Path, int]:
            for piece, n_rows in self.origins:
                if row <= n_rows:
                    return piece.path, piece.first_row + row
                row -= n_rows
            return self.origins[-1][0].path, row

        return _placing(place)

    def each(self, function: Callable[[Table], Result]) -> Iterator[Result]:
        if not self.pieces:
            with self.placing():
                yield function(self.table)
        for piece in self.pieces:
            yield piece.worked(function, self.table.names)


def files_of(path: Path) -> list[Path]:
    """A folder's files, or those that a pattern matches, in natural order. Else the path itself."""
    if path == STANDARD_STREAM or (path.exists() and not path.is_dir()):
        return [path]
    if path.is_dir():
        found = [
            p for p in path.rglob("*") if not any(n[0] in "._" for n in p.relative_to(path).parts)
        ]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    files = [file for file in found if file.is_file()]
    if not files:
        raise InputError(
            f"The folder {path} has no files." if path.is_dir() else f"There is no file {path}."
        )
    return sorted(files, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), str(p)))


def open_input(path: Path, rules: Overrules, in_pieces: bool | None = None) -> Input:
    """Unless it is told, it keeps a table `in_pieces` only if the whole would be large."""
    files = files_of(path)
    if path == STANDARD_STREAM or not files[0].is_file():
        if in_pieces:
            raise InputError(
                "Workers cannot read a pipe; give --scheduler a file that they can reach."
            )
        return _alone(files[0], rules)
    sizes = [_size_of(file) for file in files]
    whole = not (sum(sizes) > LARGEST_WHOLE if in_pieces is None else in_pieces)
    if whole and len(files) == 1:
        return _alone(files[0], rules)
    pieces = [
        piece
        for file, size in zip(files, sizes, strict=True)
        if size or not any(sizes)
        for piece in ([Piece(file, rules, size)] if whole else _pieces_of(file, rules, size))
    ]
    if len(pieces) == 1 and not in_pieces:  # such as a compressed file, which cannot be entered
        return _alone(pieces[0].path, rules)
    chosen = pieces if whole else pieces[:: -(-len(pieces) // _SAMPLED_PIECES)]
    share = 1.0 if whole else min(1.0, _SAMPLE_BYTES / sum(piece.size for piece in chosen))
    first = chosen[0].read(share)
    rest = [piece.worked(lambda table: table, first.names, share) for piece in chosen[1:]]
    origins = [(piece, table.n_rows) for piece, table in zip(chosen, [first, *rest], strict=True)]
    return Input(first.joined(rest), [] if whole else pieces, origins)


class _Placed(InputError):
    """Its message already gives the right file and row."""


@contextmanager
def _placing(place: Callable[[int], tuple[Path, int]]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if isinstance(error, _Placed) or not (row := re.search(r"(?<=in row )\d+", str(error))):
            raise
        path, number = place(int(row[0]))
        message = f"{str(error)[: row.start()]}{number}{str(error)[row.end() :]}"
        raise _Placed(message if path == STANDARD_STREAM else f"{path}: {message}") from None


def _alone(path: Path, rules: Overrules) -> Input:
    table = read_table(path, rules)
    return Input(table, [], [(Piece(path, rules, 0), table.n_rows)])


def _size_of(file: Path) -> int:
    if format_of(first_bytes(file)) != "parquet":
        return file.stat().st_size
    with blaming(file):
        frame = pl.scan_parquet(file, glob=False)
        return int(8 * frame.select(pl.len()).collect().item() * len(frame.collect_schema()))


def _pieces_of(file: Path, rules: Overrules, size: int) -> Iterator[Piece]:
    whole, begins = Piece(file.absolute(), rules, size), first_bytes(file)
    with blaming(file):
        if size > _PIECE_BYTES and format_of(begins) == "parquet":
            width = 8 * len(pl.scan_parquet(file, glob=False).collect_schema())
            n_rows, step = size // width, max(1, 2 * _PIECE_BYTES // width)
            for at in range(0, n_rows, step):
                yield replace(
                    whole, size=step * width, span=(at, min(at + step, n_rows)), first_row=at
                )
        elif (
            size > _PIECE_BYTES
            and format_of(begins) == "text"
            and not is_packed(begins)
            and (text := start_of_file(file, rules))
        ):
            yield from _text_pieces(replace(whole, text=text), text[0].first_line)
        else:
            yield whole


def _text_pieces(whole: Piece, n_titles: int) -> Iterator[Piece]:
    with whole.path.open("rb") as file:
        for _ in range(n_titles):
            file.readline()
        row = 0
        while (begin := file.tell()) < whole.size:
            # The last piece is never small, so any notes below the table lie within it.
            length = _PIECE_BYTES if whole.size - begin > 1.5 * _PIECE_BYTES else -1
            data = _to_end_of_row(file.read(length), file.readline)
            span, is_last = (begin, begin + len(data)), begin + len(data) >= whole.size
            yield replace(whole, size=len(data), span=span, first_row=row, is_last=is_last)
            row += data.count(b"\n")


def _to_end_of_row(data: bytes, read_line: Callable[[], bytes]) -> bytes:
    """A line end inside quotes ends no row."""
    lines, quotes = [data], data.count(b'"') if b'"' in data else 0
    while (not lines[-1].endswith(b"\n") or (quotes % 2 and len(lines) < 10_000)) and (
        line := read_line()
    ):
        lines.append(line)
        quotes += line.count(b'"')
    return b"".join(lines)
