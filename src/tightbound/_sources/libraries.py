"""Moving between array libraries. Parameters and summaries are NumPy's; a block may be any."""

from collections.abc import Callable
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_torch_array
from scipy import sparse, special

from tightbound._typing import Array, Floats

_JOINED = 64


def namespace(array: Array) -> Any:
    """The array API functions for this array."""
    # NumPy follows the standard itself, and the wrappers would double the time of a small pass.
    return np if isinstance(array, np.ndarray | np.generic) else array_namespace(array)


def beside(array: Array, parameters: Floats) -> Array:
    """The parameters, in the array's library and on its device."""
    if (xp := namespace(array)) is np:
        return np.asarray(parameters)
    return xp.asarray(np.array(parameters, order="C"), device=array.device)


def on_host(array: Array) -> Floats:
    """As a NumPy array."""
    if is_tensor(array):
        return array.detach().cpu().numpy()
    return array if namespace(array) is np else np.from_dlpack(array)


def is_tensor(value: object) -> bool:
    return type(value) is not np.ndarray and is_torch_array(value)


def ndtr(z: Array) -> Array:
    """Φ(z), which the standard lacks."""
    return 0.5 * (z * -(0.5**0.5)).erfc() if is_tensor(z) else special.ndtr(z)


def at_least(array: Array, least: float) -> Array:
    """Not every library's `maximum` takes a number."""
    return array.clamp(min=least) if is_tensor(array) else namespace(array).maximum(array, least)


def change_rows(change: Callable[[Array, Array], Array], rows: Array, by: Floats) -> None:
    """Apply an in-place operator to each row. NumPy is slow along short rows, so it joins them."""
    joined = len(rows) // _JOINED * _JOINED if namespace(rows) is np and rows.flags.carray else 0
    by = namespace(rows).astype(beside(rows, by), rows.dtype)
    if joined > 4 * _JOINED:
        change(rows[:joined].reshape(-1, _JOINED * len(by)), np.tile(by, _JOINED))
        rows = rows[joined:]
    change(rows, by)


def densified(values: Any) -> Array:
    return values.toarray() if sparse.issparse(values) else values
