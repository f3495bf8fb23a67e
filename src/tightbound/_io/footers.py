"""The notes and totals below a table."""

import re
from collections.abc import Sequence

from tightbound._io.body import NOTE, Body, Row, filled

_CREDIT = re.compile(r"(?i)(data )?(sources?|notes?|quelle) ?:|©")
MARGIN = "All"  # pandas' name for the last row and the last column of a pivot table
TOTAL = re.compile(r"(?i)((grand|sub)[- ]?)?(totals?|sum|summe|gesamt|合計|総計):?")
_STATISTIC = re.compile(r"(?i)(average|mean|median|st(an)?d(ard|ev)?\.?( dev(iation|\.)?)?|平均):?")


def count_notes(rows: Sequence[Row], body: Body, header: Row | None) -> int:
    """How many of a file's last rows lie below the table. A row of totals is one of them."""
    double_spaced = sum(not filled(row) for row in rows) > len(rows) / 3
    end = len(rows)  # of the table, as far as is known
    for n, row in reversed(list(enumerate(rows))):
        is_last = n == end - 1
        if not (cells := [cell.strip() for cell in row if cell.strip()]):
            if is_last or (not double_spaced and _are_no_data(rows[n:], body)):
                end = n
        elif is_last and (_is_total(cells[0], rows[:n], header) or _CREDIT.match(cells[0])):
            end = n
        elif body.is_data(row) or (not body.typed and len(cells) >= body.n_filled):
            break
        elif is_last and _is_remark(row, cells[0], body):
            end = n
    return len(rows) - end


def _are_no_data(rows: Sequence[Row], body: Body) -> bool:
    if body.typed:
        return not any(map(body.is_data, rows))
    return all(2 * filled(row) <= body.n_filled for row in rows)


def _is_remark(row: Row, first: str, body: Body) -> bool:
    fitting, others = body.agreement(row)
    short = len(row) == 1 < body.n_fields or (others and filled(row) < body.n_filled)
    return not fitting and bool(short or NOTE.match(first))


def _is_total(label: str, earlier: Sequence[Row], header: Row | None) -> bool:
    """SD is also a state, so it counts only straight below another statistic."""
    before = next((cell.strip() for row in earlier[-1:] for cell in row if cell.strip()), "")
    is_statistic = _STATISTIC.fullmatch(before if label in ("SD", "sd") else label)
    is_margin = label == MARGIN and header is not None and header[-1] == MARGIN
    named = TOTAL.fullmatch(label) or is_statistic or is_margin
    return bool(named) and not any(label in row for row in earlier)
