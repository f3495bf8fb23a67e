"""Arrays as the kernels want them."""

import math
from typing import Any

import numpy as np

from tightbound._kernels.simd import PACK_BYTES
from tightbound._kernels.tiles import TILE
from tightbound._typing import Floats

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def check_shapes(*pairs: tuple[tuple[int, ...], tuple[int, ...]]) -> None:
    """Kernels check no bounds, and their parameters may have come from a file."""
    for found, wanted in pairs:
        if found != wanted:
            raise ValueError(f"The model's arrays do not fit together: {found} is not {wanted}.")


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Floats:
    size = math.prod(shape)
    spare = np.zeros(size + 64, dtype)
    start = -spare.ctypes.data % 64 // dtype.itemsize
    return spare[start : start + size].reshape(shape)


def tile_of(height: int, dtype: np.dtype[Any] = DOUBLE) -> Floats:
    """Room for this many numbers about each row of a tile.

    One more cache line keeps the lines of a pack out of one cache set, and quads read up to three
    rows beyond the last.
    """
    return aligned_zeros((height + 3, TILE + 64 // dtype.itemsize), dtype)[:height]


def packs_of(height: int, dtype: np.dtype[Any] = DOUBLE) -> Floats:
    return aligned_zeros((height, PACK_BYTES // dtype.itemsize), dtype)
