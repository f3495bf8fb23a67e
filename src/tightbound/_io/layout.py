"""Where a table begins among rows of cells: its titles, its header and its first row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tightbound._io.body import NOTE, Body, Row, filled, is_comment
from tightbound._io.spelling import kind_of


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    top: int
    """The row at which the header begins or, with none, the table."""
    first: int
    """The first row of data."""
    skipped: Sequence[int] = ()
    """The rows in between that gave no names, such as units."""


def find_layout(rows: Sequence[Row], body: Body, header: bool | None, at_top: bool) -> Layout:
    """`header` says whether there is one, if known. `at_top` says that there are no titles."""
    present = [n for n, row in enumerate(rows) if filled(row)]
    if header is not False and (stacked := _stacked(rows, present[0], body)):
        return stacked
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


def _from_row(rows: Sequence[Row], top: int, named: bool) -> Layout:
    return Layout(list(rows[top]) if named else None, top, top + named)


def _stacked(rows: Sequence[Row], top: int, body: Body) -> Layout | None:
    """Levels of names and then a row that names the index, as pandas writes a pivoted table."""
    for last in range(top + 2, min(top + 5, len(rows) - 1)):
        levels, index = rows[top:last], rows[last]
        n_index = filled(index) or next(j for j, cell in enumerate(levels[0]) if cell.strip())
        rectangular = all(len(row) == body.n_fields for row in (*levels, index))
        only_names_index = 0 < n_index < len(index) - 1 and not filled(index[n_index:])
        if rectangular and only_names_index and _are_levels(levels, n_index, body):
            upper = (_carried_right(row[n_index:]) for row in levels[:-1])
            parts = zip(*upper, levels[-1][n_index:], strict=True)
            corner = (index if filled(index) else levels[-1])[:n_index]
            return Layout([*corner, *(" ".join(p).strip() for p in parts)], top, last + 1)
    return None


def _carried_right(names: Row) -> Row:
    """A merged cell names all the columns up to the next."""
    carried: list[str] = []
    for name in names:
        carried.append(name or "".join(carried[-1:]))
    return carried


def _are_levels(levels: Sequence[Row], n_index: int, body: Body) -> bool:
    """The first groups the columns, and no other could be a row of data."""
    top, *lower = levels
    sizes = Counter(_carried_right(top[n_index:]))
    is_title = len(sizes) == 1 and "" in top[n_index:]
    if "" in sizes or is_title or max(sizes.values()) < 2 or not body.typed:
        return False
    if any(filled(level[: n_index - 1]) for level in levels):
        return False
    # Years and the like are names only under groups, and beside an empty corner.
    may_count = min(sizes.values()) > 1 and not top[n_index - 1]
    return all(
        (body.names_columns(level) and not body.agreement(level)[0])
        or (may_count and all(cell.isdigit() for cell in level[n_index:] if cell))
        for level in lower
    )


def _could_be_header(row: Row, body: Body) -> bool:
    """Of a row with too few names: one is missing, or it has several and none is a sentence."""
    whole = len(row) >= body.n_fields and filled(row) >= body.n_filled - 1
    return whole or (filled(row) > 1 and not any(c.startswith(" ") or NOTE.match(c) for c in row))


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
    return Layout(names, main, last + 1, range(main + 1, last + 1))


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


def _uncommented(row: Row) -> list[str]:
    first = row[0].strip().lstrip("#/").strip()
    return [first or row[0], *row[1:]] if first or len(row) == 1 else list(row)


def _all_text(row: Row) -> bool:
    return all(kind_of(cell) in ("text", "empty") for cell in row)
