"""Stacks of covariance matrices, each dense (K, D, D) or diagonal (K, D)."""

from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dtrtri

from tightbound._typing import Floats, Mask


def diagonals(stack: Floats) -> Floats:
    return stack if stack.ndim == 2 else stack.diagonal(0, 1, 2)


def as_stack_item(diagonal: Floats, dense: bool) -> Floats:
    """A diagonal matrix, stored as the items of a dense or a diagonal stack are."""
    return np.diag(diagonal) if dense else diagonal


def as_dense(stack: Floats) -> Floats:
    if stack.ndim == 3:
        return stack
    size, n_columns = stack.shape
    dense = np.zeros((size, n_columns * n_columns))
    dense[:, :: n_columns + 1] = stack
    return dense.reshape(size, n_columns, n_columns)


def symmetric(lower: Floats) -> Floats:
    """Whole matrices, from their lower triangles."""
    return np.where(_triangle(lower.shape[-1]), lower, lower.mT)


@lru_cache(maxsize=4)
def _triangle(size: int) -> Mask:
    return np.tri(size, dtype=bool)


def cholesky(matrices: Floats) -> Floats:
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        # One very distant row can leave a matrix singular to working precision and no more.
        return np.linalg.cholesky(matrices * (1 + 1e-10 * np.eye(matrices.shape[-1])))


def whiten(covariances: Floats) -> Floats:
    """Lower-triangular U with UᵀU = Σ⁻¹. Raises LinAlgError unless Σ is positive definite."""
    if covariances.ndim == 2 or covariances.shape[-1] == 1:
        if not covariances.min() > 0:
            raise np.linalg.LinAlgError("A variance is not positive.")
        return 1.0 / np.sqrt(covariances)
    factors = cholesky(covariances)
    if factors.shape[-1] <= 8:
        return np.linalg.inv(factors.mT).mT  # one call; an upper triangle is never pivoted
    return np.array([dtrtri(factor.T)[0].T for factor in factors])


def half_log_det(whiteners: Floats) -> Floats:
    """½ ln |UᵀU|."""
    return np.log(diagonals(whiteners)).sum(1)


def precision_diagonals(whiteners: Floats) -> Floats:
    """The diagonal of UᵀU."""
    if whiteners.ndim == 2:
        return whiteners * whiteners
    return np.einsum("kij,kij->kj", whiteners, whiteners)


def precisions(whiteners: Floats) -> Floats:
    """UᵀU."""
    return whiteners * whiteners if whiteners.ndim == 2 else whiteners.mT @ whiteners


def squared_lengths(whiteners: Floats, vectors: Floats) -> Floats:
    """‖U v‖², for one vector to each item of the stack."""
    whitened = (
        whiteners * vectors if whiteners.ndim == 2 else (whiteners @ vectors[..., None])[..., 0]
    )
    return np.vecdot(whitened, whitened)


def traces(left: Floats, right: Floats) -> Floats:
    """tr(A B), for symmetric items."""
    return np.vecdot(left.reshape(len(left), -1), right.reshape(len(right), -1))


def fill_from_axes(centred: Floats, axes: Floats, trust: Floats | float = 0.98) -> Floats:
    """The rows, with each NaN cell at its mean under N(0, noise × (I − Aᵀ diag(trust) A)⁻¹).

    The rows of A are orthonormal, and an axis's trust is 1 − noise / its variance. Conjugate
    gradients solve all rows at once, with no matrix over the columns.
    """
    holes = np.isnan(centred)
    if not len(gappy := np.flatnonzero(holes.any(1))):
        return centred
    filled, holes = np.where(holes, 0.0, centred), holes[gappy]
    direction = residual = (filled[gappy] @ axes.T * trust) @ axes * holes
    fills, first = np.zeros_like(residual), np.vecdot(residual, residual)[:, None]
    squares = first
    for _ in range(len(axes) + 1):
        if (squares <= 1e-20 * first).all():
            break
        bent = direction - (direction @ axes.T * trust) @ axes * holes
        step = squares / (np.vecdot(direction, bent)[:, None] + 1e-300)
        fills, residual = fills + step * direction, residual - step * bent
        squares, before = np.vecdot(residual, residual)[:, None], squares
        direction = residual + squares / (before + 1e-300) * direction
    filled[gappy] += fills
    return filled
