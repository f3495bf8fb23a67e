"""Tables in workbooks: xlsx, xls and ods."""

import fastexcel
import numpy as np
import polars as pl

from tightbound._io import InputError, Overrules, first_line, limits, xlsx
from tightbound._io.body import Body, Row, filled
from tightbound._io.footers import count_notes
from tightbound._io.layout import find_layout
from tightbound._io.packing import DAMAGE
from tightbound._io.table import Table
from tightbound._io.trimming import passed_over, trimmed
from tightbound._text import suggestion
from tightbound._typing import Indices

_FIRST_ROWS, _LAST_ROWS = 500, 60


def read_sheet(data: bytes, rules: Overrules) -> Table:
    try:
        xlsx.check_extent(data)
        book = fastexcel.read_excel(data)
        name, grid, others = _chosen(book, rules)
    except (fastexcel.FastExcelError, *DAMAGE) as error:
        raise InputError(f"it is not a workbook that can be opened ({first_line(error)})") from None
    rows = _listed(grid.head(_FIRST_ROWS))
    if not any(map(filled, rows)):
        raise InputError(f"sheet {name} is empty")
    body = Body.of(rows)
    layout = find_layout(rows, body, rules.header, rules.skip_rows is not None)
    grid = _spread(grid, xlsx.merged_cells(data, name, rules.skip_rows), layout.first)[
        layout.first :
    ]
    last = _listed(grid.tail(_LAST_ROWS))
    below = last[len(last) - count_notes(last, body, layout.header) :]
    grid, header = grid[: len(grid) - len(below)], layout.header
    width = max(
        (j + 1 for j in range(grid.width) if grid[:, j].count() or (header and header[j].strip())),
        default=1,
    )
    cells, header, notes = trimmed(grid[:, :width], header and header[:width])
    notes = passed_over(rows, layout, below) + notes
    if others:
        notes.append(f"Read sheet {name}; --sheet can name another: {', '.join(others[:10])}.")
    return Table(cells, header, rules, {"format": "workbook", "sheet": name}, notes)


def _chosen(book: fastexcel.ExcelReader, rules: Overrules) -> tuple[str, pl.DataFrame, list[str]]:
    """The named sheet, or the first that is visible and holds more than a note."""
    names, wanted = book.sheet_names, rules.sheet
    if wanted is not None:
        if wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        if wanted not in names:
            raise InputError(f"it has no sheet {wanted}. {suggestion(wanted, names).rstrip('.')}")
        return wanted, _grid(book, wanted, rules), []
    found = []
    for name in names:
        sheet = book.load_sheet(name, header_row=None, n_rows=0)
        shape = sheet.total_height, sheet.width
        found.append(
            (sheet.visible == "visible", min(shape) > 1 and shape[0] > 4, min(shape) > 0, name)
        )
        if all(found[-1]):
            break
    name = max(found, key=lambda each: each[:3])[3]
    return name, _grid(book, name, rules), [other for other in names if other != name]


def _grid(book: fastexcel.ExcelReader, name: str, rules: Overrules) -> pl.DataFrame:
    """Every cell as text. fastexcel rounds a number when it spells it, so those are read again."""
    text, numbers = (
        pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=rules.skip_rows, dtypes=kind))
        for kind in ("string", "float")
    )
    limits.check_columns(text.width)
    columns = []
    for cells, exact in zip(text, numbers, strict=True):
        rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        spelled = exact.cast(pl.String).zip_with(rounded, cells)
        columns.append(spelled.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
    return pl.DataFrame(columns)


def _listed(grid: pl.DataFrame) -> list[Row]:
    return list(grid.fill_null("").iter_rows())


def _spread(grid: pl.DataFrame, merged: list[xlsx.Merged], first: int) -> pl.DataFrame:
    """Below the header, a merged cell's value holds in each of its rows that is not all blank."""
    if not merged:
        return grid
    own, sources = np.arange(grid.height), dict[int, Indices]()
    is_blank = grid.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    for column, top, bottom in merged:
        if 0 <= column < grid.width and top >= first:
            if column not in sources:
                sources[column] = own.copy()
            sources[column][top : bottom + 1] = top
    return grid.with_columns(
        grid[:, column].fill_null(grid[:, column].gather(np.where(is_blank, own, rows)))
        for column, rows in sources.items()
    )
