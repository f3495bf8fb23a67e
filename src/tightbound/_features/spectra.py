"""The Karhunen–Loève expansion: the leading eigenvectors of Σ, or of R = Σ + x̄ x̄ᵀ.

Three routes give the same answer. Each forms only what the table's shape can afford.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from tightbound._sources import Block, Source, beside, densified, in_memory, on_host
from tightbound._typing import Floats
from tightbound.variational import Moments, MomentsPass, Summary

_ROUNDING = 1e-14  # of the largest eigenvalue
_RESIDUAL = 1e-7  # of an eigenvalue, which is then right to about the square of this


@dataclass(frozen=True)
class Spectrum:
    """The leading `axes`, as rows, and the `variances` along them, with divisor `weight`."""

    weight: float
    mean: Floats
    variances: Floats
    axes: Floats
    total: float
    n_varying: int
    """The columns that are not constant."""

    def leading(self, size: int) -> "Spectrum":
        return replace(self, variances=self.variances[:size], axes=self.axes[:size])

    def without_rounding(self, dtype: np.dtype[Any]) -> "Spectrum":
        """What the rounding of the values themselves leaves along an axis is no variance."""
        squares = self.axes**2
        noise = (2 * np.finfo(dtype).eps) ** 2 * (
            squares @ (self.mean**2 + self.variances @ squares)
        )
        variances = np.where(self.variances < noise, 0.0, self.variances)
        order = np.argsort(-variances, kind="stable")
        return replace(self, variances=variances[order], axes=self.axes[order])


def of_moments(moments: Moments, center: bool, size: int) -> Spectrum:
    """From the D × D matrix. A constant column is an axis of its own, and needs no work."""
    mean, matrix = moments.mean * center, moments.covariance
    if not center:
        matrix = matrix + np.outer(moments.mean, moments.mean)
    varies = matrix.diagonal() > (4e-16 * mean) ** 2
    variances, axes = np.zeros(size), np.zeros((size, len(mean)))
    if found := min(size, int(np.count_nonzero(varies))):
        inner = matrix if varies.all() else matrix[np.ix_(varies, varies)]
        variances[:found], axes[:found, varies] = _graded_eigen(inner, found)
        if (firm := int(np.count_nonzero(variances))) < found:
            axes[firm:found, varies] = _null_axes(found - firm, axes[:firm, varies])
    axes[np.arange(found, size), np.flatnonzero(~varies)[: size - found]] = 1
    total = float(matrix.diagonal() @ varies)
    return Spectrum(float(moments.weight), mean, variances, axes, total, int(varies.sum()))


def of_wide_rows(source: Source, center: bool, size: int) -> Spectrum:
    """From the N × N products of the rows, reading the table a block of columns at a time."""
    rows = source.gathered()
    columns = replace(in_memory(rows.values.T, n_jobs=rows.n_threads), dtype=rows.dtype)
    weight = float(rows.weights.sum())
    centring = _Centring(rows.weights / weight, center)
    gram = columns.reduce(centring)
    variances, vectors = _eigen(gram.products, size)
    found = int(np.count_nonzero(variances))
    mixing = vectors[:found].T / np.sqrt(variances[:found])
    mixed = np.ascontiguousarray(columns.map(_Mixed(centring, mixing)).T)
    mean, axes = mixed[0], mixed[1:]
    if (firm := np.count_nonzero(variances > 1e-5 * variances[0])) < found:
        axes[firm:] = _orthonormal(axes[firm:].T, axes[:firm].T).T  # faint axes have drifted
    if found < size:
        axes = np.vstack([axes, _null_axes(size - found, axes)])
    return Spectrum(weight, mean, variances, axes, np.trace(gram.products), gram.n_varying)


def by_iteration(rows: Source, center: bool, size: int, seed: int, is_sparse: bool) -> Spectrum:
    """From products with the matrix alone, each of them one pass."""
    moments, n_columns = rows.reduce(MomentsPass(diagonal=True)), rows.n_columns
    weight, mean = float(moments.weight), moments.mean * center
    squares = moments.covariance + (moments.mean - mean) ** 2
    far = bool((mean**2 > 1e4 * squares).any())

    def times(vectors: Floats) -> Floats:
        return rows.reduce(_Product(mean, vectors, far)) / weight

    rng = np.random.default_rng(seed)
    if not squares.any():
        variances, axes = np.zeros(size), np.eye(size, n_columns)
    elif is_sparse:  # a product costs in proportion to its vectors, and Lanczos needs the fewest
        operator = LinearOperator((n_columns, n_columns), times, dtype=np.float64)
        start, room = rng.standard_normal(n_columns), min(n_columns, 2 * size + 20)
        variances, axes = eigsh(operator, size, which="LA", v0=start, ncv=room, tol=_RESIDUAL)
        variances, axes = _without_rounding(variances[::-1]), axes.T[::-1]
    else:
        variances, axes = _block_krylov(times, rng.standard_normal((n_columns, size + 8)), size)
    return Spectrum(
        weight, mean, variances, axes, float(squares.sum()), int(np.count_nonzero(squares))
    )


def _eigen(matrix: Floats, size: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, and their vectors as rows."""
    if len(matrix) > 1000 and 6 * size < len(matrix):
        wanted = len(matrix) - size, len(matrix) - 1
        values, vectors = linalg.eigh(matrix, subset_by_index=wanted, check_finite=False)
    else:
        values, vectors = np.linalg.eigh(matrix)
    return _without_rounding(values[::-1][:size]), vectors.T[::-1][:size]


def _without_rounding(values: Floats) -> Floats:
    return np.where(values > _ROUNDING * values[0], values, 0.0)


def _graded_eigen(matrix: Floats, size: int) -> tuple[Floats, Floats]:
    """Columns in very different units have eigenvalues below the rounding of the largest.

    The singular values of a square root, taken from the correlations, keep them.
    """
    values, vectors = _eigen(matrix, size)
    sds = np.sqrt(matrix.diagonal())
    if values[-1] > 1e-8 * values[0] or sds.max() < 1e4 * sds.min():
        return values, vectors
    values, vectors = _eigen(matrix / np.outer(sds, sds), len(matrix))
    _, roots, vectors = np.linalg.svd(np.sqrt(values)[:, None] * vectors * sds)
    return np.where(values > 0, roots**2, 0.0)[:size], vectors[:size]


def _block_krylov(
    times: Callable[[Floats], Floats], start: Floats, size: int
) -> tuple[Floats, Floats]:
    """The best axes in a space that grows by their residuals, and is cut back when it is full."""
    n_columns, width = start.shape
    basis = images = np.empty((n_columns, 0))
    fresh = start
    for _ in range(500):
        fresh = _orthonormal(fresh, basis)
        basis, images = np.hstack([basis, fresh]), np.hstack([images, times(fresh)])
        values, vectors = _eigen(basis.T @ images, min(3 * width, basis.shape[1]))
        axes = basis @ vectors[:width].T
        fresh = images @ vectors[:width].T - axes * values[:width]
        open_ = np.linalg.norm(fresh, axis=0) > 100 * _RESIDUAL * values[:width] + 1e-12 * values[0]
        if not open_[:size].any():
            break
        fresh = fresh[:, open_]
        if basis.shape[1] + width > min(12 * width, n_columns):
            basis, images = basis @ vectors.T, images @ vectors.T
    return values[:size], axes.T[:size]


def _null_axes(size: int, others: Floats) -> Floats:
    """Any would do, so these depend on the other axes alone, and not on rounding."""
    drawn = np.random.default_rng(0).standard_normal((size, others.shape[1]))
    return _orthonormal(drawn.T, others.T).T


def _orthonormal(vectors: Floats, against: Floats) -> Floats:
    for _ in range(2):
        vectors = np.linalg.qr(vectors - against @ (against.T @ vectors))[0]
    return vectors


@dataclass(frozen=True)
class _Gram(Summary):
    products: Floats
    n_varying: int


@dataclass(frozen=True)
class _Centring:
    """A pass whose rows are the table's columns. `shares` are the weights of the table's rows."""

    shares: Floats
    center: bool

    @property
    def cost(self) -> int:
        return len(self.shares) ** 2

    def centred(self, block: Block) -> tuple[Floats, Floats]:
        """The columns' means, and their deviations. A constant column's are exactly 0."""
        values = densified(block.values).T.astype(np.float64, copy=False)
        if not self.center:
            return np.zeros(values.shape[1]), values
        origin = values[self.shares.argmax()]
        deviations = values - origin
        shift = self.shares @ deviations
        deviations -= shift
        return origin + shift, deviations

    def __call__(self, block: Block) -> _Gram:
        deviations, roots = self.centred(block)[1], np.sqrt(self.shares)
        products = deviations @ deviations.T
        return _Gram(products * np.outer(roots, roots), int(np.count_nonzero(deviations.any(0))))


@dataclass(frozen=True)
class _Mixed:
    """Each column's mean, and then its loadings."""

    centring: _Centring
    mixing: Floats

    def __call__(self, block: Block) -> Floats:
        mean, deviations = self.centring.centred(block)
        loadings = (self.mixing.T * np.sqrt(self.centring.shares)) @ deviations
        return np.vstack([mean, loadings]).T


@dataclass(frozen=True)
class _Product:
    """Σ w y yᵀ V, where y = x − mean. Only a `far` mean needs taking off the rows themselves."""

    mean: Floats
    vectors: Floats
    far: bool

    portable = True

    def __call__(self, block: Block) -> Floats:
        values: Any = block.values
        mean, vectors = self.mean, self.vectors.reshape(len(self.mean), -1)
        if not sparse.issparse(values):
            mean, vectors = beside(values, mean), beside(values, vectors)
            if self.far or values.dtype != mean.dtype:
                values, mean = values - mean, 0 * mean
        scores = (values @ vectors - mean @ vectors) * block.weights[:, None]
        product = values.T @ scores - mean[:, None] * scores.sum(0)
        return on_host(product).reshape(self.vectors.shape)
