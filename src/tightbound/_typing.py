"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# NumPy types many results as Any. The union admits those, and still checks every use as an array.
Floats: TypeAlias = NDArray[Any] | Any
Indices: TypeAlias = NDArray[Any] | Any
Mask: TypeAlias = NDArray[Any] | Any

# An array of any library that follows the array API standard.
Array: TypeAlias = Any

# Rows of numbers, in any form that `as_source` takes, or a data frame.
Rows: TypeAlias = Any
