"""What the rows of a table are like, and whether another row is one of them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high, median_low

from tightbound._io.spelling import kind_of

Row = Sequence[str]

NOTE = re.compile(r"(?i)[*#†©]|(sources?|notes?|quelle|copyright)\b|.*(: |:$|：)|(\S+ ){5}")
_BODY_ROWS, _COLUMNS_SEEN = 40, 300
_PLAIN = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})?")


@dataclass(frozen=True)
class Body:
    """What a typical row is like."""

    kinds: list[str]
    n_fields: int
    n_filled: int
    sample: list[Row]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Body":
        """From the later rows of a file's start, where titles have ended."""
        rows = [row for row in rows if filled(row)]
        rows = [row for row in rows if not is_comment(row)] or rows
        sample = rows[min(len(rows) // 3 + 1, len(rows) - 1) :]
        sample = sample[:: 1 + len(sample) // _BODY_ROWS]
        kinds = []
        for j in range(min(max(map(len, sample)), _COLUMNS_SEEN)):
            found = Counter(kind_of(row[j]) for row in sample if j < len(row))
            del found["empty"], found["missing"]
            kinds.append(
                max(found, key=lambda kind: (found[kind], kind != "text"), default="empty")
            )
        return cls(kinds, median_high(map(len, sample)), median_low(map(filled, sample)), sample)

    @property
    def typed(self) -> int:
        return self.kinds.count("number") + self.kinds.count("date")

    def agreement(self, row: Row) -> tuple[int, int]:
        """How many cells in the columns of numbers and dates are such, and how many are not."""
        fits = [
            found == kind
            for found, kind in zip(map(kind_of, row), self.kinds, strict=False)
            if kind in ("number", "date") and found not in ("empty", "missing")
        ]
        return sum(fits), len(fits) - sum(fits)

    def is_data(self, row: Row) -> bool:
        """Whether this is surely a row of the table."""
        fitting, others = self.agreement(row)
        return fitting > others and 2 * filled(row) > self.n_filled

    def names_columns(self, row: Row) -> bool:
        if self.typed:
            fitting, others = self.agreement(row)
            return others >= max(fitting, 1)
        seen_below = (
            any(cell in other[j : j + 1] for other in self.sample)
            for j, cell in enumerate(row[: len(self.kinds)])
        )
        return 2 * sum(seen_below) < len(self.kinds)

    def names_in_numbers(self, row: Row) -> bool:
        """Years, positions and wavelengths, which step evenly or are unlike their columns."""
        pairs = enumerate(zip(row, self.kinds, strict=False))
        places = [j for j, (cell, kind) in pairs if kind == "number" == kind_of(cell)]

        def cells_of(each: Row) -> list[str]:
            return [each[j].strip() for j in places if j < len(each)]

        if not (names := cells_of(row)) or not all(map(_PLAIN.fullmatch, names)):
            return False
        below = [cell for other in self.sample if other != row for cell in cells_of(other)]
        fractions = sum("." in cell or "," in cell for cell in below)
        unlike = all(map(str.isdigit, names)) and fractions > 0.7 * len(below)
        if _is_series(names) and (unlike or len(names) > 4):
            return sum(_is_series(cells_of(other)) for other in self.sample) <= (row in self.sample)
        if all(map(_is_year, names)):
            return not any(map(_is_year, below))
        rising = len(names) > 2 and all(float(a) < float(b) for a, b in pairwise(names))
        if unlike:
            return rising or self.agreement(row)[1] > 0
        has_a_corner = self.kinds[0] == "number" and row[0].replace(" ", "_").isidentifier()
        return rising and has_a_corner and all(map(str.isdigit, names))


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].lstrip().startswith(("#", "//")) and kind_of(row[0]) != "missing"


def _is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*(19|20)\d\d\s*", cell))


def _is_series(cells: list[str]) -> bool:
    try:
        steps = {round(b - a, 6) for a, b in pairwise(map(float, cells))}
    except ValueError:
        return False
    counts = (
        steps == {1} and "." not in "".join(cells) and (cells[0] in ("0", "1") or len(cells) > 2)
    )
    return counts or (len(cells) > 3 and len(steps) == 1 and 0 not in steps)
