"""Where a table lies among rows of cells: its titles, its header, its rows and its notes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high, median_low

from tightbound._io.spelling import kind_of

Row = Sequence[str]

_BODY_ROWS, _COLUMNS_SEEN = 40, 300
_NOTE = re.compile(r"(?i)[*#†©]|(sources?|notes?|quelle|copyright)\b|.*(: |:$|：)|(\S+ ){5}")
_CREDIT = re.compile(r"(?i)(data )?(sources?|notes?|quelle) ?:|©")
TOTAL = re.compile(r"(?i)((grand|sub)[- ]?)?(totals?|sum|summe|gesamt|合計|総計):?")
_STATISTIC = re.compile(r"(?i)(average|mean|median|st(an)?d(ard|ev)?\.?( dev(iation|\.)?)?|平均):?")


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
        pairs = [
            (kind_of(c), k)
            for c, k in zip(row, self.kinds, strict=False)
            if k in ("number", "date")
        ]
        present = [found == kind for found, kind in pairs if found not in ("empty", "missing")]
        return sum(present), len(present) - sum(present)

    def is_data(self, row: Row) -> bool:
        """Whether this is surely a row of the table."""
        fitting, others = self.agreement(row)
        return fitting > others and 2 * filled(row) > self.n_filled

    def names_columns(self, row: Row) -> bool:
        if self.typed:
            fitting, others = self.agreement(row)
            return others >= max(fitting, 1)
        columns = (
            {other[j] for other in self.sample if j < len(other)} for j in range(len(self.kinds))
        )
        return 2 * sum(cell in cells for cell, cells in zip(row, columns, strict=False)) < len(
            self.kinds
        )

    def names_in_numbers(self, row: Row) -> bool:
        """Years, positions and wavelengths, which step evenly or are unlike their columns."""
        pairs = enumerate(zip(row, self.kinds, strict=False))
        cells = {
            j: cell.strip()
            for j, (cell, kind) in pairs
            if kind == "number" and kind_of(cell) == "number"
        }
        if not cells or not all(
            re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", cell) for cell in cells.values()
        ):
            return False
        below = [other[j] for other in self.sample if other != row for j in cells if j < len(other)]
        whole = all(cell.isdigit() for cell in cells.values())
        unlike = whole and 10 * sum("." in cell or "," in cell for cell in below) > 7 * len(below)
        if _is_series(names := list(cells.values())) and (unlike or len(names) > 4):
            others = ([other[j].strip() for j in cells if j < len(other)] for other in self.sample)
            return sum(map(_is_series, others)) <= (row in self.sample)
        if all(map(_is_year, names)):
            return not any(map(_is_year, below))
        rising = len(names) > 2 and all(float(a) < float(b) for a, b in pairwise(names))
        return unlike and (rising or self.agreement(row)[1] > 0)


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    top: int
    """The row at which the header begins or, with none, the table."""
    first: int
    """The first row of data."""


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].lstrip().startswith(("#", "//")) and kind_of(row[0]) != "missing"


def find_layout(rows: Sequence[Row], body: Body, header: bool | None, at_top: bool) -> Layout:
    """`header` says whether there is one, if known. `at_top` says that there are no titles."""
    present = [n for n, row in enumerate(rows) if filled(row)]
    if at_top or len(present) == 1:
        row = rows[present[0]]
        named = _all_text(row) or body.names_columns(row) or body.names_in_numbers(row)
        return _from_row(rows, present[0], named if header is None else header)
    enough = min(max(2, 0.6 * body.n_filled), body.n_filled)
    broad = [n for n in present if filled(rows[n]) >= enough and not is_comment(rows[n])]
    if body.typed:
        data = (n for n in present if body.is_data(rows[n]) and not _is_caption(rows[n], body))
        sure = next(data, present[-1])
    else:
        sure = 1 + next(iter(broad), present[0])
    above = [n for n in present if n < sure]
    if header is False:
        return _from_row(rows, next((n for n in broad if n < sure), min(sure, present[-1])), False)
    naming = [n for n in above if body.names_columns(rows[n]) and not is_comment(rows[n])]
    wordy = [n for n in naming if not body.agreement(rows[n])[0]]
    if candidates := [n for n in wordy if n in broad] or [n for n in naming if n in broad]:
        return _with_header(rows, body, candidates, wordy)
    names = _uncommented(rows[above[-1]]) if above and is_comment(rows[above[-1]]) else []
    if len(names) == body.n_fields:
        return Layout(names, above[-1], above[-1] + 1)
    if sure < len(rows) and body.names_in_numbers(rows[sure]):
        return _from_row(rows, sure, True)
    if above and above[-1] in wordy and _could_be_header(rows[above[-1]], body):
        return _from_row(rows, above[-1], True)
    first = next((n for n in above if _could_be_data(rows[n], body)), min(sure, present[-1]))
    return _from_row(rows, first, bool(header))


def count_notes(rows: Sequence[Row], body: Body) -> int:
    """How many of a file's last rows lie below the table. A row of totals is one of them."""
    spaced = sum(not filled(row) for row in rows) > len(rows) / 3
    count = 0
    for n in range(len(rows) - 1, -1, -1):
        row, cells = rows[n], [cell.strip() for cell in rows[n] if cell.strip()]
        if not cells:
            count += count == len(rows) - 1 - n
            if (
                not spaced
                and all(not body.is_data(each) for each in rows[n:])
                and (body.typed or all(2 * filled(each) <= body.n_filled for each in rows[n:]))
            ):
                count = len(rows) - n
            continue
        fitting, others = body.agreement(row)
        is_last = count == len(rows) - 1 - n
        if is_last and (_is_total(cells[0], rows[:n], body) or _CREDIT.match(cells[0])):
            count += 1
        elif body.is_data(row) or (not body.typed and len(cells) >= body.n_filled):
            break
        elif is_last and not fitting:
            short = len(row) == 1 < body.n_fields or (others and len(cells) < body.n_filled)
            count += bool(short or _NOTE.match(cells[0]))
    return count


def _from_row(rows: Sequence[Row], top: int, named: bool) -> Layout:
    return Layout(list(rows[top]) if named else None, top, top + named)


def _could_be_header(row: Row, body: Body) -> bool:
    """Of a row with too few names: one is missing, or it has several and none is a sentence."""
    whole = len(row) >= body.n_fields and filled(row) >= body.n_filled - 1
    return whole or (filled(row) > 1 and not any(c.startswith(" ") or _NOTE.match(c) for c in row))


def _with_header(
    rows: Sequence[Row], body: Body, candidates: list[int], naming: list[int]
) -> Layout:
    """Of several rows of names the fullest is the header. Those below it tell repeats apart."""
    run = candidates[-1:]
    while run[0] - 1 in candidates:
        run.insert(0, run[0] - 1)

    def merit(n: int) -> tuple[bool, int, int]:
        words = sum(kind_of(cell) == "text" for cell in rows[n])
        return not _is_caption(rows[n], body), min(filled(rows[n]), len(body.kinds)), words

    main = last = max(run, key=merit)
    while last + 1 < len(rows) and _is_subheading(rows[last + 1], body, last + 1 in naming):
        last += 1
    names, counts = list(rows[main]), Counter(rows[main])
    for row in rows[main + 1 : last + 1]:
        for j, cell in enumerate(row[: len(names)]):
            if cell.strip() and (counts[rows[main][j]] > 1 or not rows[main][j].strip()):
                names[j] = cell
    return Layout(names, main, last + 1)


def _is_subheading(row: Row, body: Body, wordy: bool) -> bool:
    """Units, or a rule of dashes; but not a first row of data with a stray word."""
    cells = [
        (cell.strip(), kind) for cell, kind in zip(row, body.kinds, strict=False) if cell.strip()
    ]
    if not wordy:
        return bool(cells) and all(re.fullmatch(r":?[-=]{3,}:?", cell) for cell, _ in cells)
    words = [cell for cell, kind in cells if kind != "text"]
    if all(word[0] in "([" for word in words):
        return True
    labelled = len(words) < len(cells)
    return not any(re.match(r"\W*\d", word) for word in words) and (
        not labelled or len(set(words)) > 1
    )


def _is_caption(row: Row, body: Body) -> bool:
    """A label and its value, or a sentence that happens to hold the separator."""
    first = next(cell.strip() for cell in row if cell.strip())
    return (
        first.endswith(":")
        or (": " in first and body.kinds[0] != "text")
        or (is_comment(row) and body.kinds[0] != "text")
    )


def _could_be_data(row: Row, body: Body) -> bool:
    if is_comment(row) or len(row) < body.n_fields:
        return False
    fitting, others = body.agreement(row)
    return bool(fitting or (not others and (filled(row) > 1 or body.n_filled == 1)))


def _is_total(label: str, earlier: Sequence[Row], body: Body) -> bool:
    """SD is also a state, so it counts only straight below another statistic."""
    before = next((cell.strip() for row in earlier[-1:] for cell in row if cell.strip()), "")
    named = TOTAL.fullmatch(label) or _STATISTIC.fullmatch(
        before if label in ("SD", "sd") else label
    )
    return bool(named) and not any(label in row for row in earlier)


def _uncommented(row: Row) -> list[str]:
    first = row[0].strip().lstrip("#/").strip()
    return [first or row[0], *row[1:]] if first or len(row) == 1 else list(row)


def _all_text(row: Row) -> bool:
    return all(kind_of(cell) in ("text", "empty") for cell in row)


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
