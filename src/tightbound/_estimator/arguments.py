"""Checks of arguments, with errors that name the argument and what it must be."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from tightbound._typing import Floats


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_whole(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")


def check_number(name: str, value: Any, *, zero_allowed: bool) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < np.inf and (value or zero_allowed)):
        wanted = "a number, 0 or more" if zero_allowed else "a positive number"
        raise ValueError(f"{name} must be {wanted}; got {value!r}.")


def check_optional_number(name: str, value: Any, *, zero_allowed: bool) -> None:
    if value is not None:
        check_number(name, value, zero_allowed=zero_allowed)


def checked_array(name: str, value: Any, *shapes: tuple[int, ...]) -> Floats:
    """A finite float64 copy, of one of these shapes."""
    wanted = " or ".join(map(str, shapes))
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers, of shape {wanted}.") from error
    if array.shape not in shapes:
        raise ValueError(f"{name} must have the shape {wanted}; got {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def check_positive_definite(name: str, stack: Floats) -> None:
    """Of a stack of dense matrices, or of diagonals."""
    if stack.ndim == 2:
        if stack.min() <= 0:
            raise ValueError(f"{name} must be positive definite: every value must be positive.")
        return
    sds = np.sqrt(np.abs(stack.diagonal(0, 1, 2)))
    if (np.abs(stack - stack.mT) > 1e-5 * sds[:, :, None] * sds[:, None, :]).any():
        raise ValueError(f"{name} must be symmetric and positive definite; it is not symmetric.")
    try:
        np.linalg.cholesky(stack)
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} must be positive definite, and it is not.") from None


def generator(random_state: Any) -> np.random.Generator:
    """From anything that scikit-learn or NumPy takes as a seed."""
    if isinstance(random_state, np.random.Generator | Integral):
        return np.random.default_rng(random_state)  # type: ignore[arg-type]
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))
