"""The many-class logistic pass under a dense covariance, a tile at a time.

A softmax sees only the gaps between logits. Pairs c > d are numbered in order, and with
y = φ − origin the gap of pair p has the variance ‖roots[p] y‖².
"""

from tightbound._kernels.compiling import stage
from tightbound._kernels.distances import dense_distances
from tightbound._kernels.elementary import exp, larger, log1p, sqrt
from tightbound._kernels.scatter import scatter_dense, scatter_diagonal
from tightbound._kernels.simd import (
    bits_above,
    filled,
    item,
    lanes,
    pack,
    store,
    total,
    where_above,
)
from tightbound._kernels.tiles import TILE, load_columns, load_numbers
from tightbound._typing import Floats, Indices

# `work` has a pack for each class in each of these.
MEANS, TILT, LOG_TILT, SHARES, LOG_SHARES, SPREADS = range(6)
N_TABLES = 6


@stage
def _logits(
    columns: Floats,
    at: int,
    origins: Floats,
    roots: Floats,
    slopes: Floats,
    centred: Floats,
    pairs: Floats,
    work: Floats,
) -> None:
    """A pack's mean logits go to `work`, and the variances of its gaps to `pairs`."""
    dense_distances(columns, at, at + 1, origins, roots, centred, pairs)
    for c in range(slopes.shape[0]):
        mean = filled(pack(pairs, (0, at)), 0.0)
        for j in range(slopes.shape[1]):
            mean += pack(centred, (j, 0)) * item(slopes, (c, j))
        store(work, (MEANS, c, 0), mean)


@stage
def _normalise(work: Floats, shares: int, logs: int) -> None:
    """The logits in one table become their log softmax, and another gets the softmax."""
    largest = pack(work, (logs, 0, 0))
    mass = filled(largest, 0.0)
    for c in range(work.shape[1]):
        largest = larger(pack(work, (logs, c, 0)), largest)
    for c in range(work.shape[1]):
        share = exp(larger(pack(work, (logs, c, 0)) - largest, -172.5))
        store(work, (shares, c, 0), share)
        mass += share
    inverse, shift = 1.0 / mass, largest + log1p(mass - 1.0)
    for c in range(work.shape[1]):
        store(work, (shares, c, 0), pack(work, (shares, c, 0)) * inverse)
        store(work, (logs, c, 0), pack(work, (logs, c, 0)) - shift)


@stage
def _spread(pairs: Floats, at: int, work: Floats) -> None:
    """Var(a_c − πᵀa) = Σ_d π_d v_cd − ½ Σ_bd π_b π_d v_bd, where v are the gaps' variances."""
    zero = filled(pack(pairs, (0, at)), 0.0)
    p, common = 0, zero
    for c in range(work.shape[1]):
        own, tilt = zero, pack(work, (TILT, c, 0))
        for d in range(c):
            variance = pack(pairs, (p + d, at))
            own += variance * pack(work, (TILT, d, 0))
            store(work, (SPREADS, d, 0), pack(work, (SPREADS, d, 0)) + variance * tilt)
        store(work, (SPREADS, c, 0), own)
        p, common = p + c, common + own * tilt
    for c in range(work.shape[1]):
        spread = pack(work, (SPREADS, c, 0)) - common
        store(work, (SPREADS, c, 0), spread)
        store(work, (LOG_SHARES, c, 0), pack(work, (MEANS, c, 0)) + spread * 0.5)


@stage
def _tilt(pairs: Floats, at: int, n_steps: int, tolerance: float, work: Floats) -> None:
    for c in range(work.shape[1]):
        store(work, (LOG_TILT, c, 0), pack(work, (MEANS, c, 0)))
    for step in range(n_steps):
        _normalise(work, TILT, LOG_TILT)
        _spread(pairs, at, work)
        _normalise(work, SHARES, LOG_SHARES)
        stiffness, moving = filled(pack(pairs, (0, at)), 1.0), 0
        for c in range(work.shape[1]):
            share, tilt = pack(work, (SHARES, c, 0)), pack(work, (TILT, c, 0))
            stiffness += larger(share, tilt) * pack(work, (SPREADS, c, 0))
            moving |= bits_above(larger(share - tilt, tilt - share), tolerance)
        if step == n_steps - 1 or not moving:
            break
        stride = 1.0 / stiffness
        for c in range(work.shape[1]):
            old = pack(work, (LOG_TILT, c, 0))
            store(work, (LOG_TILT, c, 0), old + (pack(work, (LOG_SHARES, c, 0)) - old) * stride)


def summarise(
    x: Floats,
    weights: Floats,
    targets: Floats,
    n_steps: int,
    tolerance: float,
    origins: Floats,
    roots: Floats,
    slopes: Floats,
    columns: Floats,
    centred: Floats,
    pairs: Floats,
    work: Floats,
    errors: Floats,
    factors: Floats,
    labels: Floats,
    value: Floats,
    gradient: Floats,
    curvature: Floats,
    unused_first: Floats,
    unused_second: Floats,
) -> None:
    """Add to the value, each class's gradient, and each pair's block of the curvature."""
    zero = filled(pack(factors, 0), 0.0)
    for start in range(0, x.shape[0], TILE):
        size = min(TILE, x.shape[0] - start)
        padded = load_columns(x, start, size, columns)
        load_numbers(weights, start, size, padded, factors)
        load_numbers(targets, start, size, padded, labels)
        values = zero
        for at in range(0, padded, lanes(zero)):
            _logits(columns, at, origins, roots, slopes, centred, pairs, work)
            _tilt(pairs, at, n_steps, tolerance, work)
            weight, p = pack(factors, at), 0
            for c in range(slopes.shape[0]):
                share, tilt = pack(work, (SHARES, c, 0)), pack(work, (TILT, c, 0))
                miss = pack(labels, at) - c
                own = where_above(miss * miss, 0.5, zero, weight)
                height = pack(work, (LOG_SHARES, c, 0)) - pack(work, (SPREADS, c, 0)) * 0.5
                values += own * height
                store(errors, (c, at), own - weight * share)
                for d in range(c):
                    bend = (tilt - share) * pack(work, (TILT, d, 0))
                    store(pairs, (p + d, at), weight * (bend - tilt * pack(work, (SHARES, d, 0))))
                p += c
        value[0] += total(values)
        for c in range(slopes.shape[0]):
            scatter_diagonal(columns, padded, errors[c], c, origins, gradient, unused_second)
        for p in range(roots.shape[0]):
            scatter_dense(columns, padded, pairs[p], p, origins, unused_first, curvature)


def evaluate(
    x: Floats,
    origins: Floats,
    roots: Floats,
    slopes: Floats,
    columns: Floats,
    centred: Floats,
    pairs: Floats,
    work: Floats,
    out: Floats,
    likeliest: Indices,
) -> None:
    """Each row's probability of each class or, if `out` is empty, its likeliest class."""
    zero = filled(pack(pairs, (0, 0)), 0.0)
    for start in range(0, x.shape[0], TILE):
        size = min(TILE, x.shape[0] - start)
        for at in range(0, load_columns(x, start, size, columns), lanes(zero)):
            _logits(columns, at, origins, roots, slopes, centred, pairs, work)
            p, mass = 0, zero
            for c in range(slopes.shape[0]):
                rivals = zero + 1.0
                for d in range(c):
                    gap = pack(work, (MEANS, d, 0)) - pack(work, (MEANS, c, 0))
                    gap /= sqrt(pack(pairs, (p + d, at)) * 0.39269908169872414 + 1.0)  # π / 8
                    odds = exp(where_above(gap, 690.0, 690.0, larger(gap, -690.0)))
                    rivals += odds
                    store(work, (SHARES, d, 0), pack(work, (SHARES, d, 0)) + 1.0 / odds)
                store(work, (SHARES, c, 0), rivals)
                p += c
            best = choice = zero
            for c in range(slopes.shape[0]):
                share = 1.0 / pack(work, (SHARES, c, 0))
                store(work, (SHARES, c, 0), share)
                choice, best = where_above(share, best, c, choice), larger(share, best)
                mass += share
            store(work, (TILT, 0, 0), 1.0 / mass if out.shape[0] else choice)
            for n in range(min(lanes(zero), size - at)):
                if not out.shape[0]:
                    store(likeliest, start + at + n, item(work, (TILT, 0, n)))
                    continue
                for c in range(slopes.shape[0]):
                    chance = item(work, (SHARES, c, n)) * item(work, (TILT, 0, n))
                    store(out, (start + at + n, c), chance)
