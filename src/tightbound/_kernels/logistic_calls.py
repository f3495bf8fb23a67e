"""The logistic kernels as Python calls."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numba import types

from tightbound._kernels import logistic
from tightbound._kernels.compiling import given, kernel, once, owned
from tightbound._kernels.layout import DOUBLE, check_shapes, packs_of, round_up, tile_of
from tightbound._typing import Floats, Indices


class LogisticKernel:
    """One Gaussian over the coefficients of x − origin and, if it has one more, the intercept."""

    def __init__(self, origin: Floats, mean: Floats, root: Floats, mixture: Floats) -> None:
        self.size, self.n_columns = len(mean), len(origin)
        check_shapes((root.shape, mean.shape * 2))
        self.width = round_up(self.size, 4)
        padded = np.zeros((1, self.width))
        padded[0, : self.n_columns] = origin
        self._parameters = padded, np.array([root], order="C"), np.array(mean), np.array(mixture)

    def summarise(
        self, x: Floats, weights: Floats, targets: Indices
    ) -> tuple[float, Floats, Floats]:
        """The value, the gradient, and the lower triangle of the curvature."""
        size, width = self.size, self.width
        value, gradient, curvature = np.zeros(1), np.zeros((1, width)), np.zeros((1, width, width))
        unused = np.zeros((1, width)), np.zeros((1, 1, width))
        rows = np.asarray(x, DOUBLE), weights, targets.astype(DOUBLE)
        _summarise()(
            *rows, *self._parameters, *self._scratch(), value, gradient, curvature, *unused
        )
        return value[0], gradient[0, :size], curvature[0, :size, :size]

    def probabilities(self, x: Floats, narrow: float) -> Floats:
        check_shapes((x.shape[1:], (self.n_columns,)))
        out = np.empty((len(x), 2))
        _evaluate(x.dtype)(x, narrow, *self._parameters, *self._scratch()[:3], out)
        return out

    def _scratch(self) -> tuple[Floats, ...]:
        return _scratch_for(threading.get_ident(), self.size, self.n_columns)


@lru_cache(maxsize=32)
def _scratch_for(thread: int, size: int, n_columns: int) -> tuple[Floats, ...]:
    columns = tile_of(size)
    columns[n_columns:] = 1.0
    return columns, packs_of(size), tile_of(2), *tile_of(2)


_SHARED = [owned(DOUBLE, ndim) for ndim in (2, 3, 1, 2, 2, 2, 2)]  # from `origin` to `spare`


@once
def _summarise() -> Callable[..., None]:
    rows = given(DOUBLE, 2), given(DOUBLE, 1), given(DOUBLE, 1)
    rest = (owned(DOUBLE, ndim) for ndim in (1, 1, 1, 2, 3, 2, 3))
    return kernel(logistic.summarise, *rows, *_SHARED, *rest)


@once
def _evaluate(dtype: np.dtype[Any]) -> Callable[..., None]:
    return kernel(logistic.evaluate, given(dtype, 2), types.float64, *_SHARED, owned(DOUBLE, 2))
