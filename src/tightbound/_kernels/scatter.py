"""The third stage of the mixture pass: one component's weighted sums over a tile of rows.

With y = x − m, each way adds Σ s y to `first[k]` and Σ s y yᵀ to `second[k]`: its lower triangle,
or its diagonal if `second[k]` has one row. Entries above the diagonal are left meaningless.
"""

from tightbound._kernels.compiling import stage
from tightbound._kernels.quads import quad, quad_of_items, repeated, totals
from tightbound._kernels.simd import (
    accumulate,
    bits_above,
    filled,
    item,
    lanes,
    lowest_bit,
    pack,
    register,
    store,
    total,
)
from tightbound._typing import Floats, Indices


@stage
def scatter_diagonal(
    columns: Floats, size: int, shares: Floats, k: int, means: Floats, first: Floats, second: Floats
) -> None:
    """Rows lie along the lanes, and all are visited."""
    zero = filled(pack(shares, 0), 0.0)
    for j in range(columns.shape[0]):
        mean = item(means, (k, j))
        linear = square = zero
        for at in range(0, size, lanes(zero)):
            y = pack(columns, (j, at)) - mean
            weighted = y * pack(shares, at)
            linear += weighted
            square += weighted * y
        first[k, j] += total(linear)
        second[k, 0 if second.shape[1] == 1 else j, j] += total(square)


@stage
def scatter_pair(
    columns: Floats, size: int, shares: Floats, k: int, means: Floats, second: Floats
) -> None:
    """The one product that two columns need besides their diagonal."""
    cross = filled(pack(shares, 0), 0.0)
    for at in range(0, size, lanes(cross)):
        weighted = (pack(columns, (0, at)) - item(means, (k, 0))) * pack(shares, at)
        cross += weighted * (pack(columns, (1, at)) - item(means, (k, 1)))
    second[k, 1, 0] += total(cross)


@stage
def scatter_dense(
    columns: Floats, size: int, shares: Floats, k: int, means: Floats, first: Floats, second: Floats
) -> None:
    """Rows lie along the lanes, and all are visited, four columns by four at a time."""
    zero = filled(quad(columns, (0, 0)), 0.0)
    for i in range(0, columns.shape[0], 4):
        mean = quad_of_items(means, (k, i))
        for j in range(0, i + 4, 4):
            other_mean = quad_of_items(means, (k, j))
            linear = s0 = s1 = s2 = s3 = zero
            for at in range(0, size, lanes(zero) // 4):
                weighted = (quad(columns, (i, at)) - mean) * repeated(register(shares, at), 0)
                y = quad(columns, (j, at)) - other_mean
                linear += weighted
                s0 += y * repeated(weighted, 0)
                s1 += y * repeated(weighted, 1)
                s2 += y * repeated(weighted, 2)
                s3 += y * repeated(weighted, 3)
            if j == 0:
                accumulate(first, (k, i), totals(linear))
            accumulate(second, (k, i, j), totals(s0))
            accumulate(second, (k, i + 1, j), totals(s1))
            accumulate(second, (k, i + 2, j), totals(s2))
            accumulate(second, (k, i + 3, j), totals(s3))


@stage
def find_members(shares: Floats, size: int, members: Indices) -> int:
    """List the rows that have a share, and return how many they are."""
    step = lanes(pack(shares, 0))
    count = 0
    for start in range(0, size, 64):
        bits = 0
        for at in range(start, min(start + 64, size), step):
            bits |= bits_above(pack(shares, at), 0.0) << (at - start)
        while bits:
            store(members, count, start + lowest_bit(bits))
            bits &= bits - 1
            count += 1
    return count


@stage
def scatter_members(
    rows: Floats,
    members: Indices,
    count: int,
    shares: Floats,
    k: int,
    means: Floats,
    gathered: Floats,
    first: Floats,
    second: Floats,
) -> None:
    """Columns lie along the lanes, and only the listed rows are visited."""
    zero = filled(register(rows, (0, 0)), 0.0)
    step = lanes(zero)
    diagonal = second.shape[1] == 1
    for j in range(0, means.shape[1], step):
        mean = register(means, (k, j))
        linear = square = zero
        for n in range(count):
            row = item(members, n)
            y = register(rows, (row, j)) - mean
            weighted = y * item(shares, row)
            linear += weighted
            if diagonal:
                square += weighted * y
            else:
                store(gathered, (0, n, j), y)
                store(gathered, (1, n, j), weighted)
        accumulate(first, (k, j), linear)
        accumulate(second, (k, 0, j), square)
    for i in range(0, 0 if diagonal else second.shape[1], 8):
        for j in range(0, i + 8, step):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zero
            for n in range(count):
                y = register(gathered, (0, n, j))
                s0 += y * item(gathered, (1, n, i))
                s1 += y * item(gathered, (1, n, i + 1))
                s2 += y * item(gathered, (1, n, i + 2))
                s3 += y * item(gathered, (1, n, i + 3))
                s4 += y * item(gathered, (1, n, i + 4))
                s5 += y * item(gathered, (1, n, i + 5))
                s6 += y * item(gathered, (1, n, i + 6))
                s7 += y * item(gathered, (1, n, i + 7))
            accumulate(second, (k, i, j), s0)
            accumulate(second, (k, i + 1, j), s1)
            accumulate(second, (k, i + 2, j), s2)
            accumulate(second, (k, i + 3, j), s3)
            accumulate(second, (k, i + 4, j), s4)
            accumulate(second, (k, i + 5, j), s5)
            accumulate(second, (k, i + 6, j), s6)
            accumulate(second, (k, i + 7, j), s7)
