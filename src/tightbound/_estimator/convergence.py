"""Telling the user how a fit ended."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from tightbound.variational import Stop


def warn_unless_converged(stop: Stop, max_iter: int, tol: float | None) -> bool:
    """Returns whether it converged. With tol=0, `max_iter` steps were asked for."""
    if stop is not Stop.CONVERGED and max_iter and tol != 0:
        message = f"The fit did not converge: {stop.value} (max_iter={max_iter}, tol={tol})."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return stop is Stop.CONVERGED
