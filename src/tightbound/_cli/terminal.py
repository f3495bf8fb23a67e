"""Results on standard output; progress and notices on standard error."""

import json
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tightbound._io import InputError, first_line
from tightbound._text import printable

_SILENT_SECONDS = 1.0  # a quick fit shows no progress


def notice(message: str, quiet: bool) -> None:
    if not quiet:
        print(printable(message), file=sys.stderr)


def tell(command: Any, findings: dict[str, Any], lines: Sequence[str], piped: bool = False) -> None:
    """Where the table is `piped` to standard output, the words make way for it."""
    if command.json:
        print(json.dumps(_finite(findings), default=str).replace("\x7f", "\\u007f"))
    elif not (piped and command.quiet):
        stream = sys.stderr if piped else sys.stdout
        text = "\n".join(map(printable, lines))
        print(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def refusing() -> Iterator[None]:
    """What an estimator refuses is bad input."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, ImportError) as error:
        raise InputError(first_line(error)) from None


@contextmanager
def working(quiet: bool) -> Iterator[Callable[[str], None]]:
    """Around a fit, whose progress is shown and whose warnings become notices."""
    with _progress(quiet) as report, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        with refusing():
            yield report
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        notice(message, quiet)


@contextmanager
def _progress(quiet: bool) -> Iterator[Callable[[str], None]]:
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
