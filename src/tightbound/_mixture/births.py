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
    n_worst = min(_ROWS + source.n_rows // 2000, 2048, max(source.n_rows // 4, 1))
    worst = source.reduce(WorstRows(fit.state.components, n_worst))
    tally, covariances = fit.tally, fit.state.covariances
    total, n_columns = tally.counts.sum(), source.n_columns
    typical = covariances[0] if len(covariances) == 1 else covariances[tally.counts.argmax()]
    whitener = _linalg.whiten(typical[None])
    centred = worst.values - np.median(worst.values, axis=0)
    points = centred @ whitener[0].T if fit.model.form.dense else centred * whitener
    lengths = np.vecdot(points, points)
    baseline = worst.keys + _linalg.half_log_det(whitener) - 0.5 * n_columns * LOG_2PI

    seeds = np.union1d(np.argsort(worst.keys)[-8:], rng.permutation(len(points))[:_SEEDS])
    centres, sizes = points[seeds], np.ones((len(seeds), 1))
    counts = worst.weights[seeds, None]
    for _ in range(4):
        distances = np.vecdot(centres, centres)[:, None] + lengths - 2 * centres @ points.T
        distances = np.maximum(distances, 0)
        odds = (
            baseline
            + np.log(counts / total)
            - 0.5 * (n_columns * np.log(sizes) + distances / sizes)
        )
        shares = expit(odds) * worst.weights + 1e-12
        gains = np.logaddexp(0, odds) @ worst.weights - counts[:, 0]
        counts = shares.sum(1, keepdims=True)
        centres = shares @ points / counts
        if not fit.model.form.tied:
            sizes = (np.vecdot(shares, distances)[:, None] / n_columns + 1) / (counts + 1)

    # Knots close together are one group, which the first of them will grow to cover.
    copies = max(1.0, np.median(worst.weights)) if source.n_columns > 1 else 1.0
    moves: list[Move] = []
    taken = np.zeros(len(seeds), dtype=bool)
    for seed in np.argsort(-gains):
        if len(moves) < _KNOTS and not taken[seed]:
            taken |= np.linalg.norm(centres - centres[seed], axis=1) < 3 + 1.5 * np.sqrt(n_columns)
            mean = shares[seed] @ worst.values / counts[seed]
            newborn = Tally.of(counts[seed], mean[None], sizes[seed] * typical[None])
            price = (1 + 0.5 * n_columns) * np.log1p(total) + 0.5 * np.log1p(counts[seed, 0])
            moves.append(Move(gains[seed] / copies - price, (), newborn))
    return [move for move in moves if move.gain > 0]
