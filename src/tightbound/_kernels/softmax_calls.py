"""The many-class kernels as Python calls."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numba import types

from tightbound._kernels import softmax
from tightbound._kernels.compiling import given, kernel, once, owned
from tightbound._kernels.layout import DOUBLE, check_shapes, packs_of, round_up, tile_of
from tightbound._typing import Floats, Indices


class SoftmaxKernel:
    """`means` is classes by coefficients, and `roots` has a triangle for each pair of classes."""

    def __init__(self, origin: Floats, means: Floats, roots: Floats) -> None:
        self.n_columns, (self.n_classes, self.size) = len(origin), means.shape
        self.n_pairs = self.n_classes * (self.n_classes - 1) // 2
        check_shapes((roots.shape, (self.n_pairs, self.size, self.size)))
        origins = np.zeros((self.n_pairs, round_up(self.size, 4)))
        origins[:, : self.n_columns] = origin
        self._parameters = origins, np.array(roots, order="C"), np.array(means, order="C")

    def summarise(
        self, x: Floats, weights: Floats, targets: Indices, n_steps: int, tolerance: float
    ) -> tuple[float, Floats, Floats]:
        """The value, each class's gradient, and the lower triangle of each pair's curvature."""
        n_pairs, width = self._parameters[0].shape
        value, gradient = np.zeros(1), np.zeros((self.n_classes, width))
        curvature = np.zeros((n_pairs, width, width))
        unused = np.zeros((n_pairs, width)), np.zeros((n_pairs, 1, width))
        rows = np.asarray(x, DOUBLE), weights, targets.astype(DOUBLE), n_steps, tolerance
        sums = value, gradient, curvature, *unused
        _summarise()(*rows, *self._parameters, *self._scratch(), *sums)
        return value[0], gradient[:, : self.size], curvature[:, : self.size, : self.size]

    def probabilities(self, x: Floats) -> Floats:
        self._evaluate(x, out := np.empty((len(x), self.n_classes)), np.empty(0, np.intp))
        return out

    def likeliest(self, x: Floats) -> Indices:
        self._evaluate(x, np.empty((0, 0)), out := np.empty(len(x), np.intp))
        return out

    def _evaluate(self, x: Floats, *outputs: Floats) -> None:
        check_shapes((x.shape[1:], (self.n_columns,)))
        _evaluate(x.dtype)(x, *self._parameters, *self._scratch()[:4], *outputs)

    def _scratch(self) -> tuple[Floats, ...]:
        shape = self.size, self.n_columns, self.n_classes, self.n_pairs
        return _scratch_for(threading.get_ident(), *shape)


@lru_cache(maxsize=32)
def _scratch_for(
    thread: int, size: int, n_columns: int, n_classes: int, n_pairs: int
) -> tuple[Floats, ...]:
    columns = tile_of(size)
    columns[n_columns:] = 1.0
    work = packs_of(softmax.N_TABLES * n_classes).reshape(softmax.N_TABLES, n_classes, -1)
    return columns, packs_of(size), tile_of(n_pairs), work, tile_of(n_classes), *tile_of(2)


_SHARED = [owned(DOUBLE, ndim) for ndim in (2, 3, 2, 2, 2, 2, 3)]  # from `origins` to `work`


@once
def _summarise() -> Callable[..., None]:
    rows = given(DOUBLE, 2), given(DOUBLE, 1), given(DOUBLE, 1), types.intp, types.float64
    rest = (owned(DOUBLE, ndim) for ndim in (2, 1, 1, 1, 2, 3, 2, 3))
    return kernel(softmax.summarise, *rows, *_SHARED, *rest)


@once
def _evaluate(dtype: np.dtype[Any]) -> Callable[..., None]:
    outputs = owned(DOUBLE, 2), owned(np.dtype(np.intp), 1)
    return kernel(softmax.evaluate, given(dtype, 2), *_SHARED, *outputs)
