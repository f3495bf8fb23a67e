"""The mixture pass over a block of rows, a cache-sized tile at a time."""

from tightbound._kernels.distances import columnwise_distances, dense_distances, diagonal_distances
from tightbound._kernels.elementary import log1p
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


def summarise(
    x: Floats,
    weights: Floats,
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

    `totals` is (log likelihood, entropy). `counts` is (Σ w r, Σ w r pull) by component.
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
    for start in range(0, n_rows, TILE):
        size = min(TILE, n_rows - start)
        padded = load_columns(x, start, size, columns)
        load_numbers(weights, start, size, padded, factors)

        log_likelihood = entropy = zero
        for at in range(0, padded, step):
            if diagonal:
                diagonal_distances(columns, at, means, whiteners, table)
            else:
                dense_distances(columns, at, means, whiteners, centred, table)
            if tails == STUDENT:
                soften(table, at, farthest, pulls)
            largest = to_logits(table, at, offsets, slopes, farthest)
            mass, moment = exponentiate(table, at, largest, cutoff)
            weight, log_mass = pack(factors, at), log1p(mass - 1.0)
            factor = weight / mass
            store(factors, at, factor)
            log_likelihood += weight * (largest + log_mass)
            entropy += weight * log_mass - factor * moment
        totals[0] += total(log_likelihood)
        totals[1] += total(entropy)

        rows_loaded = False
        for k in range(means.shape[0]):
            count = pulled = zero
            n_members = 0
            for at in range(0, padded, step):
                share = pack(table, (k, at)) * pack(factors, at)
                count += share
                if tails == STUDENT:
                    share *= pack(pulls, (k, at))
                pulled += share
                store(shares, at, share)
                n_members += count_bits(bits_above(share, 0.0))
            if n_members == 0:
                continue
            counts[0, k] += total(count)
            counts[1, k] += total(pulled)
            if cost_of_member * (n_members + 16) < cost_of_all * padded:
                if not rows_loaded:
                    load_rows(x, start, size, rows)
                    rows_loaded = True
                n_members = find_members(shares, padded, members)
                scatter_members(rows, members, n_members, shares, k, means, gathered, first, second)
            elif narrow:
                scatter_diagonal(columns, padded, shares, k, means, first, second)
                if not diagonal:
                    scatter_pair(columns, padded, shares, k, means, second)
            else:
                scatter_dense(columns, padded, shares, k, means, first, second)


def evaluate(
    x: Floats,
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
) -> None:
    """Fill the one of the last three arrays that is not empty, with a result for each row."""
    n_rows = x.shape[0]
    step = lanes(pack(factors, 0))
    for start in range(0, n_rows, TILE):
        size = min(TILE, n_rows - start)
        for at in range(0, load_columns(x, start, size, columns), step):
            if tails == COLUMNWISE_STUDENT:
                columnwise_distances(columns, at, means, whiteners, farthest, table)
            elif whiteners.shape[1] == 1:
                diagonal_distances(columns, at, means, whiteners, table)
            else:
                dense_distances(columns, at, means, whiteners, centred, table)
            if tails == STUDENT:
                soften(table, at, farthest, pulls)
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
        else:
            for n in range(size):
                for k in range(means.shape[0]):
                    store(probabilities, (start + n, k), item(table, (k, n)) * item(factors, n))
