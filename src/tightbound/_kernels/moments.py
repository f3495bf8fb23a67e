"""Weighted sums and squares of every column, about an origin."""

from collections.abc import Callable

import numpy as np

from tightbound._kernels.compiling import given, kernel, once, owned
from tightbound._kernels.layout import DOUBLE, tile_of
from tightbound._kernels.scatter import scatter_diagonal
from tightbound._kernels.tiles import TILE, load_columns, load_numbers
from tightbound._typing import Floats


def _sums(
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
        scatter_diagonal(columns, padded, shares, 0, origin, first, second)


@once
def _compiled() -> Callable[..., None]:
    arrays = (owned(DOUBLE, ndim) for ndim in (2, 2, 1, 2, 3))
    return kernel(_sums, given(DOUBLE, 2), given(DOUBLE, 1), *arrays)


def diagonal_sums(x: Floats, weights: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """Σ w y and Σ w y², where y = x − origin."""
    n_columns = x.shape[1]
    first, second = np.zeros((1, n_columns)), np.zeros((1, 1, n_columns))
    _compiled()(x, weights, np.array([origin]), tile_of(n_columns), tile_of(1)[0], first, second)
    return first[0], second[0, 0]
