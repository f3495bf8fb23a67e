"""Tables in text."""

import codecs
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import charset_normalizer
import polars as pl

from tightbound._io import InputError, Overrules, counted, first_line
from tightbound._io.body import Body, Row, filled
from tightbound._io.dialects import COMMA_NUMBER, Dialect, sniff
from tightbound._io.footers import count_notes
from tightbound._io.layout import Layout, find_layout
from tightbound._io.table import Table
from tightbound._io.trimming import passed_over, trimmed
from tightbound._lazy import lazy

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
_FIRST_LINES, _LAST_LINES, _EDGE_BYTES = 1000, 60, 1 << 20
_DECIMAL_POINT = re.compile(r"\.(\d\d?|\d{4,})$")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})?(\.[0-9]+)?([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Start:
    """What the first lines of a file say of all of it."""

    dialect: Dialect
    rows: list[Row]
    body: Body
    layout: Layout
    header: list[str] | None
    width: int
    first_line: int
    regular: bool = False
    """Whether polars can read its lines as they stand."""

    @classmethod
    def of(cls, text: str, rules: Overrules) -> "Start":
        hint = re.match(r'"?sep=(.)"?[;,\t]*\n', text)
        skipped = rules.skip_rows if rules.skip_rows is not None else int(bool(hint))
        lines = text[: _EDGE_BYTES * 16].split("\n", skipped + _FIRST_LINES)[skipped:][
            :_FIRST_LINES
        ]
        while len(lines) > 20 and sum(map(len, lines)) > _EDGE_BYTES:
            del lines[max(20, len(lines) // 2) :]
        start, named = "\n".join(lines), rules.delimiter or (hint and hint[1])
        dialect = Dialect.named(named) if named else sniff(start)
        split = list(dialect.split(dialect.regular(start).split("\n")))
        rows: list[Row] = [row for row, _ in split]
        if not any(map(filled, rows)):
            raise InputError("it is empty")
        body = Body.of(rows)
        layout = find_layout(rows, body, rules.header, rules.skip_rows is not None)
        header, width = layout.header, max(body.n_fields, len(layout.header or ()))
        if header is not None and len(header) < width:
            if all(not filled(row[len(header) :]) for row in body.sample):
                width = max(map(len, body.sample))  # each row ends in a separator
            elif len(header) == width - 1 > 1 and len({row[0] for row in body.sample}) == len(
                body.sample
            ):
                header = ["", *header]  # R leaves the column of row names without one
            else:
                raise InputError(
                    f"its header has {counted(len(header), 'name')}, but its rows have {width} "
                    "cells. Quote cells that hold the delimiter, or give --delimiter or --skip-rows"
                )
        first = skipped + (split[layout.first - 1][1] if layout.first else 0)
        return cls(dialect, rows, body, layout, header, width, first)

    def last_lines(self, text: str) -> list[Row]:
        """The lines below the table, at the end of this text."""
        lines = text[-_EDGE_BYTES:].rsplit("\n", _LAST_LINES)[-_LAST_LINES:]
        inside_quotes = [n for n, line in enumerate(lines) if line.count('"') % 2]
        lines = lines[1 + max(inside_quotes, default=-1) :]
        rows: list[Row] = [
            row for row, _ in self.dialect.split([*map(self.dialect.regular, lines)])
        ]
        return rows[len(rows) - count_notes(rows, self.body, self.header) :]

    def options(self, typed: bool) -> dict[str, Any]:
        """For polars. Columns that begin with plain numbers can be `typed` as it reads."""
        plain, gaps = self.plain if typed else ([], [])
        schema = {str(j): pl.Float64 if j in plain else pl.String for j in range(self.width)}
        options = {"schema": schema, "null_values": gaps or None}
        return options | {"separator": self.dialect.separator, "has_header": False}

    @lazy
    def plain(self) -> tuple[set[int], list[str]]:
        """The columns that begin with plain numbers, and the ways in which they spell a gap."""
        rows, columns, gaps = self.rows[self.layout.first :], set(), set[str]()
        for j in range(self.width):
            cells = {row[j] for row in rows if j < len(row)}
            odd = {cell for cell in cells if not _PLAIN_NUMBER.fullmatch(cell)}
            # Beside semicolons, a point may be a thousands mark until a cell shows otherwise.
            proven = self.dialect.delimiter != ";" or any(map(_DECIMAL_POINT.search, cells))
            if proven and cells - odd - {""} and odd <= {"NA", "N/A", "?"}:
                columns.add(j)
                gaps |= odd
        return columns, sorted(gaps)

    @property
    def _could_be_one_column(self) -> bool:
        pairs = self.header is None and self.width == 2 and self.dialect.delimiter == ","
        return pairs and all(COMMA_NUMBER.fullmatch(",".join(row)) for row in self.body.sample)

    def table(
        self,
        cells: pl.DataFrame,
        rules: Overrules,
        encoding: str,
        below: list[Row],
        reread: Any = None,
    ) -> Table:
        cells, header, notes = trimmed(cells, self.header)
        if self.dialect.spaced and (short := cells[:, -1].is_null().arg_true()).len():
            raise InputError(
                f"row {short[0] + 1} has fewer than {self.width} cells, and spaces cannot show "
                "which is missing; write NA there"
            )
        if self._could_be_one_column and not rules.delimiter:
            notes.append("Read two columns; if the comma is a decimal mark, give --delimiter ';'.")
        facts = {"format": "text", "encoding": encoding, "delimiter": self.dialect.delimiter}
        return Table(
            cells, header, rules, facts, passed_over(self.rows, self.layout, below) + notes, reread
        )


def read_text(data: bytes, rules: Overrules) -> Table:
    text, encoding = _decoded(data, rules.encoding)
    start = Start.of(text, rules)
    body = "".join(text.split("\n", start.first_line)[start.first_line :])
    return _carefully(body, start, encoding, rules, ends_file=True)


def read_large_text(path: Path, rules: Overrules) -> Table | None:
    """A tidy file, straight from the disk. None if it needs the care of `read_text`."""
    if (found := start_of_file(path, rules)) is None:
        return None
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _EDGE_BYTES // 8, 0))
        ending = file.read()
    return _quickly(path, *found, rules, ending)


def read_chunk(
    data: bytes, start: Start, encoding: str, rules: Overrules, ends_file: bool
) -> Table:
    """Some whole rows of a file."""
    if table := _quickly(data, start, encoding, rules, data[-_EDGE_BYTES // 8 :] * ends_file):
        return table
    named = rules.encoding or (None if encoding == "utf_8" else encoding)
    return _carefully(_decoded(data, named)[0], start, encoding, rules, ends_file)


def start_of_file(path: Path, rules: Overrules) -> tuple[Start, str] | None:
    """With its encoding. None unless its lines end in the byte of a line feed."""
    with path.open("rb") as file:
        head = file.read(_EDGE_BYTES // 8) + file.readline(_EDGE_BYTES * 16)
        head += b"".join(file.readline(_EDGE_BYTES) for _ in range(20 - head.count(b"\n")))
    if b"\0" in head or head.count(b"\r") not in (0, head.count(b"\r\n")):
        return None
    text, encoding = _decoded(head, rules.encoding)
    start = Start.of(text.rstrip("\n"), rules)
    return replace(
        start, regular=not start.dialect.spaced and start.dialect.regular(text) == text
    ), encoding


def _quickly(
    source: Path | bytes, start: Start, encoding: str, rules: Overrules, ending: bytes
) -> Table | None:
    """polars alone reads rows of UTF-8 that have no notes below them and no surprises."""
    last = ending.partition(b"\n")[2].decode(errors="replace").replace("\r", "").removesuffix("\n")
    if encoding != "utf_8" or not start.regular or (last and start.last_lines(last)):
        return None

    def read(typed: bool) -> pl.DataFrame:
        skipped = start.first_line if isinstance(source, Path) else 0
        return pl.read_csv(source, skip_lines=skipped, glob=False, **start.options(typed))

    try:
        cells = read(typed=rules.decimal != ",")
    except pl.exceptions.PolarsError:
        return None
    if (
        all(column.has_nulls() for column in cells)
        and cells.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    ):
        return None  # a blank row, or one of NA; only its text can tell
    return start.table(cells, rules, encoding, [], lambda: trimmed(read(False), start.header)[0])


def _carefully(text: str, start: Start, encoding: str, rules: Overrules, ends_file: bool) -> Table:
    text = text.rstrip("\n\x1a")
    below = start.last_lines(text) if ends_file else []
    text = text.rsplit("\n", len(below))[0] if text.count("\n") >= len(below) else ""
    if start.dialect.spaced:
        text = re.sub(r"(?m)^(\s*#) .*$", r"\1", text)
    if not (text := start.dialect.regular(text)).strip():
        raise InputError("it has no rows")
    # A quote that starts no cell is a mark for inches or seconds.
    opening = rf'(?m)(^|{re.escape(start.dialect.separator)})"'
    quote = '"' if '"' in text and re.search(opening, text) else None
    # The first line is made whole, since polars takes the table's width from it.
    whole = start.dialect.separator.join("0" * start.width) + "\n"
    try:
        cells = pl.read_csv((whole + text).encode(), quote_char=quote, **start.options(False))
    except pl.exceptions.PolarsError as error:
        raise InputError(_cause(text, start) or first_line(error)) from None
    return start.table(cells[1:], rules, encoding, below)


def _decoded(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with every line end as a line feed, and its encoding."""
    try:
        if encoding is None:
            found = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0)
            encoding = min(found, key=_doubt).encoding
        text, encoding = data.decode(encoding), codecs.lookup(encoding).name.replace("-", "_")
    except (LookupError, ValueError) as error:
        if encoding is None:
            raise InputError(
                "it is not UTF-8, UTF-16, cp1252 or cp932; name its --encoding"
            ) from None
        raise InputError(f"--encoding {encoding} does not suit it ({first_line(error)})") from None
    if "\0" in text:
        raise InputError("it is not a table in a known format, or it needs an --encoding")
    text = text.removeprefix("\ufeff")
    return (re.sub("\r+\n|\r", "\n", text) if "\r" in text else text), encoding


def _doubt(match: charset_normalizer.CharsetMatch) -> tuple[bool, bool]:
    """Valid UTF-8 is next to never anything else, nor is Japanese all in one-byte characters."""
    narrow = match.encoding == "cp932" and not match.multi_byte_usage
    return "utf_8" not in match.could_be_from_charset, narrow


def _cause(text: str, start: Start) -> str | None:
    """The line that polars could not read, which it does not name."""
    lines, before = text.split("\n"), 0
    for row, after in start.dialect.split(lines):
        place = f"line {start.first_line + before + 1}"
        if len(row) > start.width:
            return (
                f"{place} has {len(row)} cells, but the table has {counted(start.width, 'column')}"
            )
        if sum(line.count('"') for line in lines[before:after]) % 2:
            return f"{place} has a quote that is not closed; a quote inside a cell is written twice"
        before = after
    return None
