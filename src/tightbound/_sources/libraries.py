"""Moving between array libraries. Parameters and summaries are NumPy's; a block may be any."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace
from scipy import sparse

from tightbound._typing import Array, Floats


def namespace(array: Array) -> Any:
    """The array API functions for this array."""
    # NumPy follows the standard itself, and the wrappers would double the time of a small pass.
    return np if isinstance(array, np.ndarray | np.generic) else array_namespace(array)


def beside(array: Array, parameters: Floats) -> Array:
    """The parameters, in the array's library and on its device."""
    return namespace(array).asarray(parameters, device=array.device)


def on_host(array: Array) -> Floats:
    """As a NumPy array."""
    return array if namespace(array) is np else np.from_dlpack(array)


def densified(values: Any) -> Array:
    return values.toarray() if sparse.issparse(values) else values
