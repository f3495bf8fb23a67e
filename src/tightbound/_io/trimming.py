"""From all the cells below a header to the table's own, with a note of each thing left out."""

from collections.abc import Sequence

import polars as pl

from tightbound._io import InputError, counted, limits
from tightbound._io.body import Row, filled
from tightbound._io.footers import TOTAL
from tightbound._io.layout import Layout
from tightbound._io.spelling import kind_of
from tightbound._io.table import column_names


def passed_over(rows: Sequence[Row], layout: Layout, below: Sequence[Row]) -> list[str]:
    parts = {
        "above the table": rows[: layout.top],
        "of units or subheadings": [rows[n] for n in layout.skipped],
        "below the table": below,
    }
    notes, names = [], [cell for cell in layout.header or () if cell.strip()]
    if names and all(kind_of(name) == "number" for name in names):
        notes.append(
            "Took the first row, of numbers, as the header; if it is data, give --no-header."
        )
    for place, part in parts.items():
        if lines := [" ".join(filter(None, map(str.strip, row))) for row in part if filled(row)]:
            start = lines[0][:40] + "…" * (len(lines[0]) > 40)
            notes.append(f"Skipped {counted(len(lines), 'line')} {place}, from {start!r}.")
    return notes


def trimmed(
    cells: pl.DataFrame, header: list[str] | None
) -> tuple[pl.DataFrame, list[str] | None, list[str]]:
    """Without a left margin, blank rows, comments or repeats of the header. Names the columns."""
    text = [column for column in cells if column.dtype == pl.String]
    if any(int(column.str.len_bytes().max() or 0) > limits.LONGEST_CELL for column in text):  # type: ignore[arg-type]
        raise limits.long_cell()
    margin = 0
    while (
        margin < cells.width - 1
        and not cells[:, margin].count()
        and not "".join((header or [])[margin : margin + 1]).strip()
    ):
        margin += 1
    cells, header = cells[:, margin:], header and header[margin:]
    cells.columns = column_names(header, cells.width)

    notes, first = [], cells.to_series()
    unwanted = {"blank row": _where_all_blank(cells, _is_blank(first))}
    if first.dtype == pl.String and cells.width > 1:
        unwanted["comment"] = _where_all_blank(cells[:, 1:], first.str.contains(r"^\s*#(\s|$)"))
    if header and len(text) >= cells.width and cells.width > 1:
        again = cells.with_row_index("\0").filter(first.fill_null("") == header[0])
        same = [
            row[0]
            for row in again.head(10_000).iter_rows()
            if [c or "" for c in row[1 : len(header) + 1]] == header
        ]
        unwanted["repeated header"] = pl.Series(same, dtype=pl.get_index_type())
    for what, rows in unwanted.items():
        if len(rows):
            notes.append(f"Skipped {counted(len(rows), what)}.")
    if notes:
        cells = cells.filter(
            pl.repeat(True, len(cells), eager=True).scatter(
                pl.concat(unwanted.values()).unique(), False
            )
        )
    labels = next(
        (column for column in cells if column.dtype == pl.String), pl.Series([], dtype=pl.String)
    )
    if n_totals := labels.head(100_000).str.contains(f"^(?:{TOTAL.pattern})$").sum():
        notes.append(
            f"Kept {counted(int(n_totals), 'row')} labelled as a total; delete any that is no data."
        )
    if cells.is_empty():
        raise InputError("it has no rows")
    return cells, header, notes


def _where_all_blank(cells: pl.DataFrame, among: pl.Series) -> pl.Series:
    rows = among.fill_null(False).arg_true()
    for column in cells:
        if rows.is_empty():
            break
        rows = rows.filter(_is_blank(column.gather(rows)))
    return rows


def _is_blank(cells: pl.Series) -> pl.Series:
    return (
        (cells.str.strip_chars() == "").fill_null(True)
        if cells.dtype == pl.String
        else cells.is_null()
    )
