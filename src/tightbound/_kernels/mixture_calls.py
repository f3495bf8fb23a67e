"""The mixture kernels as Python calls: padding, scratch space and the choice of precision."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import types

from tightbound._kernels import mixture
from tightbound._kernels.compiling import given, kernel, once, owned
from tightbound._kernels.gaps import Gaps
from tightbound._kernels.layout import (
    DOUBLE,
    SINGLE,
    aligned_zeros,
    check_shapes,
    packs_of,
    round_up,
    tile_of,
)
from tightbound._kernels.simd import REGISTER_BYTES
from tightbound._kernels.tiles import TILE
from tightbound._typing import Floats, Indices

# A share below exp(cutoff) of the row's largest is dropped from sums, where it is only rounding.
_NEGLIGIBLE = {SINGLE: -18.0, DOUBLE: -30.0}
_UNDERFLOW = {SINGLE: -80.0, DOUBLE: -700.0}
_FARTHEST = {SINGLE: 1e36, DOUBLE: 1e300}

_GAPPY_TILE = TILE // 2  # so that the completions stay in cache too


class Scratch(NamedTuple):
    columns: Floats
    centred: Floats
    table: Floats
    pulls: Floats
    factors: Floats
    shares: Floats
    rows: Floats
    gathered: Floats
    members: Indices


class MixtureKernel:
    """One mixture, laid out for the kernels in one precision. Threads may share it."""

    def __init__(
        self,
        means: Floats,
        whiteners: Floats,
        offsets: Floats,
        slopes: Floats,
        tails: int,
        dtype: np.dtype[Any],
        for_gaps: tuple[Floats, Floats, Floats] | None = None,
    ) -> None:
        """`for_gaps` is the `precisions`, `by_column` and `by_count` of `Gaps`, component first."""
        self.dtype = dtype
        self._for_gaps = for_gaps and [_along_lanes(array) for array in (means, *for_gaps)]
        self.n_components, self.n_columns = means.shape
        self.diagonal = whiteners.ndim == 2
        whole = (*means.shape, self.n_columns)[: 3 - self.diagonal]
        check_shapes(
            (whiteners.shape, whole), (offsets.shape, whole[:1]), (slopes.shape, whole[:1])
        )
        self.width = round_up(self.n_columns, max(8, REGISTER_BYTES // dtype.itemsize))
        padded = np.zeros((self.n_components, self.width), dtype)
        padded[:, : self.n_columns] = means
        self.means = padded[:, : self.n_columns]  # as rounded to this precision
        self._parameters = (
            padded,
            np.array(whiteners[:, None] if self.diagonal else whiteners, dtype, order="C"),
            np.maximum(offsets, -_FARTHEST[dtype]).astype(dtype),
            slopes.astype(dtype),
            tails,
        )

    def summarise(self, x: Floats, weights: Floats) -> tuple[Floats, ...]:
        """The sums of `mixture.summarise`, about `self.means`, and then those of any `Gaps`."""
        n_components, n_columns = self.n_components, self.n_columns
        height = 1 if self.diagonal or n_columns == 1 else round_up(n_columns, 8)
        totals, counts = np.zeros(3), np.zeros((2, n_components))
        first = np.zeros((n_components, self.width))
        second = np.zeros((n_components, height, self.width))
        check_shapes((x.shape, (len(weights), n_columns)))
        limits = _NEGLIGIBLE[self.dtype], _FARTHEST[self.dtype]
        gaps, sums = self._gaps(summed=True), (totals, counts, first, second)
        _summarise(self.dtype, gaps is not None)(
            x, weights, gaps, *self._parameters, *limits, *self._scratch(), *sums
        )
        second = second[:, 0 if self.diagonal else slice(n_columns), :n_columns]
        sums = totals, counts, first[:, :n_columns], second
        if gaps is None:
            return sums
        unknown = np.moveaxis(gaps.covariances[..., :n_components], -1, 0)
        return *sums, unknown.reshape(second.shape), gaps.absent.T[:n_components]

    def evaluate(self, x: Floats, out: Floats, completing: bool = False) -> None:
        """Fill `out` with labels if it holds integers, else log densities or (2-D) shares.

        If `completing`, `out` is a copy of the rows, whose gaps get their expected values.
        """
        check_shapes((x.shape, (len(out), self.n_columns)))
        outputs = [np.empty(0, np.intp), *(np.empty((0,) * n, self.dtype) for n in (1, 2, 2))]
        outputs[3 if completing else 0 if out.dtype.kind == "i" else out.ndim] = out
        limits, gaps = (_UNDERFLOW[self.dtype], _FARTHEST[self.dtype]), self._gaps(summed=False)
        columns, centred, table, pulls, factors = self._scratch()[:5]
        scratch = columns, centred, table, pulls[:0], factors
        _evaluate(self.dtype, gaps is not None)(
            x, gaps, *self._parameters, *limits, *scratch, *outputs
        )

    def _gaps(self, summed: bool) -> Gaps | None:
        if not self._for_gaps:
            return None
        means, precisions = self._for_gaps[:2]
        scratch = _scratch_for_gaps(threading.get_ident(), *precisions.shape)
        sums = (
            aligned_zeros(array[: summed * len(array)].shape, DOUBLE)
            for array in (precisions, means)
        )
        return Gaps._make([*self._for_gaps, self._scratch().rows.shape[1], *scratch, *sums])

    def _scratch(self) -> Scratch:
        shape = self.n_components, self.n_columns, self.width
        return _scratch_for(threading.get_ident(), *shape, self.dtype)


@lru_cache(maxsize=32)
def _scratch_for(
    thread: int, n_components: int, n_columns: int, width: int, dtype: np.dtype[Any]
) -> Scratch:
    stride = width + (64 // dtype.itemsize if width % 32 == 0 else 0)  # not a power of two
    return Scratch(
        columns=tile_of(n_columns, dtype),
        centred=packs_of(n_columns, dtype),
        table=tile_of(n_components, dtype),
        pulls=tile_of(n_components, dtype),
        factors=tile_of(1, dtype)[0],
        shares=tile_of(1, dtype)[0],
        rows=aligned_zeros((TILE, stride), dtype),
        gathered=aligned_zeros((2, TILE, stride), dtype),
        members=np.zeros(TILE, np.int64),
    )


def _along_lanes(array: Floats) -> Floats:
    """With the components last, and the first of them repeated to fill the lanes."""
    out = aligned_zeros((*array.shape[1:], round_up(len(array), REGISTER_BYTES // 8)), DOUBLE)
    out[..., : len(array)], out[..., len(array) :] = np.moveaxis(array, 0, -1), array[0, ..., None]
    return out


@lru_cache(maxsize=32)
def _scratch_for_gaps(thread: int, n_columns: int, width: int, n_lanes: int) -> tuple[Floats, ...]:
    room = max(n_columns * (width + 1) // 2, 32 * TILE)
    lists = (
        np.zeros(size, np.intp) for size in (_GAPPY_TILE, TILE + 1, TILE, room, room, (2, room))
    )
    shapes = (room, n_lanes), (room, n_lanes), (2, TILE, n_lanes), (n_columns, 8)
    return *lists, *(aligned_zeros(shape, DOUBLE) for shape in shapes), tile_of(2 + n_lanes)


def _gaps_type(wanted: bool) -> Any:
    before, after = (
        [owned(DOUBLE, n) for n in ndims] for ndims in ((2, 3, 3, 3), (2, 2, 3, 2, 2, 3, 2))
    )
    lists = [owned(np.dtype(np.intp), ndim) for ndim in (1, 1, 1, 1, 1, 2)]
    return types.NamedTuple([*before, types.intp, *lists, *after], Gaps) if wanted else types.none


def _shared_types(dtype: np.dtype[Any]) -> list[Any]:
    """The types of the arguments from `means` to `factors`, which both kernels take."""
    parameters = [owned(dtype, ndim) for ndim in (2, 3, 1, 1)]
    scratch = [owned(dtype, ndim) for ndim in (2, 2, 2, 2, 1)]
    return [*parameters, types.intp, types.float64, types.float64, *scratch]


@once
def _summarise(dtype: np.dtype[Any], gaps: bool) -> Callable[..., None]:
    scratch = [*(owned(dtype, ndim) for ndim in (1, 2, 3)), owned(np.dtype(np.int64), 1)]
    sums = [owned(DOUBLE, ndim) for ndim in (1, 2, 2, 3)]
    rows = given(dtype, 2), given(DOUBLE, 1), _gaps_type(gaps)
    return kernel(mixture.summarise, *rows, *_shared_types(dtype), *scratch, *sums)


@once
def _evaluate(dtype: np.dtype[Any], gaps: bool) -> Callable[..., None]:
    outputs = owned(np.dtype(np.intp), 1), *(owned(dtype, ndim) for ndim in (1, 2, 2))
    return kernel(
        mixture.evaluate, given(dtype, 2), _gaps_type(gaps), *_shared_types(dtype), *outputs
    )
