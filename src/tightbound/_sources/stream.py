"""Rows that are read afresh for every pass, a batch at a time."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from tightbound._sources.array import ArraySource
from tightbound._sources.batches import Batch, BatchedSource, Unpacking
from tightbound._sources.protocol import Block, Pass, SummaryT
from tightbound._sources.threads import TreeSum
from tightbound._typing import Array

Item = TypeVar("Item")

_FEWEST_CELLS = 1 << 16  # smaller batches are joined, since each costs a fixed time
AFRESH = "Pass a function that starts again from the first row each time that it is called."


@dataclass(frozen=True, eq=False)
class StreamSource(BatchedSource):
    """The next batch is read while the last is worked on. A change between passes is refused."""

    open_items: Callable[[], Iterable[Any]]
    unpack: Unpacking
    n_threads: int
    fresh: bool = False
    """Whether each batch has arrays of its own. A user's function may refill one buffer."""
    dtype: np.dtype[Any] = field(default=np.dtype(np.float64))
    compiled: bool = True
    gaps: bool = False
    first_pass: list[tuple[int, int]] = field(default_factory=list)
    """Its rows and its checksum, once there has been one."""

    def reduce(self, summarise: Pass[SummaryT]) -> SummaryT:
        tree: TreeSum[SummaryT] = TreeSum()
        with closing(ahead(self._parts)) as parts:
            for index, part in enumerate(parts):
                tree.add(index, part.reduce(summarise))
        return tree.total()

    def map(self, function: Callable[[Block], Array]) -> Array:
        with closing(ahead(self._parts)) as parts:
            return np.concatenate([part.map(function) for part in parts])

    def _parts(self) -> Iterator[ArraySource]:
        n_rows = checksum = 0
        beside_arrays = [a for a in (self.unpack.y, self.unpack.sample_weight) if np.ndim(a)]
        for batch in self._batches():
            checksum += _checksum(batch.values)
            if beside_arrays and not n_rows:  # the rows' order matters too
                checksum += _checksum(batch.values[:1])
            yield batch.as_source(self, n_rows, self.n_threads)
            n_rows += len(batch.values)
        self.first_pass[:] = self.first_pass or [(n_rows, checksum % 2**64)]
        if not n_rows:
            raise ValueError(f"X gave no rows. An iterator can be read only once. {AFRESH}")
        if (before := self.first_pass[0]) != (n_rows, checksum % 2**64):
            change = (
                f"{before[0]:,} rows, and then {n_rows:,}"
                if before[0] != n_rows
                else "other values"
            )
            raise ValueError(f"The rows changed between passes: X gave {change}. {AFRESH}")
        if longer := [len(array) for array in beside_arrays if len(array) != n_rows]:
            raise ValueError(f"X has {n_rows:,} rows, but y or sample_weight has {longer[0]:,}.")

    def _batches(self) -> Iterator[Batch]:
        waiting: list[Batch] = []
        start = joined_up_to = 0
        for item in self.open_items():
            if size := len((batch := self.unpack(item, start)).values):
                waiting.append(batch if self.fresh else _copied(batch))
                start += size
            if (start - joined_up_to) * self.n_columns >= _FEWEST_CELLS:
                yield _joined(waiting)
                waiting, joined_up_to = [], start
        if waiting:
            yield _joined(waiting)


def _joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return Batch._make(
        None if same[0] is None else np.concatenate(same) for same in zip(*batches, strict=True)
    )


def _copied(batch: Batch) -> Batch:
    return Batch._make(None if array is None else np.array(array) for array in batch)


def _checksum(values: Array) -> int:
    return int(values.view(f"u{values.itemsize}").sum(dtype=np.uint64))


def ahead(open_items: Callable[[], Iterable[Item]]) -> Generator[Item, None, None]:
    """The items, which another thread makes one ahead of their use."""
    ready: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue(1)
    stopped = threading.Event()

    def make() -> None:
        try:
            for item in open_items():
                ready.put((item, None))
                if stopped.is_set():
                    return
            raise StopIteration
        except BaseException as error:
            if not stopped.is_set():
                ready.put((None, error))

    threading.Thread(target=make, daemon=True, name="tightbound-reader").start()
    try:
        while (found := ready.get())[1] is None:
            yield found[0]
        if not isinstance(found[1], StopIteration):
            raise found[1]
    finally:
        stopped.set()
        with suppress(queue.Empty):  # let the reader past its last put
            ready.get_nowait()
