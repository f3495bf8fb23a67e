"""What an xlsx file says that fastexcel does not pass on. Other workbooks say nothing here."""

import io
import re
import zipfile
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from tightbound._io import InputError, limits

_SHEET = re.compile(r"xl/worksheets/[^/]*\.xml")
_DOWN_ONE_COLUMN = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):\1(\d{1,7})"')
_WITH_A_VALUE = re.compile(
    rb'c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>\s*(?:<f[^>]*>(?:[^<]*</f>)?\s*)?<(?:v>[^<]|is>)'
)


class Merged(NamedTuple):
    """Cells of one column. Places count from the first column in use, and the first row read."""

    column: int
    top: int
    bottom: int


def check_extent(data: bytes) -> None:
    """A sheet is held as a full rectangle, so one far cell in a tiny file could fill the memory."""
    if not zipfile.is_zipfile(file := io.BytesIO(data)):
        return
    archive = zipfile.ZipFile(file)
    for xml in map(archive.read, filter(_SHEET.match, archive.namelist())):
        width = max(map(_number, set(re.findall(rb' r="([A-Z]{2,3})\d', xml))), default=26)
        height = max(map(int, re.findall(rb'row r="(\d{1,9})"', xml)), default=0)
        if width * height > limits.MOST_SHEET_CELLS:
            raise InputError(
                f"a sheet spans {height:,} rows by {width:,} columns, and the limit is "
                f"{limits.MOST_SHEET_CELLS:,} cells; clear any stray cell far from the table"
            )


def merged_cells(data: bytes, sheet: str, skip_rows: int | None) -> list[Merged]:
    """Unless rows are skipped by number, reading starts at the first one in use."""
    xml = _sheet_named(data, sheet)
    if not (ranges := _DOWN_ONE_COLUMN.findall(xml)) or not (used := _WITH_A_VALUE.findall(xml)):
        return []
    left = min(map(_number, {letters for letters, _ in used}))
    first = int(used[0][1]) if skip_rows is None else skip_rows + 1
    return [
        Merged(_number(letters) - left, int(top) - first, int(bottom) - first)
        for letters, top, bottom in ranges
    ]


def _sheet_named(data: bytes, name: str) -> bytes:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        book, links = (
            ElementTree.fromstring(archive.read(member))
            for member in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        sheet = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == name)
        key = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        return archive.read(str("/xl" / PurePosixPath(target)).lstrip("/"))
    except (zipfile.BadZipFile, KeyError, StopIteration, ElementTree.ParseError):
        return b""


def _number(letters: bytes) -> int:
    return sum((letter - 64) * 26**n for n, letter in enumerate(reversed(letters)))
