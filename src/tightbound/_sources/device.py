"""Rows on a PyTorch device. Portable passes run there, and any other runs on the host."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from tightbound._lazy import lazy
from tightbound._sources.array import ArraySource, repays_compiling
from tightbound._sources.libraries import on_host
from tightbound._sources.protocol import Block, Pass, SummaryT, Then, cost_of, is_portable
from tightbound._sources.source import Census, Source, WrappedSource
from tightbound._sources.threads import TreeSum
from tightbound._typing import Array, Floats, Indices

# Numbers in the largest array that a pass makes. Each block costs a wait for the device.
_GPU_CELLS, _CPU_CELLS = 1 << 27, 1 << 20


def device_named(name: Any) -> torch.device:
    try:
        return torch.zeros(1, dtype=torch.float64, device=name).device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"The device {name!r} cannot be used: {reason}") from None


def on_device(source: Source, device: torch.device) -> Source:
    """An array that fits is moved once. Other rows are moved a block at a time, in each pass."""
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else np.inf
    if type(source) is not ArraySource or 16 * source.values.size > free:
        return MovedSource(source, device)
    values = _moved(np.asarray(source.values, source.dtype), device)
    return TensorSource(
        values, source.weights, source.dtype, source.n_threads, source.targets, host=source.values
    )


@dataclass(frozen=True, eq=False)
class TensorSource(Source):
    """Results stay on the device, unless the rows came from a `host` array."""

    values: torch.Tensor
    weights: Floats
    dtype: np.dtype[Any]
    n_threads: int
    targets: Indices | None = None
    compiled: bool = False
    gaps: bool = False
    host: Floats | None = None

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_columns(self) -> int:
        return int(self.values.shape[1])

    @lazy
    def census(self) -> Census:
        return Census.of(Block(self.values, self.weights))

    def reduce(self, summarise: Pass[SummaryT]) -> SummaryT:
        tree: TreeSum[SummaryT] = TreeSum()
        for index, summary in enumerate(self._results(summarise, ArraySource.reduce)):
            tree.add(index, summary)
        return tree.total()

    def map(self, function: Callable[[Block], Array]) -> Array:
        parts = list(self._results(function, ArraySource.map))
        if self.host is not None or (
            isinstance(parts[0], np.ndarray) and parts[0].dtype.kind not in "biuf"
        ):
            return np.concatenate([on_host(part) for part in parts])
        parts = [
            part if torch.is_tensor(part) else _moved(part, self.values.device) for part in parts
        ]
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def _results(self, function: Callable[[Block], Any], on_the_host: Any) -> Iterator[Any]:
        if not is_portable(function):
            step = max(1, (1 << 24) // self.n_columns)
            for start in range(0, self.n_rows, step):
                values = (self.values if self.host is None else self.host)[start : start + step]
                yield on_the_host(self._on_host(on_host(values), start), function)
            return
        step = self._block_rows(function)
        for start in range(0, self.n_rows, step):
            yield function(self._block(start, step))

    def _block(self, start: int, size: int) -> Block:
        (weights, targets), rows = self._beside, slice(start, start + size)
        values = self.values[rows].to(torch.float32 if self.dtype == np.float32 else torch.float64)
        return Block(
            values,
            weights[rows],
            start,
            False,
            None if targets is None else targets[rows],
            self.gaps,
        )

    def _block_rows(self, function: Any) -> int:
        most = _CPU_CELLS
        if self.values.is_cuda:
            most = min(
                _GPU_CELLS, torch.cuda.get_device_properties(self.values.device).total_memory // 256
            )
        while isinstance(function, Then):
            function = function.second if hasattr(function.second, "cells") else function.first
        cells = function.cells(self.gaps) if hasattr(function, "cells") else 8 * self.n_columns
        return max(1, most // max(cells, self.n_columns))

    @lazy
    def _beside(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        device, weights = self.values.device, self.weights
        moved = (
            _moved(weights[:1], device).expand(self.n_rows)
            if weights.strides == (0,)
            else _moved(weights, device)
        )
        return moved, None if self.targets is None else _moved(self.targets, device)

    def _on_host(self, values: Floats, start: int) -> ArraySource:
        rows = slice(start, start + len(values))
        targets, compiled = (
            None if self.targets is None else self.targets[rows],
            repays_compiling(self.values.shape),
        )
        return ArraySource(
            values,
            self.weights[rows],
            self.dtype,
            self.n_threads,
            compiled,
            targets,
            self.gaps,
            start,
        )


@dataclass(frozen=True, eq=False)
class MovedSource(WrappedSource):
    device: torch.device

    @lazy
    def census(self) -> Census:
        return self.source.census

    def edited(self, edit: Callable[[Block], Block], n_columns: int | None = None) -> Source:
        return replace(self, source=self.source.edited(edit, n_columns))

    def reduce(self, summarise: Pass[SummaryT]) -> SummaryT:
        return self.source.reduce(self._there(summarise))  # type: ignore[no-any-return]

    def map(self, function: Callable[[Block], Array]) -> Array:
        return self.source.map(
            Then(there := self._there(function), on_host, cost_of(there, self.n_columns))
        )

    def _there(self, function: Callable[[Block], Any]) -> Any:
        if not is_portable(function):
            return function
        # A device does in a moment what takes the host long, so blocks can be far larger.
        cost = cost_of(function, self.n_columns) // (32 if self.device.type == "cuda" else 1)
        return Then(_Move(self.device), function, 1 + cost)


@dataclass(frozen=True)
class _Move:
    device: torch.device

    def __call__(self, block: Block) -> Block:
        values, weights = _moved(block.values, self.device), _moved(block.weights, self.device)
        labelled = block.targets is not None and block.targets.dtype.kind in "biu"
        targets = _moved(block.targets, self.device) if labelled else None
        return block._replace(values=values, weights=weights, targets=targets, compiled=False)


def _moved(array: Floats, device: torch.device) -> torch.Tensor:
    whole = array.flags.forc and array.flags.writeable and min(array.strides, default=0) >= 0
    return torch.from_numpy(array if whole else np.array(array, order="C")).to(device)
