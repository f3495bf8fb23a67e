"""Tables in text."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import polars as pl

from tightbound._io import InputError, Overrules, counted, first_line
from tightbound._io.dialects import Dialect, sniff
from tightbound._io.layout import Body, Layout, Row, count_notes, filled, find_layout
from tightbound._io.table import Table
from tightbound._io.trimming import passed_over, trimmed

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
_FIRST_LINES, _LAST_LINES, _EDGE_BYTES = 1000, 60, 1 << 20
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
                    f"its header has {counted(len(header), 'name')}, but its rows have {width} cells. "
                    "Quote the cells that hold the delimiter, or give --delimiter or --skip-rows"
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
        return rows[len(rows) - count_notes(rows, self.body) :]

    def options(self, typed: bool) -> dict[str, Any]:
        """For polars. Columns that begin with plain numbers can be `typed` as it reads."""
        schema: dict[str, Any] = dict.fromkeys(map(str, range(self.width)), pl.String)
        rows, gaps = self.rows[self.layout.first :], set()
        for j in range(self.width if typed else 0):
            cells = {row[j] for row in rows if j < len(row)}
            odd = {cell for cell in cells if not _PLAIN_NUMBER.fullmatch(cell)}
            proven = self.dialect.delimiter != ";" or any(
                re.search(r"\.(\d\d?|\d{4,})$", c) for c in cells
            )
            if proven and cells - odd - {""} and all(cell in ("NA", "N/A", "?") for cell in odd):
                schema[str(j)], gaps = pl.Float64, gaps | odd
        options = {"schema": schema, "null_values": sorted(gaps) or None}
        return options | {"separator": self.dialect.separator, "has_header": False}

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
                f"row {short[0] + 1} has fewer than {self.width} cells, and spaces cannot show which "
                "is missing; write NA there"
            )
        facts = {"format": "text", "encoding": encoding, "delimiter": self.dialect.delimiter}
        return Table(
            cells, header, rules, facts, passed_over(self.rows, self.layout, below) + notes, reread
        )


def read_text(data: bytes, rules: Overrules) -> Table:
    text, encoding = _decoded(data, rules.encoding)
    start = Start.of(text, rules)
    text = "".join(text.split("\n", start.first_line)[start.first_line :]).rstrip("\n\x1a")
    below = start.last_lines(text)
    text = text.rsplit("\n", len(below))[0] if text.count("\n") >= len(below) else ""
    if start.dialect.spaced:
        text = re.sub(r"(?m)^(\s*#) .*$", r"\1", text)
    if not (text := start.dialect.regular(text)).strip():
        raise InputError("it has no rows")
    # A quote that starts no cell is a mark for inches or seconds.
    quoted = (
        re.search(rf'(?m)(^|{re.escape(start.dialect.separator)})"', text) if '"' in text else None
    )
    # The first line is made whole, since polars takes the table's width from it.
    whole = start.dialect.separator.join("0" * start.width) + "\n"
    try:
        cells = pl.read_csv(
            (whole + text).encode(), quote_char='"' if quoted else None, **start.options(False)
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(_cause(text, start) or first_line(error)) from None
    return start.table(cells[1:], rules, encoding, below)


def read_large_text(path: Path, rules: Overrules) -> Table | None:
    """A tidy file, straight from the disk. None if it needs the care of `read_text`."""
    if (start := tidy_start(path, rules)) is None:
        return None

    def read(typed: bool) -> pl.DataFrame:
        return pl.read_csv(path, skip_lines=start.first_line, glob=False, **start.options(typed))

    try:
        cells = read(typed=rules.decimal != ",")
    except pl.exceptions.PolarsError:
        return None
    if (
        cells.to_series().has_nulls()
        and cells.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    ):
        return None  # a blank row, or one of NA; only its text can tell
    return start.table(cells, rules, "utf_8", [], lambda: trimmed(read(False), start.header)[0])


def tidy_start(path: Path, rules: Overrules) -> Start | None:
    """Of a file whose two ends are UTF-8 that polars can read as it stands, with no notes below."""
    with path.open("rb") as file:
        head = file.read(_EDGE_BYTES // 8) + file.readline(_EDGE_BYTES * 16)
        head += b"".join(file.readline(_EDGE_BYTES) for _ in range(20 - head.count(b"\n")))
        file.seek(max(path.stat().st_size - _EDGE_BYTES // 8, 0))
        tail = file.read().partition(b"\n")[2]
    if b"\0" in head or head.count(b"\r") not in (0, head.count(b"\r\n")):
        return None
    text, encoding = _decoded(head, rules.encoding)
    start = Start.of(text.rstrip("\n"), rules)
    tidy = encoding == "utf_8" and not start.dialect.spaced and start.dialect.regular(text) == text
    ending = tail.decode(errors="replace").replace("\r", "").removesuffix("\n")
    return start if tidy and not (ending and start.last_lines(ending)) else None


def _decoded(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with every line end as a line feed, and its encoding."""
    try:
        if encoding is None:
            found = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0)
            # Bytes that are valid UTF-8 are next to never anything else.
            encoding = min(
                found, key=lambda match: "utf_8" not in match.could_be_from_charset
            ).encoding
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
