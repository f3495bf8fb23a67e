"""Whether the rows themselves thin out between two components."""

import numpy as np

from tightbound._mixture.components import Components
from tightbound._mixture.density import drawn
from tightbound._mixture.moves import Memberships
from tightbound._typing import Floats
from tightbound.variational import _linalg

_MARKS = np.array([0.0, 1.0, 0.35, 0.5, 0.65])  # the two centres, and places between them
_BANDWIDTH = 0.12
_LEAST_Z, _LEAST_DEPTH = 2.5, 0.1


def has_valley(memberships: Memberships, pair: tuple[int, int], blur: Floats) -> bool:
    """Compare kernel counts of the pair's rows along the direction that best separates it.

    A fitted pair can show a dip where the rows have none, as on a flat-topped group.
    """
    sample, tally, both = memberships.sample, memberships.fit.tally, list(pair)
    start, end = tally.moments.mean[both]
    within = tally.moments.scatter[both].sum(0) / tally.counts[both].sum()
    within = within + _linalg.as_stack_item(blur, within.ndim == 2)
    direction = np.linalg.solve(within, end - start) if within.ndim == 2 else (end - start) / within
    if not (length := direction @ (end - start)) > 0:
        return False
    direction /= length
    shares = memberships.shares[both].sum(0)
    rows = np.flatnonzero(shares > 1e-3)
    values = sample.values[rows]
    if sample.gaps and len(rows):  # drawn as from one group, gaps can only fill a valley
        whole = (tally[both[:1]] + tally[both[1:]]).moments
        whitener = _linalg.whiten(whole.covariance + within[None] / 100)
        one = Components.gaussian(whole.mean, whitener, np.zeros(1))
        values = drawn(sample.take(rows), one, np.random.default_rng(0))
    positions = (values - start) @ direction
    width = np.sqrt(_BANDWIDTH**2 + 3 * blur @ direction**2)  # wide enough to bridge a grid
    kernels = np.exp(-0.5 * ((positions - _MARKS[:, None]) / width) ** 2) * shares[rows]
    heights = kernels @ sample.weights[rows]
    peak, dip = heights[:2].argmin(), 2 + heights[2:].argmin()
    noise = np.sqrt((kernels[peak] - kernels[dip]) ** 2 @ sample.weights[rows])
    return bool(heights[peak] - heights[dip] > max(_LEAST_Z * noise, _LEAST_DEPTH * heights[peak]))
