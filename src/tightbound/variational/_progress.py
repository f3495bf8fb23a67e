"""Telling the user how a fit is going."""

import sys
import time
from collections.abc import Callable
from typing import TypeAlias

Report: TypeAlias = Callable[[str], None]
Verbose: TypeAlias = int | Report


def reporter(verbose: Verbose) -> Report:
    """0 is silent, 1 writes a line a second to standard error, 2 every line; or your function."""
    if callable(verbose):
        return verbose
    began, due, last = time.monotonic(), 0.0, ""

    def report(message: str) -> None:
        nonlocal due, last
        if verbose and (elapsed := time.monotonic() - began) >= due + (
            verbose > 1 and message == last
        ):
            print(f"{elapsed:6.1f} s  {message}", file=sys.stderr, flush=True)
            due, last = elapsed + (verbose == 1), message

    return report
