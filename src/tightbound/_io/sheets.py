"""Tables in workbooks: xlsx, xls and ods."""

import io
import re
import zipfile

import fastexcel
import polars as pl

from tightbound._io import InputError, Overrules, first_line, limits
from tightbound._io.layout import Body, Row, count_notes, filled, find_layout
from tightbound._io.packing import DAMAGE
from tightbound._io.table import Table
from tightbound._io.trimming import passed_over, trimmed
from tightbound._text import suggestion

_FIRST_ROWS, _LAST_ROWS = 500, 60


def read_sheet(data: bytes, rules: Overrules) -> Table:
    try:
        _check_extent(data)
        book = fastexcel.read_excel(data)
        name, grid, others = _chosen(book, rules)
    except (fastexcel.FastExcelError, *DAMAGE) as error:
        raise InputError(f"it is not a workbook that can be opened ({first_line(error)})") from None
    rows = _listed(grid.head(_FIRST_ROWS))
    if not any(map(filled, rows)):
        raise InputError(f"sheet {name} is empty")
    body = Body.of(rows)
    layout = find_layout(rows, body, rules.header, rules.skip_rows is not None)
    grid = grid[layout.first :]
    last = _listed(grid.tail(_LAST_ROWS))
    below = last[len(last) - count_notes(last, body) :]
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


def _check_extent(data: bytes) -> None:
    """A sheet is held as a full rectangle, so one far cell in a tiny file could fill the memory."""
    if not zipfile.is_zipfile(file := io.BytesIO(data)):
        return
    archive = zipfile.ZipFile(file)
    for member in filter(re.compile(r"xl/worksheets/[^/]*\.xml").match, archive.namelist()):
        xml = archive.read(member)
        letters = max(
            set(re.findall(rb' r="([A-Z]{2,3})\d', xml)), key=lambda s: (len(s), s), default=b"Z"
        )
        width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(letters)))
        height = max(map(int, re.findall(rb'row r="(\d{1,9})"', xml)), default=0)
        if width * height > limits.MOST_SHEET_CELLS:
            raise InputError(
                f"a sheet spans {height:,} rows by {width:,} columns, and the limit is "
                f"{limits.MOST_SHEET_CELLS:,} cells; clear any stray cell far from the table"
            )
