"""Weighted sums, squares and products of the columns, about an origin."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tightbound._kernels.compiling import given, kernel, once, owned
from tightbound._kernels.layout import DOUBLE, round_up, tile_of
from tightbound._kernels.scatter import scatter_dense
from tightbound._kernels.simd import filled, item, lanes, pack, total, where_above
from tightbound._kernels.tiles import TILE, load_columns, load_numbers
from tightbound._typing import Floats


def _squares(
    x: Floats, weights: Floats, origin: Floats, columns: Floats, shares: Floats, sums: Floats
) -> None:
    zero = filled(pack(shares, 0), 0.0)
    for start in range(0, x.shape[0], TILE):
        size = min(TILE, x.shape[0] - start)
        padded = load_columns(x, start, size, columns)
        load_numbers(weights, start, size, padded, shares)
        for j in range(x.shape[1]):
            count = linear = square = zero
            for at in range(0, padded, lanes(zero)):
                y = pack(columns, (j, at)) - item(origin, j)
                share = where_above(y * y, -1.0, pack(shares, at), zero)  # NaN is not above
                y = where_above(y * y, -1.0, y, zero)
                count += share
                linear += y * share
                square += y * share * y
            sums[0, j] += total(count)
            sums[1, j] += total(linear)
            sums[2, j] += total(square)


def _products(
    x: Floats,
    weights: Floats,
    origin: Floats,
    columns: Floats,
    shares: Floats,
    first: Floats,
    second: Floats,
) -> None:
    for start in range(0, x.shape[0], TILE):
        size = min(TILE, x.shape[0] - start)
        padded = load_columns(x, start, size, columns)
        load_numbers(weights, start, size, padded, shares)
        scatter_dense(columns, padded, shares, 0, origin, first, second)


@once
def _compiled(
    function: Callable[..., None], dtype: np.dtype[Any], *ndims: int
) -> Callable[..., None]:
    return kernel(function, given(dtype, 2), given(DOUBLE, 1), *(owned(DOUBLE, n) for n in ndims))


def squares(x: Floats, weights: Floats, origin: Floats) -> Floats:
    """Σ w, Σ w y and Σ w y² over the cells of each column that are not NaN; y = x − origin."""
    sums, tiles = np.zeros((3, x.shape[1])), (tile_of(x.shape[1]), tile_of(1)[0])
    _compiled(_squares, x.dtype, 1, 2, 1, 2)(x, weights, np.array(origin), *tiles, sums)
    return sums


def products(x: Floats, weights: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """Σ w y and the lower triangle of Σ w y yᵀ, where y = x − origin."""
    size, width = x.shape[1], round_up(x.shape[1], 4)
    padded, first, second = np.zeros((1, width)), np.zeros((1, width)), np.zeros((1, width, width))
    padded[0, :size] = origin
    tiles = tile_of(size), tile_of(1)[0]
    _compiled(_products, x.dtype, 2, 2, 1, 2, 3)(x, weights, padded, *tiles, first, second)
    return first[0, :size], second[0, :size, :size]
