"""Text for a terminal."""

import math
import shutil
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches


def printable(text: str) -> str:
    """With control characters spelled out, so that a file cannot steer the terminal."""
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in text)


def suggestion(name: str, known: Sequence[str]) -> str:
    """A sentence that helps with a name that is not known."""
    by_lower = {other.lower(): other for other in known}
    near = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5)
    return f"Did you mean {by_lower[near[0]]}?" if near else f"It can be: {', '.join(known[:20])}."


def listed(names: Sequence[str], most: int = 24) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def shortened(text: object, most: int = 30) -> str:
    text = printable(str(text))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def to_one_precision(numbers: Sequence[float]) -> list[str]:
    """To the same decimal place: four digits of the largest, and two of their range."""
    largest, span = max(map(abs, numbers)), max(numbers) - min(numbers)
    if not 1e-4 < largest < 1e15:
        return [f"{number:.4g}" for number in numbers]
    unit = max(min(largest / 1000, span / 10 or largest), largest * 1e-10)
    return [f"{number:,.{max(0, -math.floor(math.log10(unit)))}f}" for number in numbers]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table: labels on the left, and figures to the right.

    One that is too wide for the terminal continues below, with its labels repeated.
    """
    from rich.cells import cell_len

    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    room = shutil.get_terminal_size((100, 0)).columns
    fits = sum(widths) + 2 * len(widths) <= room
    each = len(widths) if fits else max(1, (room - widths[0]) // (max(widths[1:]) + 2))
    lines = []
    for first in range(1, len(widths), each):
        lines.append("")
        for row in rows:
            shown = zip(row[first : first + each], widths[first:], strict=False)
            figures = "".join(" " * (width + 2 - cell_len(cell)) + cell for cell, width in shown)
            lines.append(row[0] + " " * (widths[0] - cell_len(row[0])) + figures)
    return lines
