"""The stages that a tile with gaps adds to the mixture pass.

No two rows need share a pattern, so here the components lie along the lanes. Each component's
completion of the rows is then written into the tile in turn, and the usual stages run on that.
"""

from typing import Any, NamedTuple

from tightbound._kernels.compiling import inlined
from tightbound._kernels.elementary import larger, log1p
from tightbound._kernels.simd import (
    bits_above,
    count_bits,
    filled,
    item,
    lanes,
    lowest_bit,
    pack,
    register,
    store,
    total,
    where_above,
)
from tightbound._typing import Floats, Indices


class Gaps(NamedTuple):
    """The last axis of the arrays down to `by_count` is the component, padded to whole lanes."""

    means: Floats
    precisions: Floats  # D × D, or D × 1 if diagonal
    by_column: Floats  # what a gap takes off the distance: for its width, and for its blur
    by_count: Floats  # the same for a number of gaps; then 1 / 2s; then ψ(s) − ψ(s − gaps / 2)
    row_stride: int
    # Scratch, for the gappy rows of a tile and for their missing cells.
    rows: Indices
    firsts: Indices
    cursors: Indices
    cell_rows: Indices
    cell_columns: Indices
    places: Indices  # in a tile of columns, and in one of rows
    fills: Floats
    inverses: Floats  # each row's −P_uu⁻¹, as a packed triangle
    by_row: Floats  # the two reductions of the distance; later, the pull and a Student-t's share
    work: Floats
    tile: Floats  # rows along the lanes: each component's reduction, the count, and the ψ term
    # Sums.
    covariances: Floats  # Σ w r P_uu⁻¹
    absent: Floats  # Σ w r pull, over each column's gaps


@inlined
def rows_that_fit(columns: Floats, size: int, gaps: Gaps) -> int:
    """Count the gaps of each row of a tile. Returns how many of the rows there is room for."""
    zero = filled(pack(columns, (0, 0)), 0.0)
    dense, room = gaps.precisions.shape[1] > 1, 0.0
    for at in range(0, size, lanes(zero)):
        count = zero
        for j in range(columns.shape[0]):
            count += where_above(pack(columns, (j, at)), -1e308, zero, 1.0)  # NaN is not above
        store(gaps.tile, (0, at), count)
        room += total(count * (count + 1.0) * 0.5 if dense else count)
    while room > gaps.inverses.shape[0]:
        size -= 1
        last = gaps.tile[0, size]
        gaps.tile[0, size] = 0.0
        room -= last * (last + 1) / 2 if dense else last
    return size


@inlined
def list_gaps(columns: Floats, size: int, gaps: Gaps) -> int:
    """List the gappy rows and their cells. Those with as many gaps go together, which lets the
    processor foresee every loop. Returns the number of such rows."""
    zero = filled(pack(columns, (0, 0)), 0.0)
    step, left = lanes(zero), 0
    for at in range(0, size, step):
        left += count_bits(bits_above(pack(gaps.tile, (0, at)), 0.0))
    n_gappy = n_cells = count = 0
    while n_gappy < left:
        count += 1
        for at in range(0, size, step):
            counts = pack(gaps.tile, (0, at))
            bits = bits_above(counts, count - 0.5) & ~bits_above(counts, count + 0.5)
            while bits:
                n, bits = at + lowest_bit(bits), bits & (bits - 1)
                store(gaps.rows, n_gappy, n)
                store(gaps.cursors, n, n_cells)
                n_gappy, n_cells = n_gappy + 1, n_cells + count
                store(gaps.firsts, n_gappy, n_cells)
    for j in range(columns.shape[0]):
        for start in range(0, size, 64):
            bits = 0
            for at in range(start, min(start + 64, size), step):
                holes = where_above(pack(columns, (j, at)), -1e308, zero, 1.0)
                bits |= bits_above(holes, 0.0) << (at - start)
            while bits:
                n, bits = start + lowest_bit(bits), bits & (bits - 1)
                cell = item(gaps.cursors, n)
                store(gaps.cursors, n, cell + 1)
                store(gaps.cell_rows, cell, n)
                store(columns, (j, n), item(gaps.means, (j, 0)))  # a first guess
                store(gaps.cell_columns, cell, j)
                store(gaps.places, (0, cell), j * columns.strides[0] // 8 + n)
                store(gaps.places, (1, cell), n * gaps.row_stride + j)
    return n_gappy


@inlined
def complete(columns: Floats, n_gappy: int, student: bool, gaps: Gaps) -> None:
    """Under every component: x_u = m_u − P_uu⁻¹ P_uo (x_o − m_o), and what the gaps change."""
    for k in range(0, gaps.means.shape[1], lanes(register(gaps.means, (0, 0)))):
        at = 0
        for g in range(n_gappy):
            count = item(gaps.firsts, g + 1) - item(gaps.firsts, g)
            if count == 1:  # a constant count unrolls the loops
                _complete_row(columns, g, 1, at, k, student, gaps)
            elif count == 2:
                _complete_row(columns, g, 2, at, k, student, gaps)
            else:
                _complete_row(columns, g, count, at, k, student, gaps)
            at += count * (count + 1) // 2


@inlined
def _complete_row(
    columns: Floats, g: int, count: int, at: int, k: int, student: bool, gaps: Gaps
) -> None:
    first, dense = item(gaps.firsts, g), gaps.precisions.shape[1] > 1
    width = register(gaps.by_count, (0, count, k))
    blur = filled(width, 0.0)
    if dense:
        _gather(columns, item(gaps.rows, g), first, count, at, k, gaps)
        width += _sweep(first, count, at, k, gaps) * register(gaps.by_count, (1, 0, k))
    for i in range(count):
        j = item(gaps.cell_columns, first + i)
        if dense:
            filling = item(gaps.means, (j, 0)) - register(gaps.fills, (first + i, k))
        else:
            filling = register(gaps.means, (j, k))
        store(gaps.fills, (first + i, k), filling)
        width += register(gaps.by_column, (0, j, k))
        blur += register(gaps.by_column, (1, j, k))
    store(gaps.by_row, (0, g, k), blur if student else blur + width)
    if student:
        store(gaps.by_row, (1, g, k), width)


@inlined
def _gather(columns: Floats, n: int, first: int, count: int, at: int, k: int, gaps: Gaps) -> None:
    """P_uu goes to `inverses`, and (P (x − m))_u to `fills`."""
    zero = filled(register(gaps.means, (0, 0)), 0.0)
    for i in range(count):
        u, pull = item(gaps.cell_columns, first + i), zero
        for j in range(columns.shape[0]):
            y = item(columns, (j, n)) - register(gaps.means, (j, k))
            pull += y * register(gaps.precisions, (u, j, k))
        store(gaps.fills, (first + i, k), pull)
        for other in range(i + 1):
            v = item(gaps.cell_columns, first + other)
            store(gaps.inverses, (at, k), register(gaps.precisions, (u, v, k)))
            at += 1


@inlined
def _sweep(first: int, count: int, at: int, k: int, gaps: Gaps) -> Any:
    """Invert and solve in place, by the sweep operator. Returns ln(∏ P_jj / |P_uu|)."""
    matrix, fills, column = gaps.inverses, gaps.fills, gaps.work
    log_excess = filled(register(gaps.means, (0, 0)), 0.0)
    excess = log_excess + 1.0
    for p in range(count):
        u, corner = item(gaps.cell_columns, first + p), at + p * (p + 3) // 2
        diagonal, pivot = register(gaps.precisions, (u, u, k)), register(matrix, (corner, k))
        inverse = 1.0 / larger(pivot, diagonal * 1e-15)
        solved = register(fills, (first + p, k)) * inverse
        if count > 1:
            for i in range(count):
                store(column, (i, 0), register(matrix, (at + _packed(i, p), k)))
            for i in range(count):
                entry, row = register(column, (i, 0)), at + i * (i + 1) // 2
                factor = entry * inverse
                for j in range(i + 1):
                    left = register(matrix, (row + j, k)) - factor * register(column, (j, 0))
                    store(matrix, (row + j, k), left)
                store(fills, (first + i, k), register(fills, (first + i, k)) - entry * solved)
            for i in range(count):
                store(matrix, (at + _packed(i, p), k), register(column, (i, 0)) * inverse)
            excess *= diagonal * inverse
            if p == count - 1 or bits_above(excess, 1e200):
                log_excess += log1p(excess - 1.0)
                excess = filled(excess, 1.0)
        store(matrix, (corner, k), 0.0 - inverse)
        store(fills, (first + p, k), solved)
    return log_excess


@inlined
def _packed(i: int, j: int) -> int:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@inlined
def fill(tile: Floats, by_row: bool, k: int, n_gappy: int, gaps: Gaps) -> None:
    """Put component k's completion into a tile."""
    for cell in range(item(gaps.firsts, n_gappy)):
        store(tile, (0, item(gaps.places, (int(by_row), cell))), item(gaps.fills, (cell, k)))


@inlined
def shorten(table: Floats, k: int, n_gappy: int, student: bool, gaps: Gaps) -> None:
    """Reduce the gappy rows' distances. A Student-t's width must wait for `integrate_out`."""
    for g in range(n_gappy):
        n = item(gaps.rows, g)
        store(table, (k, n), item(table, (k, n)) - item(gaps.by_row, (0, g, k)))
    for g in range(n_gappy * student):
        store(gaps.tile, (2 + k, item(gaps.rows, g)), item(gaps.by_row, (1, g, k)))


@inlined
def look_up_digammas(size: int, gaps: Gaps) -> None:
    for n in range(size):
        gaps.tile[1, n] = gaps.by_count[2, int(gaps.tile[0, n]), 0]


@inlined
def integrate_out(table: Floats, at: int, pulls: Floats, gaps: Gaps) -> None:
    """Each gap lowers a Student-t's slope by ½. Leaves in `tile` what −E[ln u] has lost."""
    count = pack(gaps.tile, (0, at))
    for k in range(table.shape[0]):
        distance, lost = pack(table, (k, at)), count * item(gaps.by_count, (1, 0, k))
        cut = lost * distance + where_above(count, 0.0, pack(gaps.tile, (2 + k, at)), 0.0)
        store(table, (k, at), distance - cut)
        store(gaps.tile, (2 + k, at), cut + pack(gaps.tile, (1, at)))
        if pulls.shape[0]:
            store(pulls, (k, at), pack(pulls, (k, at)) * (1.0 - lost))


@inlined
def note_shares(shares: Floats, kind: int, k: int, n_gappy: int, gaps: Gaps) -> None:
    for g in range(n_gappy):
        store(gaps.by_row, (kind, g, k), item(shares, item(gaps.rows, g)))


@inlined
def scatter_gaps(n_gappy: int, student: bool, gaps: Gaps) -> None:
    """Add what is unknown of the completed cells. Diagonal components need only the weights."""
    sums, dense = gaps.covariances, gaps.precisions.shape[1] > 1
    for k in range(0, gaps.means.shape[1], lanes(register(gaps.means, (0, 0)))):
        at = 0
        for g in range(n_gappy):
            pull, share = (
                register(gaps.by_row, (0, g, k)),
                register(gaps.by_row, (int(student), g, k)),
            )
            first = item(gaps.firsts, g)
            for cell in range(first, item(gaps.firsts, g + 1)):
                u = item(gaps.cell_columns, cell)
                store(gaps.absent, (u, k), register(gaps.absent, (u, k)) + pull)
                if not dense:
                    term = share / register(gaps.precisions, (u, 0, k))
                    store(sums, (u, 0, k), register(sums, (u, 0, k)) + term)
                    continue
                for other in range(first, cell + 1):
                    v = item(gaps.cell_columns, other)
                    term = share * register(gaps.inverses, (at, k))
                    store(sums, (u, v, k), register(sums, (u, v, k)) - term)
                    at += 1


@inlined
def write_expected(table: Floats, factors: Floats, n_gappy: int, gaps: Gaps, out: Floats) -> None:
    """Put each missing cell's mean over the components into the tile's rows of `out`."""
    for cell in range(gaps.firsts[n_gappy]):
        n, expected = gaps.cell_rows[cell], 0.0
        for k in range(table.shape[0]):
            expected += item(table, (k, n)) * item(gaps.fills, (cell, k))
        out[n, gaps.cell_columns[cell]] = expected * factors[n]
