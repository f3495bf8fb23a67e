"""New components for knots among the rows that a fit explains worst."""

import numpy as np
from scipy.special import expit

from tightbound._mixture.components import LOG_2PI
from tightbound._mixture.fit import Fit
from tightbound._mixture.moves import Move
from tightbound._mixture.passes import WorstRows
from tightbound._mixture.tally import Tally
from tightbound._sources import Source
from tightbound.variational import _linalg

_ROWS, _SEEDS, _KNOTS = 384, 32, 8


def births(fit: Fit, source: Source, rng: np.random.Generator) -> list[Move]:
    """Grow a small Gaussian from each of many seeds, against the fit; keep those that gain.

    Each has the shape of a typical component, and a size of its own.
    """
    tally, covariances = fit.tally, fit.state.covariances
    total, n_columns = tally.counts.sum(), source.n_columns
    typical = covariances[0] if len(covariances) == 1 else covariances[tally.counts.argmax()]
    variances = _linalg.diagonals(typical[None])
    n_worst = min(_ROWS + source.n_rows // 2000, 2048, max(source.n_rows // 4, 1))
    peaks = -0.5 * (np.log(variances[0]) + LOG_2PI)
    worst = source.reduce(WorstRows(fit.state.components, n_worst, peaks))

    # With gaps, rows are compared in the columns that they have, so correlations are left out.
    seen = ~np.isnan(worst.values)
    gaps, n_seen = not seen.all(), seen.sum(1)
    values = np.where(seen, worst.values, tally.moments.mean[tally.counts.argmax()])
    whitener = _linalg.whiten(variances if gaps else typical[None])
    centred = values - np.median(values, axis=0)
    points = centred @ whitener[0].T if whitener.ndim == 3 else centred * whitener
    seeds = np.union1d(np.argsort(worst.keys)[-8:], rng.permutation(len(points))[:_SEEDS])
    centres, sizes = points[seeds], np.ones((len(seeds), 1))
    points *= seen
    lengths = np.vecdot(points, points)
    baseline = worst.keys + _linalg.half_log_det(whitener) - 0.5 * n_columns * LOG_2PI

    counts = worst.weights[seeds, None]
    for _ in range(4):
        distances = centres**2 @ seen.T + lengths - 2 * centres @ points.T
        distances = np.maximum(distances, 0)
        odds = (
            baseline + np.log(counts / total) - 0.5 * (n_seen * np.log(sizes) + distances / sizes)
        )
        shares = expit(odds) * worst.weights + 1e-12
        gains = np.logaddexp(0, odds) @ worst.weights - counts[:, 0]
        counts = shares.sum(1, keepdims=True)
        centres = shares @ points / (shares @ seen + 1e-300)
        if not fit.model.form.tied:
            sizes = (np.vecdot(shares, distances)[:, None] / n_columns + 1) / (counts + 1)

    # Knots close together are one group, which the first of them will grow to cover.
    copies = max(1.0, np.median(worst.weights)) if source.n_columns > 1 else 1.0
    moves: list[Move] = []
    taken = np.zeros(len(seeds), dtype=bool)
    for seed in np.argsort(-gains):
        if len(moves) < _KNOTS and not taken[seed]:
            taken |= np.linalg.norm(centres - centres[seed], axis=1) < 3 + 1.5 * np.sqrt(n_columns)
            members = shares[seed, :, None] * (seen + 1e-9)
            mean = (members * values).sum(0) / members.sum(0)
            newborn = Tally.of(counts[seed], mean[None], sizes[seed] * typical[None])
            price = (1 + 0.5 * n_columns) * np.log1p(total) + 0.5 * np.log1p(counts[seed, 0])
            moves.append(Move(gains[seed] / copies - price, (), newborn))
    return [move for move in moves if move.gain > 0]
