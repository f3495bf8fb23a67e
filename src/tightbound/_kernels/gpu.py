"""The mixture pass on an NVIDIA GPU, in Triton. Only the logits, K × N, ever reach its memory."""

from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from tightbound._typing import Floats

_PROGRAMS = 2048  # enough to fill a large GPU several times over


@triton.jit  # type: ignore[untyped-decorator]
def _logits(
    x: tl.tensor,
    row_step: tl.tensor,
    column_step: tl.tensor,
    n_rows: tl.tensor,
    n_columns: tl.tensor,
    size: tl.tensor,
    means: tl.tensor,
    whiteners: tl.tensor,
    terms: tl.tensor,
    logits: tl.tensor,
    log_densities: tl.tensor,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    DENSE: tl.constexpr,
    STUDENT: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    rows, j = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE), tl.arange(0, WIDTH)
    kind: tl.constexpr = means.dtype.element_ty
    inside = rows < n_rows
    places = rows[:, None] * row_step + j.to(tl.int64) * column_step
    tile = tl.load(x + places, inside[:, None] & (j < n_columns), 0.0).to(kind)
    largest, mass = tl.full((TILE,), -float("inf"), kind), tl.zeros((TILE,), kind)
    for k in range(size):
        y = tile - tl.load(means + k * WIDTH + j)
        if DENSE:
            root = tl.load(whiteners + (k * WIDTH + j) * WIDTH + j[:, None])
            z = tl.dot(y, root, input_precision=PRECISION, out_dtype=kind)
        else:
            z = y * tl.load(whiteners + k * WIDTH + j)
        distance = tl.minimum(tl.sum(z * z, 1), tl.load(terms + 3 * size))
        if STUDENT:
            distance = _log1p(distance)
        logit = tl.load(terms + k) - tl.load(terms + size + k) * distance
        tl.store(logits + k * n_rows + rows, logit, inside)
        lesser = tl.exp(-tl.abs(logit - largest))
        mass = tl.where(logit > largest, mass * lesser + 1, mass + lesser)
        largest = tl.maximum(largest, logit)
    tl.store(log_densities + rows, largest + tl.log(mass), inside)


@triton.jit  # type: ignore[untyped-decorator]
def _log1p(x: tl.tensor) -> tl.tensor:
    """Kahan's form, which undoes the rounding of 1 + x."""
    whole = 1 + x
    return tl.where(whole == 1, x, tl.log(whole) * (x / (whole - 1)))


@triton.jit  # type: ignore[untyped-decorator]
def _scatter(
    x: tl.tensor,
    row_step: tl.tensor,
    column_step: tl.tensor,
    n_rows: tl.tensor,
    n_columns: tl.tensor,
    size: tl.tensor,
    means: tl.tensor,
    terms: tl.tensor,
    logits: tl.tensor,
    log_densities: tl.tensor,
    weights: tl.tensor,
    weight_step: tl.tensor,
    span: tl.tensor,
    sums: tl.tensor,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    DENSE: tl.constexpr,
    STUDENT: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """One component's sums over a span of rows: four totals, Σ s y, and then Σ s y yᵀ."""
    k, part, j = tl.program_id(0), tl.program_id(1).to(tl.int64), tl.arange(0, WIDTH)
    kind: tl.constexpr = means.dtype.element_ty
    mean = tl.load(means + k * WIDTH + j)
    count, pulled = tl.zeros((TILE,), kind), tl.zeros((TILE,), kind)
    height, entropy = tl.zeros((TILE,), kind), tl.zeros((TILE,), kind)
    first = tl.zeros((TILE, WIDTH), kind)
    second = tl.zeros((WIDTH if DENSE else TILE, WIDTH), kind)
    for at in range(0, span, TILE):
        rows = part * span + at + tl.arange(0, TILE)
        inside = rows < n_rows
        logit, log_density = (
            tl.load(logits + k * n_rows + rows, inside, 0.0),
            tl.load(log_densities + rows, inside, 0.0),
        )
        weight = tl.load(weights + rows * weight_step, inside, 0.0).to(kind)
        share = tl.exp(logit - log_density) * weight
        count += share
        height += weight * log_density
        entropy += share * (log_density - logit)
        if STUDENT:
            distance = tl.maximum((tl.load(terms + k) - logit) / tl.load(terms + size + k), 0.0)
            share *= tl.load(terms + 2 * size + k) * tl.exp(-distance)
        pulled += share
        places = rows[:, None] * row_step + j.to(tl.int64) * column_step
        y = tl.load(x + places, inside[:, None] & (j < n_columns), 0.0).to(kind) - mean
        weighted = y * share[:, None]
        first += weighted
        if DENSE:
            second = tl.dot(
                tl.trans(weighted), y, second, input_precision=PRECISION, out_dtype=kind
            )
        else:
            second += weighted * y
    out = sums + (part * size + k) * (4 + WIDTH + WIDTH * (WIDTH if DENSE else 1))
    tl.store(out, tl.sum(height))
    tl.store(out + 1, tl.sum(entropy))
    tl.store(out + 2, tl.sum(count))
    tl.store(out + 3, tl.sum(pulled))
    tl.store(out + 4 + j, tl.sum(first, 0))
    if DENSE:
        tl.store(out + 4 + WIDTH + j[:, None] * WIDTH + j, second)
    else:
        tl.store(out + 4 + WIDTH + j, tl.sum(second, 0))


class GpuKernel:
    """One mixture, on a device in one precision. `terms` are offsets, slopes and peak scales."""

    def __init__(
        self,
        means: Floats,
        whiteners: Floats,
        terms: Floats,
        student: bool,
        single: bool,
        device: Any,
    ) -> None:
        (self.size, self.n_columns), self.dense = means.shape, whiteners.ndim == 3
        self.width = max(16 if self.dense else 2, triton.next_power_of_2(self.n_columns))
        dtype, farthest = (np.float32, 1e30) if single else (np.float64, 1e290)
        padded = [
            np.zeros((self.size, *[self.width] * (a.ndim - 1)), dtype) for a in (means, whiteners)
        ]
        for room, array in zip(padded, (means, whiteners), strict=True):
            room[tuple(map(slice, array.shape))] = array
        self.means = padded[0][:, : self.n_columns]  # as rounded to this precision
        parts = (
            *(array.ravel() for array in padded),
            np.append(np.maximum(terms, -farthest), farthest).astype(dtype),
        )
        together = torch.from_numpy(np.concatenate(parts)).to(device)
        self._means, self._whiteners, self._terms = together.split([len(part) for part in parts])
        self._tile = TILES[0] if self.width <= 32 else TILES[1]
        self._constants = {
            "WIDTH": self.width,
            "TILE": self._tile,
            "DENSE": self.dense,
            "STUDENT": student,
        }
        self._constants |= {"PRECISION": "tf32x3" if single else "ieee", "num_warps": TILES[2]}

    def logits(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Components by rows, and each row's log density."""
        logits, log_densities = (
            self._means.new_empty((self.size, len(x))),
            self._means.new_empty(len(x)),
        )
        with torch.cuda.device(x.device):
            _logits[(triton.cdiv(len(x), self._tile),)](
                *self._rows(x),
                self._means,
                self._whiteners,
                self._terms,
                logits,
                log_densities,
                **self._constants,
            )
        return logits, log_densities

    def summarise(self, x: torch.Tensor, weights: torch.Tensor) -> tuple[Any, ...]:
        """The log likelihood and the entropy; then Σ r, Σ r u and the two sums about `means`."""
        tile, width, n_columns = self._tile, self.width, self.n_columns
        # Short spans also keep sums in single precision accurate.
        span = tile * min(triton.cdiv(len(x) * self.size, tile * _PROGRAMS), 64)
        n_parts = triton.cdiv(len(x), span)
        sums = self._means.new_empty((n_parts, self.size, 4 + width + width ** (1 + self.dense)))
        with torch.cuda.device(x.device):
            _scatter[self.size, n_parts](
                *self._rows(x),
                self._means,
                self._terms,
                *self.logits(x),
                weights,
                weights.stride(0),
                span,
                sums,
                **self._constants,
            )
        total = sums.sum(0, dtype=torch.float64).cpu().numpy()
        second = total[:, 4 + width :].reshape(self.size, -1, width)[:, :n_columns, :n_columns]
        first, (height, entropy, counts, pulled) = total[:, 4 : 4 + n_columns], total[:, :4].T
        return (
            height[0],
            entropy.sum(),
            counts,
            pulled,
            first,
            second if self.dense else second[:, 0],
        )

    def _rows(self, x: torch.Tensor) -> tuple[Any, ...]:
        return x, *x.stride(), len(x), x.shape[1], self.size


TILES = [128, 64, 4]
