"""The moments pass. Rows are centred before anything is squared, so no offset costs digits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tightbound._sources import Block, densified, namespace, on_host
from tightbound._typing import Array, Floats
from tightbound.variational import _linalg
from tightbound.variational._summaries import TINY, Moments

_WIDEST_FOR_THE_KERNEL = 48  # beyond this, BLAS multiplies faster
_COST = 100  # so little that the memory alone should size the blocks
_FIRST_ROWS = 32
_ROWS_AT_ONCE = 2048
_NEAR = 3.0  # sds; squares about an origin so near the mean lose one digit


@dataclass(frozen=True)
class MomentsPass:
    """The moments of whole rows."""

    diagonal: bool = False

    cost, portable = _COST, True

    @property
    def rows_a_column(self) -> int:
        return 0 if self.diagonal else 32

    def __call__(self, block: Block) -> Moments:
        if self.diagonal:
            each = ColumnsPass()(block)
            return Moments(each.weight.max(), each.mean[:, 0], each.scatter[:, 0])
        weight = on_host(namespace(block.weights).sum(block.weights))[None]

        def about(origin: Floats) -> Moments:
            first, second = _products(block, origin)
            return Moments.from_sums(weight, origin[None], first[None], second[None])

        with np.errstate(over="ignore", invalid="ignore"):  # the caller sees it in the result
            return _from_a_near_origin(about, block)[0]


class ColumnsPass:
    """The moments of each column by itself, without its NaN cells: a stack, each one wide."""

    cost, portable = _COST, True

    def __call__(self, block: Block) -> Moments:
        if sparse.issparse(block.values):
            return _of_sparse_columns(block)

        def about(origin: Floats) -> Moments:
            counts, first, second = _squares(block, origin)
            return Moments.from_sums(counts, origin[:, None], first[:, None], second[:, None])

        return _from_a_near_origin(about, block)


def _from_a_near_origin(about: Callable[[Floats], Moments], block: Block) -> Moments:
    """Guess an origin from the first rows, and sum again from the mean only if it lay far off."""
    first = on_host(densified(block.values[:_FIRST_ROWS]))
    lowest, highest = (end.reduce(first, dtype=np.float64) for end in (np.fmin, np.fmax))
    # 0 spares a subtraction, and any of a constant column's values makes its scatter exactly 0.
    around_0 = (np.abs(lowest + highest) <= 2 * (highest - lowest)).all()
    mean = np.where(around_0 | np.isnan(lowest), 0.0, lowest + (highest - lowest) / 2)
    for _ in range(3):
        origin = mean.astype(first.dtype).astype(np.float64)
        moments = about(origin)
        mean, variances = moments.mean.ravel(), _linalg.diagonals(moments.covariance).ravel()
        if not ((mean - origin) ** 2 > _NEAR**2 * variances).any():
            break
    return moments


def _squares(block: Block, origin: Floats) -> Floats:
    if block.compiled:
        from tightbound._kernels.moments import squares

        return squares(block.values, block.weights, origin)
    xp, weights = namespace(block.values), _contiguous(block.weights)
    centred = block.values - xp.asarray(origin, device=block.values.device)
    seen = ~xp.isnan(centred)
    centred = xp.where(seen, centred, 0.0)
    return np.array(
        [on_host(weights @ a) for a in (xp.astype(seen, xp.float64), centred, centred**2)]
    )


def _products(block: Block, origin: Floats) -> tuple[Floats, Floats]:
    """Many wide rows are multiplied in their own precision."""
    n_rows, n_columns = block.values.shape
    if block.compiled and n_columns <= _WIDEST_FOR_THE_KERNEL:
        from tightbound._kernels.moments import products

        first, lower = products(densified(block.values), block.weights, origin)
        return first, _linalg.symmetric(lower)
    xp, first, second = namespace(block.weights), np.zeros(n_columns), np.zeros((n_columns,) * 2)
    dtype = block.values.dtype if block.compiled else xp.float64
    step = max(_ROWS_AT_ONCE, (1 << 20) // n_columns)
    for start in range(0, n_rows, step):
        rows = xp.astype(densified(block.values[start : start + step]), dtype, copy=False)
        roots = xp.astype(xp.sqrt(block.weights[start : start + step]), dtype)
        if origin.any():
            rows = rows - xp.asarray(origin, dtype=dtype, device=rows.device)
        if not xp.all(roots == 1):
            rows = rows * roots[:, None]
        first += on_host(roots @ rows)
        second += on_host(rows.mT @ rows)
    return first, second


def _contiguous(weights: Array) -> Array:
    """Or products with them would bypass BLAS."""
    return np.ascontiguousarray(weights) if isinstance(weights, np.ndarray) else weights


def _of_sparse_columns(block: Block) -> Moments:
    x, weights = block.values, _contiguous(block.weights)
    weight, size = weights.sum(), x.shape[1]
    mean = weights @ x / (weight + TINY)
    each, centred = weights.repeat(np.diff(x.indptr)), x.data - mean[x.indices]
    # The weight of a column's zeros must be exactly 0 where it has none.
    has_zeros = np.bincount(x.indices, each > 0, size) < np.count_nonzero(weights)
    zeros = has_zeros * (weight - np.bincount(x.indices, each, size))
    first = np.bincount(x.indices, each * centred, size) - zeros * mean
    second = np.bincount(x.indices, each * centred**2, size) + zeros * mean**2
    return Moments.from_sums(np.full(size, weight), mean[:, None], first[:, None], second[:, None])
