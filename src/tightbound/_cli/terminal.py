"""Text for a person to read: tables on standard output, progress and notices on standard error."""

import shutil
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

_SILENT_SECONDS = 1.0  # a quick fit shows no progress


def printable(text: str) -> str:
    """With control characters spelled out, so that a file cannot steer the terminal."""
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in text)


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


def notice(message: str, quiet: bool) -> None:
    if not quiet:
        print(printable(message), file=sys.stderr)


@contextmanager
def progress(quiet: bool) -> Iterator[Callable[[str], None]]:
    """One line that is rewritten on a terminal, or a line every few seconds in a log."""
    live, began, due = sys.stderr.isatty(), time.monotonic(), _SILENT_SECONDS

    def report(message: str) -> None:
        nonlocal due
        if not quiet and (elapsed := time.monotonic() - began) >= due:
            line = f"Fitting, {elapsed:.0f} s: {message}"
            print(f"\r\033[K{line}" if live else f"{line}\n", end="", file=sys.stderr, flush=True)
            due = elapsed + (0.1 if live else 3.0)

    try:
        yield report
    finally:
        if live and due > _SILENT_SECONDS:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
