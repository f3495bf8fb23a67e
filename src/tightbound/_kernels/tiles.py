"""Loading rows into a tile that stays in cache."""

from tightbound._kernels.compiling import stage
from tightbound._kernels.simd import filled, item, lanes, pack, store
from tightbound._typing import Floats

TILE = 256


@stage
def load_columns(x: Floats, start: int, size: int, columns: Floats) -> int:
    """Transpose a tile, and pad it to whole packs with a finite row. Returns the padded size."""
    step = lanes(pack(columns, (0, 0)))
    padded = (size + step - 1) // step * step
    for j in range(x.shape[1]):
        for n in range(size):
            store(columns, (j, n), item(x, (start + n, j)))
        last = item(x, (start + size - 1, j))
        for n in range(size, padded):
            columns[j, n] = last if last == last else 0.0
    return int(padded)


@stage
def load_rows(x: Floats, start: int, size: int, rows: Floats) -> None:
    for n in range(size):
        for j in range(x.shape[1]):
            store(rows, (n, j), item(x, (start + n, j)))


@stage
def load_numbers(numbers: Floats, start: int, size: int, padded: int, out: Floats) -> None:
    """One number for each row of the tile, and 0 for the padding."""
    step = lanes(pack(out, 0))
    if numbers.strides[0] == 0:
        for at in range(0, padded, step):
            store(out, at, filled(pack(out, 0), item(numbers, 0)))
    else:
        for n in range(size):
            store(out, n, item(numbers, start + n))
    for n in range(size, padded):
        store(out, n, 0.0)
