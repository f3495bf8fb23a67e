"""Telling the user how a fit is going, and how it ended."""

import sys
import time
import warnings
from collections.abc import Callable
from typing import TypeAlias

from sklearn.exceptions import ConvergenceWarning

from tightbound.variational import Stop

Report: TypeAlias = Callable[[str], None]
Verbose: TypeAlias = int | Report


def reporter(verbose: Verbose) -> Report:
    """0 is silent, 1 writes a line a second to standard error, 2 every line; or your function."""
    if callable(verbose):
        return verbose
    began, due = time.monotonic(), 0.0

    def report(message: str) -> None:
        nonlocal due
        if verbose and (elapsed := time.monotonic() - began) >= due:
            print(f"{elapsed:6.1f} s  {message}", file=sys.stderr, flush=True)
            due = elapsed + (verbose == 1)

    return report


def warn_unless_converged(stop: Stop, max_iter: int, tol: float | None) -> bool:
    """Returns whether it converged. With tol=0, `max_iter` steps were asked for."""
    if stop is not Stop.CONVERGED and max_iter and tol != 0:
        message = f"The fit did not converge: {stop.value} (max_iter={max_iter}, tol={tol})."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return stop is Stop.CONVERGED
