"""Choosing the source for what the caller passed."""

import sys
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from tightbound._sources.array import ArraySource, repays_compiling
from tightbound._sources.batches import Unpacking, checked_weights
from tightbound._sources.libraries import is_tensor
from tightbound._sources.source import Source
from tightbound._sources.sparse import SparseSource
from tightbound._sources.stream import AFRESH, StreamSource
from tightbound._sources.threads import thread_count

_BATCH_CELLS = 1 << 21


def as_source(
    X: Any, sample_weight: Any = None, *, n_jobs: int | None = None, device: Any = None
) -> Source:
    """Rows that passes can run over, on every core. An array of numbers is not copied.

    X is an array, a sparse matrix, a tensor, a Dask array or frame, a polars `LazyFrame`, a
    PyArrow dataset, or a function that yields batches afresh.
    """
    if is_elsewhere(X):
        return moved_to(device, open_elsewhere(X, None, sample_weight, n_jobs))
    return moved_to(device, in_memory(X, sample_weight, n_jobs))


def in_memory(X: Any, sample_weight: Any = None, n_jobs: int | None = None) -> ArraySource:
    is_sparse = sparse.issparse(X)
    values = _canonical(X) if is_sparse else np.asarray(X)
    weights = _weights_for(values, sample_weight)
    dtype = np.dtype(np.float32 if values.dtype == np.float32 else np.float64)
    kind = SparseSource if is_sparse else ArraySource
    return kind(values, weights, dtype, thread_count(n_jobs), repays_compiling(values.shape))


def is_elsewhere(X: Any) -> bool:
    """Whether the rows are anywhere but in this process's own memory."""
    if type(X) is np.ndarray:
        return False
    lazy = any(
        hasattr(type(X), name) for name in ("__dask_graph__", "collect_batches", "count_rows")
    )
    return lazy or isinstance(X, Source | Iterator) or callable(X) or is_tensor(X)


def open_elsewhere(
    X: Any,
    y: Any,
    sample_weight: Any,
    n_jobs: int | None,
    names: list[str] | None = None,
    fitting: bool = True,
) -> Source:
    """`names` picks a fitted model's columns. Labels that are given become the raw `targets`."""
    n_threads = thread_count(n_jobs)
    if isinstance(X, Source):
        return X
    if isinstance(X, Iterator):
        raise ValueError(f"X is an iterator, which can be read only once. {AFRESH}")
    if is_tensor(X):
        if X.is_complex() or X.is_sparse:
            raise ValueError("A tensor must be dense and real.")
        devices, weights = extra("device", "gpu"), _weights_for(X, sample_weight)
        dtype = np.dtype(
            np.float32 if X.is_floating_point() and X.element_size() <= 4 else np.float64
        )
        values = (
            X.detach().float() if X.is_floating_point() and X.element_size() < 4 else X.detach()
        )
        return devices.TensorSource(values, weights, dtype, n_threads)  # type: ignore[no-any-return]
    if hasattr(X, "__dask_graph__"):
        source: Source = extra("cluster", "dask").DaskSource.of(
            X, y, sample_weight, names, n_threads, fitting
        )
        return source
    first, open_items = _first_and_all(X)
    unpack = Unpacking.like(first, y, sample_weight, names)
    return StreamSource(open_items, unpack, n_threads, fresh=not callable(X))


def moved_to(device: Any, source: Source) -> Source:
    if device is None:
        return source
    devices = extra("device", "gpu")
    chosen = devices.device_named(device)
    if isinstance(source, SparseSource):
        raise ValueError("Sparse rows cannot go to a device; leave `device` out.")
    if isinstance(source, devices.TensorSource | devices.MovedSource):
        return source  # type: ignore[no-any-return]
    return devices.on_device(source, chosen)  # type: ignore[no-any-return]


def _first_and_all(X: Any) -> tuple[Any, Callable[[], Iterable[Any]]]:
    """A batch that shows the columns, and a function that yields every batch."""
    if hasattr(X, "collect_batches"):
        header = X.clear().collect()
        return header, lambda: X.collect_batches(
            chunk_size=_BATCH_CELLS // max(header.width, 1), lazy=True
        )
    if hasattr(X, "count_rows"):
        header = X.schema.empty_table()
        for part in X.get_fragments():  # or Arrow would fill a missing column with gaps
            if (
                absent := set(header.column_names)
                - set(part.physical_schema.names)
                - set(sys.modules["pyarrow.dataset"].get_partition_keys(part.partition_expression))
            ):
                raise ValueError(
                    f"The part {getattr(part, 'path', '')} lacks the column {min(absent)!r}."
                )
        size = _BATCH_CELLS // max(header.num_columns, 1)
        return header, lambda: X.to_batches(
            batch_size=size, batch_readahead=2, fragment_readahead=1
        )
    first = next(items := iter(X()), None)
    if first is None or iter(X()) is items:
        raise ValueError(
            f"X gave no batches, or the same iterator twice, which can be read only once. {AFRESH}"
        )
    return first, X


def extra(module: str, name: str) -> Any:
    """A module of this package that needs the extra of this name."""
    try:
        return import_module(f"tightbound._sources.{module}")
    except ImportError as error:
        raise ImportError(f"This needs {error.name}: pip install 'tightbound[{name}]'") from None


def _canonical(matrix: Any) -> Any:
    """CSR, float64, with no cell stored twice. The caller's matrix is left as it is."""
    rows = sparse.csr_array(matrix, dtype=np.float64)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _weights_for(values: Any, sample_weight: Any) -> Any:
    if values.ndim != 2 or 0 in values.shape:
        raise ValueError(
            f"X must have at least one row and one column; its shape is {tuple(values.shape)}."
        )
    weights = checked_weights(sample_weight, values.shape[0])
    if sample_weight is not None and not weights.any():
        raise ValueError("Every sample weight is zero, so there are no rows to fit.")
    return weights
