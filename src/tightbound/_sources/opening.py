"""Choosing the source for what the caller passed."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tightbound._sources.array import ArraySource, repays_compiling
from tightbound._sources.sparse import SparseSource
from tightbound._sources.threads import thread_count
from tightbound._typing import Floats


def as_source(
    X: ArrayLike, sample_weight: ArrayLike | None = None, *, n_jobs: int | None = None
) -> ArraySource:
    """Rows that passes can run over, on every core. An array of numbers is not copied."""
    is_sparse = sparse.issparse(X)
    values = _canonical(X) if is_sparse else np.asarray(X)
    if values.ndim != 2 or 0 in values.shape:
        raise ValueError(
            f"X must have at least one row and one column; its shape is {values.shape}."
        )
    weights = _checked_weights(sample_weight, values.shape[0])
    dtype = np.dtype(np.float32 if values.dtype == np.float32 else np.float64)
    kind = SparseSource if is_sparse else ArraySource
    return kind(values, weights, dtype, thread_count(n_jobs), repays_compiling(values.shape))


def _canonical(matrix: Any) -> Any:
    """CSR, float64, with no cell stored twice. The caller's matrix is left as it is."""
    rows = sparse.csr_array(matrix, dtype=np.float64)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight must have one value for each of the {n_rows} rows; "
            f"its shape is {weights.shape}."
        )
    weights = np.broadcast_to(weights, n_rows)
    if not np.isfinite(weights.sum()):
        raise ValueError("sample_weight contains NaN or infinity.")
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight is negative at row {weights.argmin()} ({weights.min():g}); "
            "a weight counts repeats of its row."
        )
    if not weights.any():
        raise ValueError("Every sample weight is zero, so there are no rows to fit.")
    return weights
