"""Rows in a Dask array or data frame. Passes go to the chunks, and only summaries come back."""

import operator
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np

from tightbound._sources.batches import BatchedSource, Unpacking, as_array, names_of
from tightbound._sources.protocol import Block, Pass, SummaryT
from tightbound._sources.source import Source
from tightbound._typing import Array

_FAN_IN = 16


@dataclass(frozen=True, eq=False)
class DaskSource(BatchedSource):
    chunks: list[tuple[Any, ...]]
    """The delayed rows, labels and weights of each."""
    sizes: tuple[float, ...]
    """NaN where Dask does not know them."""
    unpack: Unpacking
    n_threads: int
    dtype: np.dtype[Any] = field(default=np.dtype(np.float64))
    compiled: bool = True
    gaps: bool = False

    @classmethod
    def of(
        cls, X: Any, y: Any, weights: Any, names: list[str] | None, n_threads: int, fitting: bool
    ) -> "DaskSource":
        """For `fitting`, a cluster keeps the chunks, so that each pass need not make them again."""
        if X.ndim != 2:
            raise ValueError(f"X must be rows by columns; it has {X.ndim} dimensions.")
        is_array, keep = (
            isinstance(X, da.Array),
            _kept if fitting else lambda collection: collection,
        )
        X = keep(X.rechunk({1: -1}) if is_array and X.numblocks[1] > 1 else X)
        sizes = X.chunks[0] if is_array else (np.nan,) * X.npartitions
        parts = list(np.ravel(X.to_delayed(optimize_graph=False)))
        beside = [each is not None and not isinstance(each, str) for each in (y, weights)]
        if (fitting or any(beside)) and np.isnan(sizes).any():
            sizes = dask.compute(*map(dask.delayed(len), parts))
        along = (
            _chunked(each, sizes, keep) if apart else [None] * len(parts)
            for each, apart in zip((y, weights), beside, strict=True)
        )
        named = [each if isinstance(each, str) else None for each in (y, weights)]
        header = np.empty((0, X.shape[1])) if names_of(X) is None else X
        unpack = Unpacking.like(header, named[0], named[1], names)
        dtype = np.dtype(np.float32 if is_array and X.dtype == np.float32 else np.float64)
        return cls(list(zip(parts, *along, strict=True)), sizes, unpack, n_threads, dtype)

    @classmethod
    def of_items(cls, futures: list[Any], n_columns: int, n_threads: int) -> "DaskSource":
        """From futures that each hold rows, labels and weights."""
        chunks = [tuple(dask.delayed(future, nout=3)[n] for n in range(3)) for future in futures]
        sizes = dask.compute(*(dask.delayed(len)(chunk[0]) for chunk in chunks))
        return cls(chunks, sizes, Unpacking(n_columns), n_threads)

    def reduce(self, summarise: Pass[SummaryT]) -> SummaryT:
        terms, add = self._on_each(_reduce_chunk, summarise), dask.delayed(_total)
        while len(terms) > 2 * _FAN_IN:
            terms = [add(*terms[at : at + _FAN_IN]) for at in range(0, len(terms), _FAN_IN)]
        total: SummaryT | None = _total(*dask.compute(*terms, optimize_graph=False))
        if total is None:
            raise ValueError("X has no rows.")
        return total

    def map(self, function: Callable[[Block], Array]) -> Array:
        """A Dask array, of which nothing is computed yet."""
        example = _example(self, function)
        parts = zip(self._on_each(_map_chunk, function), self.sizes, strict=True)
        shape, dtype = example.shape[1:], example.dtype
        return da.concatenate([da.from_delayed(part, (n, *shape), dtype) for part, n in parts])

    def _on_each(self, work: Callable[..., Any], function: Callable[[Block], Any]) -> list[Any]:
        # As bytes, the pass is sent once, and Dask does not search it for collections.
        task = dask.delayed(cloudpickle.dumps((replace(self, chunks=[], sizes=()), function)))
        starts = accumulate((0 if np.isnan(size) else int(size) for size in self.sizes), initial=0)
        on_chunk = dask.delayed(work)
        return [
            on_chunk(task, start, *chunk) for chunk, start in zip(self.chunks, starts, strict=False)
        ]


def _has_cluster() -> bool:
    return hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "submit")


def _kept(collection: Any) -> Any:
    """Without a cluster it would be held in this process, which it may not fit."""
    return collection.persist() if _has_cluster() else collection


def _chunked(values: Any, sizes: tuple[float, ...], keep: Callable[[Any], Any]) -> list[Any]:
    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    elif not isinstance(values, da.Array):
        values = da.from_array(as_array(values), chunks=-1)
    elif np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if values.shape != (sum(sizes),):
        raise ValueError(
            f"X has {sum(sizes):,} rows, but y or sample_weight has shape {values.shape}."
        )
    return list(keep(values.rechunk((sizes,))).to_delayed(optimize_graph=False))


def _reduce_chunk(task: bytes, start: int, *item: Any) -> Any:
    source, summarise = pickle.loads(task)
    batch = source.unpack(item, start)
    return batch.as_source(source, start, 1).reduce(summarise) if len(batch.values) else None


def _map_chunk(task: bytes, start: int, *item: Any) -> Array:
    source, function = pickle.loads(task)
    if not len((batch := source.unpack(item, start)).values):
        return _example(source, function)[:0]
    return batch.as_source(source, start, 1).map(function)


def _example(source: Source, function: Callable[[Block], Array]) -> Array:
    return function(Block(np.zeros((1, source.n_columns), source.dtype), np.ones(1)))


def _total(*terms: Any) -> Any:
    present = [term for term in terms if term is not None]
    return reduce(operator.add, present) if present else None
