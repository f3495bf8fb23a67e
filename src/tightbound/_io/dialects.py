"""What separates the cells of a text file."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tightbound._io import InputError, limits
from tightbound._io.body import Body, filled
from tightbound._io.layout import find_layout

SPACES, WIDE_SPACES, NOTHING = "spaces", "two spaces", "none"
COMMA_NUMBER = re.compile(r"-?(0|[1-9]\d*),\d+")
_UNIT = "\x1f"  # ASCII's own separator, which stands for any of those three
_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": SPACES, " ": SPACES}
_QUOTED = r'"(?:[^"]|"")*+"'
_RUNS = {SPACES: r"[ \t]++", WIDE_SPACES: r"[ \t]{2,}+|\t"}


@dataclass(frozen=True)
class Dialect:
    delimiter: str

    @classmethod
    def named(cls, name: str) -> "Dialect":
        delimiter = _NAMED.get(name, name)
        if delimiter not in (SPACES, WIDE_SPACES, NOTHING) and (
            len(delimiter.encode()) != 1 or delimiter in '"\r\n'
        ):
            raise InputError(f"--delimiter must be one ASCII character, tab or space; got {name!r}")
        return cls(delimiter)

    @property
    def separator(self) -> str:
        return self.delimiter if len(self.delimiter) == 1 else _UNIT

    @property
    def spaced(self) -> bool:
        return self.delimiter in _RUNS

    def regular(self, text: str) -> str:
        """As polars can read it: one separator between cells, and no spaces outside quotes."""
        if self.spaced:
            text = "\n".join(line.strip(" \t") for line in text.split("\n"))
            quoted = r'(?<!\S)("[^"\n]*")'
            return re.sub(
                f"{quoted}|{_RUNS[self.delimiter]}", lambda match: match[1] or _UNIT, text
            )
        if ' "' not in text and '" ' not in text:
            return text
        edge = re.escape(self.separator)
        return re.sub(rf"(?m)(?:^|(?<={edge})) *+({_QUOTED}) *+(?={edge}|$)", r"\1", text)

    def split(self, lines: Sequence[str]) -> Iterator[tuple[list[str], int]]:
        """Each row of some regular lines, and the line after it."""
        reader = csv.reader((f"{line}\n" for line in lines), delimiter=self.separator)
        try:
            for row in reader:
                limits.check_columns(len(row))
                if self.spaced and row[:1] == ["#"]:  # a comment's mark is no cell of its own
                    row = [" ".join(row[:2]), *row[2:]]
                yield row, reader.line_num
        except csv.Error:
            raise limits.long_cell() from None


def sniff(start: str) -> Dialect:
    """The delimiter that leaves the most cells as numbers and dates, under a header that fits."""
    lines = start.split("\n")[:400]
    if all(map(COMMA_NUMBER.fullmatch, filter(None, lines))):
        # Whole numbers have leading zeros only to make them all one length, as months have.
        ends = [line.partition(",")[2] for line in lines if line]
        if len(set(map(len, ends))) > 1 and any(re.match(r"0\d", end) for end in ends):
            return Dialect(NOTHING)
    merits = {
        d: _merit(Dialect(d), lines)
        for d in ["\t", ";", "|", ",", NOTHING]
        if d in start or d == NOTHING
    }
    best = max(merits, key=lambda delimiter: sum(merits[delimiter]))
    # Spaces also lie inside names, dates and large numbers, so they separate only as a last resort.
    if (
        best == ","
        and merits[best][0] < 1
        and re.search(r"(?m)^ *-?\d+,\d+( +-?\d+,\d+)+ *$", start)
    ):
        merits[SPACES] = _merit(Dialect(SPACES), lines)
    elif merits[best][0] < 0.15:
        merits |= {delimiter: _merit(Dialect(delimiter), lines) for delimiter in _RUNS}
        if best != NOTHING:
            merits[best] = merits[best][0] + 0.3, merits[best][1]
    return Dialect(max(merits, key=lambda delimiter: sum(merits[delimiter])))


def _merit(dialect: Dialect, lines: list[str]) -> tuple[float, float]:
    lines = [line[:20_000] for line in lines]  # the start of a long line tells as much
    rows = [row for row, _ in dialect.split(dialect.regular("\n".join(lines)).split("\n"))]
    if not any(map(filled, rows)):
        return -1.0, 0.0
    body = Body.of(rows)
    even = sum(len(row) == body.n_fields for row in body.sample) / len(body.sample)
    if dialect.delimiter != NOTHING and (body.n_fields == 1 or (dialect.spaced and even < 0.6)):
        return -1.0, 0.0
    header = find_layout(rows, body, None, False).header
    fits = header is not None and len(header) >= body.n_fields >= filled(header)
    typed = body.typed / max(len(body.kinds) - body.kinds.count("empty"), 1)
    titled = header is not None and len(rows[0]) == 1  # more likely the name of a lone column
    if not typed and (dialect.delimiter == NOTHING or (dialect.spaced and (titled or not fits))):
        return 0.0, -0.1 * dialect.spaced
    return typed, 0.25 * fits + 0.01 * (dialect.delimiter != NOTHING and even > 0.8)
