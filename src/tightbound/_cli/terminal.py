"""Progress and notices, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tightbound._text import printable

_SILENT_SECONDS = 1.0  # a quick fit shows no progress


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
