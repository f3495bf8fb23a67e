"""Where an ascent begins: ways to share the rows of a sample among K components."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tightbound._mixture.components import Components
from tightbound._mixture.passes import MixturePass
from tightbound._mixture.survey import Survey
from tightbound._mixture.tally import Tally
from tightbound._sources import ArraySource
from tightbound._typing import Floats, Indices
from tightbound.variational import MomentsPass, _linalg
from tightbound.variational._summaries import per_item

Generator = np.random.Generator

# Components this much narrower than the data share no row, so the mixture pass is k-means.
_SHARPNESS = 1e4


def draw(weights: Floats, size: int, rng: Generator) -> Indices:
    """Rows with replacement, in proportion to their weights."""
    cumulative = weights.cumsum()
    return cumulative[:-1].searchsorted(rng.random(size) * cumulative[-1], side="right")


def nearest(sample: ArraySource, centres: Floats, metric: Floats, dense: bool) -> Tally:
    """Give each row to the nearest centre. The metric is a dense or diagonal whitener."""
    whitener = np.diag(metric) if dense and metric.ndim == 1 else metric
    sharp = Components.gaussian(centres, _SHARPNESS * whitener[None], np.zeros(len(centres)))
    tally = sample.reduce(MixturePass(sharp)).tally.shaped(dense)
    if not sample.gaps:
        return tally
    # Gaps were filled with no doubt at all; give them the spread of the values that are there.
    lacking, moments = np.average(np.isnan(sample.values), 0, sample.weights), tally.moments
    doubt = _linalg.diagonals(moments.scatter).sum(0) * lacking / (1.01 - lacking)
    shares = per_item(tally.counts / tally.counts.sum(), moments.scatter)
    scatter = moments.scatter + shares * _linalg.as_stack_item(doubt, dense)
    return Tally(tally.counts, replace(moments, scatter=scatter))


def one_gaussian(survey: Survey, dense: bool) -> Tally:
    """All rows in one component, as the sample shows them."""
    sample, metric = survey.sample, survey.columns.variance**-0.5
    tally = nearest(sample, survey.columns.mean[None], metric, dense)
    if sample.gaps:  # that mean may be a larger table's, so fill them again from the rows' own
        tally = nearest(sample, tally.moments.mean, metric, dense)
    return tally * float(survey.total_weight / tally.counts[0])


def without_gaps(sample: ArraySource, means: Floats) -> ArraySource:
    """Rows to seed from: the fuller ones, with any gaps left at their columns' means."""
    if not sample.gaps:
        return sample
    counts = np.isnan(sample.values).sum(1)
    enough = min(max(sample.n_rows // 3, 50), sample.n_rows)
    fuller = sample.take(np.flatnonzero(counts <= np.sort(counts)[enough - 1]))
    values = np.where(np.isnan(fuller.values), means, fuller.values)
    return replace(fuller, values=values)  # still flagged, which spares compiling a second kernel


def spread_out(sample: ArraySource, size: int, metric: Floats, rng: Generator) -> Floats:
    """Greedy k-means++: distinct rows, each the best of a few drawn far from those before."""
    sample = sample.thin(max(1024, 32 * size), int(rng.integers(2**32)))
    points = _whitened(sample.values - sample.values[len(sample.values) // 2], metric).T
    lengths = (points * points).sum(0)

    def distances(rows: Indices) -> Floats:
        squares = lengths[rows, None] + lengths - 2 * points[:, rows].T @ points
        return np.where(squares > 1e-12 * lengths, squares, 0.0)

    chosen = list(draw(sample.weights, 1, rng))
    closest = distances(np.array(chosen))[0]
    while len(chosen) < size and closest.any():
        rows = draw(closest * sample.weights, 2 + int(np.log(size)), rng)
        trials = np.minimum(closest, distances(rows))
        costs = trials @ sample.weights
        best = np.argmax(costs <= costs.min() * (1 + 1e-9))  # rounding must not break a tie
        chosen.append(rows[best])
        closest = trials[best]
    return sample.values[chosen]


def k_means(sample: ArraySource, size: int, metric: Floats, rng: Generator) -> Floats:
    centres = spread_out(sample, size, metric, rng)
    for _ in range(4):  # EM does the rest
        centres = nearest(sample, centres, metric, dense=False).moments.mean
    return centres


def random_rows(sample: ArraySource, size: int, metric: Floats, rng: Generator) -> Floats:
    keys = rng.exponential(size=sample.n_rows) / sample.weights
    return sample.values[np.argsort(keys)[:size]]


def random_means(sample: ArraySource, size: int, metric: Floats, rng: Generator) -> Floats:
    """Means of a few random rows. Means of many would coincide, and EM could not part them."""
    return sample.values[draw(sample.weights, 4 * size, rng)].reshape(size, 4, -1).mean(1)


Seeding = Callable[[ArraySource, int, Floats, Generator], Floats]

SEEDINGS: dict[str, Seeding] = {
    "kmeans": k_means,
    "k-means++": spread_out,
    "random_from_data": random_rows,
    "random": random_means,
}


def neighbour_metric(sample: ArraySource, variances: Floats, rng: Generator) -> Floats:
    """A whitener for the covariance within groups, found without knowing the groups.

    Near neighbours mostly share a group, so their differences have its shape. Measuring again
    in that shape finds better neighbours (Art, Gnanadesikan and Kettenring's iteration).
    """
    values = sample.thin(1024, int(rng.integers(2**32))).values
    values = values - values.mean(0)
    askers = rng.permutation(len(values))[:256]
    floor = np.diag(1e-6 * variances)
    whole = sample.knowing(compiled=False).reduce(MomentsPass()).covariance
    metric = _linalg.whiten((whole + floor)[None])[0]
    distances = np.empty((len(askers), len(values)))
    for _ in range(20):
        points = values @ metric.T
        np.matmul(-2 * points[askers], points.T, out=distances)
        distances += np.vecdot(points, points)
        gaps = []
        for _ in range(4):  # the first is the row itself
            neighbours = distances.argmin(1)
            distances[np.arange(len(askers)), neighbours] = np.inf
            gaps.append(values[askers] - values[neighbours])
        differences = np.concatenate(gaps[1:])
        within = differences.T @ differences / len(differences) + floor
        change = np.linalg.eigvalsh(metric @ within @ metric.T)
        metric = _linalg.whiten(within[None])[0]
        if change[-1] < 1.05 * change[0]:
            break
    return metric


def _whitened(values: Floats, metric: Floats) -> Floats:
    return values * metric if metric.ndim == 1 else values @ metric.T
