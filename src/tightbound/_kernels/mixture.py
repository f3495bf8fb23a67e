"""The mixture pass over a block of rows, a cache-sized tile at a time.

Where `gaps` is None, Numba compiles none of the lines that handle them.
"""

from tightbound._kernels import gaps as gappy
from tightbound._kernels.compiling import stage
from tightbound._kernels.distances import columnwise_distances, dense_distances, diagonal_distances
from tightbound._kernels.elementary import log1p
from tightbound._kernels.gaps import Gaps
from tightbound._kernels.responsibilities import exponentiate, first_largest, soften, to_logits
from tightbound._kernels.scatter import (
    find_members,
    scatter_dense,
    scatter_diagonal,
    scatter_members,
    scatter_pair,
)
from tightbound._kernels.simd import bits_above, count_bits, filled, item, lanes, pack, store, total
from tightbound._kernels.tiles import TILE, load_columns, load_numbers, load_rows
from tightbound._typing import Floats, Indices

GAUSSIAN, STUDENT, COLUMNWISE_STUDENT = range(3)


@stage
def measure(
    x: Floats,
    start: int,
    gaps: Gaps | None,
    means: Floats,
    whiteners: Floats,
    tails: int,
    farthest: float,
    columns: Floats,
    centred: Floats,
    table: Floats,
    pulls: Floats,
) -> tuple[int, int, int]:
    """Load a tile, and put its distances in `table`. Returns its size, padded, and gappy rows."""
    size, n_gappy, together = min(TILE, x.shape[0] - start), 0, means.shape[0]
    if gaps is not None:
        size = min(size, gaps.rows.shape[0])
    padded, step = load_columns(x, start, size, columns), lanes(pack(table, (0, 0)))
    if gaps is not None:
        fitting = gappy.rows_that_fit(columns, size, gaps)
        if fitting < size:
            padded = load_columns(x, start, fitting, columns)
        size = fitting
        n_gappy = gappy.list_gaps(columns, size, gaps)
        gappy.complete(columns, n_gappy, tails == STUDENT, gaps)
        together = 1
    for k in range(0, means.shape[0], together):
        if gaps is not None:
            gappy.fill(columns, False, k, n_gappy, gaps)
        own, roots, out = means[k : k + together], whiteners[k : k + together], table[k:]
        if tails == COLUMNWISE_STUDENT:
            columnwise_distances(columns, padded, own, roots, farthest, out)
        elif whiteners.shape[1] == 1:
            diagonal_distances(columns, padded, own, roots, out)
        else:
            dense_distances(columns, 0, padded, own, roots, centred, out)
        if gaps is not None:
            gappy.shorten(table, k, n_gappy, tails == STUDENT, gaps)
    if tails == STUDENT:
        if gaps is not None:
            gappy.look_up_digammas(padded, gaps)
        for at in range(0, padded, step):
            soften(table, at, farthest, pulls)
            if gaps is not None:
                gappy.integrate_out(table, at, pulls, gaps)
    return size, padded, n_gappy


def summarise(
    x: Floats,
    weights: Floats,
    gaps: Gaps | None,
    means: Floats,
    whiteners: Floats,
    offsets: Floats,
    slopes: Floats,
    tails: int,
    cutoff: float,
    farthest: float,
    columns: Floats,
    centred: Floats,
    table: Floats,
    pulls: Floats,
    factors: Floats,
    shares: Floats,
    rows: Floats,
    gathered: Floats,
    members: Indices,
    totals: Floats,
    counts: Floats,
    first: Floats,
    second: Floats,
) -> None:
    """Add the block's sums to the last four arrays. From `columns` to `members` is scratch.

    `totals` is (log likelihood, entropy, what gaps take from −Σ E[ln u]). `counts` is
    (Σ w r, Σ w r pull) by component.
    """
    n_rows, n_columns = x.shape
    zero = filled(pack(factors, 0), 0.0)
    step = lanes(zero)
    diagonal = whiteners.shape[1] == 1
    # What each way to scatter costs, for a row that it visits, in about eighths of a cycle.
    quads, panels = (n_columns + 3) // 4, (n_columns + 7) // 8
    narrow = diagonal or n_columns <= 2
    cost_of_all = 2 * n_columns if narrow else 7 * quads * (quads + 1)
    cost_of_member = 16 + 24 * panels + (0 if diagonal else 18 * panels * (panels + 1))
    start = 0
    while start < n_rows:
        size, padded, n_gappy = measure(
            x, start, gaps, means, whiteners, tails, farthest, columns, centred, table, pulls
        )
        load_numbers(weights, start, size, padded, factors)

        log_likelihood = entropy = logs = zero
        product = zero + 1.0
        for at in range(0, padded, step):
            largest = to_logits(table, at, offsets, slopes, farthest)
            mass, moment = exponentiate(table, at, largest, cutoff)
            weight = pack(factors, at)
            factor = weight / mass
            store(factors, at, factor)
            log_likelihood += weight * largest
            entropy -= factor * moment
            # Rows of one weight share a logarithm. Padding has none, and ends the tile.
            product *= mass
            if weights.strides[0] or at + 2 * step > size or at % (4 * step) == 3 * step:
                logs += weight * log1p(product - 1.0)
                product = zero + 1.0
        totals[0] += total(log_likelihood + logs)
        totals[1] += total(entropy + logs)

        rows_loaded = False
        for k in range(means.shape[0]):
            count = pulled = lost = zero
            n_members = 0
            for at in range(0, padded, step):
                share = pack(table, (k, at)) * pack(factors, at)
                count += share
                if tails == STUDENT:
                    if gaps is not None:
                        store(table, (k, at), share)
                        lost += share * pack(gaps.tile, (2 + k, at))
                    share *= pack(pulls, (k, at))
                pulled += share
                store(shares, at, share)
                n_members += count_bits(bits_above(share, 0.0))
            if gaps is not None:
                gappy.note_shares(shares, 0, k, n_gappy, gaps)
                if tails == STUDENT:
                    gappy.note_shares(table[k], 1, k, n_gappy, gaps)
                totals[2] += total(lost)
            if n_members == 0:
                continue
            counts[0, k] += total(count)
            counts[1, k] += total(pulled)
            few = cost_of_member * (n_members + 16) < cost_of_all * padded
            if few and not rows_loaded:
                load_rows(x, start, size, rows)
                rows_loaded = True
            if gaps is not None:
                gappy.fill(rows if few else columns, few, k, n_gappy, gaps)
            if few:
                n_members = find_members(shares, padded, members)
                scatter_members(rows, members, n_members, shares, k, means, gathered, first, second)
            elif narrow:
                scatter_diagonal(columns, padded, shares, k, means, first, second)
                if not diagonal:
                    scatter_pair(columns, padded, shares, k, means, second)
            else:
                scatter_dense(columns, padded, shares, k, means, first, second)
        if gaps is not None:
            gappy.scatter_gaps(n_gappy, tails == STUDENT, gaps)
        start += size


def evaluate(
    x: Floats,
    gaps: Gaps | None,
    means: Floats,
    whiteners: Floats,
    offsets: Floats,
    slopes: Floats,
    tails: int,
    cutoff: float,
    farthest: float,
    columns: Floats,
    centred: Floats,
    table: Floats,
    pulls: Floats,
    factors: Floats,
    labels: Indices,
    log_densities: Floats,
    probabilities: Floats,
    completed: Floats,
) -> None:
    """Fill the one of the last four arrays that is not empty, with a result for each row."""
    step = lanes(pack(factors, 0))
    start = 0
    while start < x.shape[0]:
        size, padded, n_gappy = measure(
            x, start, gaps, means, whiteners, tails, farthest, columns, centred, table, pulls
        )
        for at in range(0, padded, step):
            largest = to_logits(table, at, offsets, slopes, farthest)
            if labels.shape[0]:
                store(factors, at, first_largest(table, at, largest))
                continue
            mass, _ = exponentiate(table, at, largest, cutoff)
            store(
                factors, at, largest + log1p(mass - 1.0) if log_densities.shape[0] else 1.0 / mass
            )
        if labels.shape[0]:
            for n in range(size):
                labels[start + n] = item(factors, n)
        elif log_densities.shape[0]:
            for n in range(size):
                store(log_densities, start + n, item(factors, n))
        elif probabilities.shape[0]:
            for n in range(size):
                for k in range(means.shape[0]):
                    store(probabilities, (start + n, k), item(table, (k, n)) * item(factors, n))
        elif gaps is not None:
            gappy.write_expected(table, factors, n_gappy, gaps, completed[start:])
        start += size
