"""One Gaussian, fitted to rows with gaps: what their moments would be, and what fills them."""

from dataclasses import dataclass

import numpy as np

from tightbound._mixture.components import Components
from tightbound._mixture.forms import FORMS
from tightbound._mixture.likelihood import Estimate, MaximumLikelihood
from tightbound._mixture.passes import Expected
from tightbound._mixture.tally import MixtureSums, Tally
from tightbound._sources import Source
from tightbound._typing import Floats
from tightbound.variational import ColumnsPass, Moments, _linalg, ascend

WIDEST = 300  # columns; a row with m gaps costs m³


def expected_moments(rows: Source, earlier: Moments | None = None, doubt: float = 0.0) -> Moments:
    """Those of the earlier rows and these together, under the most likely Gaussian.

    Too few rows have no most likely Gaussian. Uncorrelated rows are then imagined beside them
    while it is fitted: at least `doubt` of them.
    """
    columns, size = rows.reduce(ColumnsPass()), rows.n_columns
    if earlier is None:
        earlier = Moments(np.zeros(()), columns.mean[:, 0], np.zeros((size, size)))
    columns += Moments(
        np.full(size, earlier.weight), earlier.mean[:, None], earlier.scatter.diagonal()[:, None]
    )
    mean, variances = columns.mean[:, 0], _usable(columns.covariance[:, 0], columns.mean[:, 0])
    imagined = np.array([max(doubt, _rows_lacking(columns.weight.mean(), size))])
    guess = mean[None], np.diag(variances)[None]
    known = Tally.of(imagined, *guess) + Tally(earlier.weight[None], earlier[None])
    model = _BesideKnownRows(FORMS["full"], floor=1e-10 * variances, known=known)
    tol = 1e-10 * columns.weight.max() * max(1.0, size / 8) ** 2
    ascent = ascend(model, rows, Estimate.of(np.ones(1), *guess), tol=tol, accelerate=True)
    moments = earlier + ascent.last.summary.tally.moments[0]
    varies = columns.covariance[:, 0] > 0
    return Moments(moments.weight, moments.mean, moments.scatter * np.outer(varies, varies))


def filler(moments: Moments, doubt: float = 0.0) -> Expected:
    """The pass that fills gaps by their means under a Gaussian with these moments."""
    weight, size = float(moments.weight), len(moments.mean)
    imagined = max(doubt, _rows_lacking(weight, size), 1e-9 * weight)
    variances = _usable(moments.covariance.diagonal(), moments.mean)
    covariance = (moments.scatter + imagined * np.diag(variances)) / (weight + imagined)
    whitener = _linalg.whiten(covariance[None])
    return Expected(Components.gaussian(moments.mean[None], whitener, np.zeros(1)))


def _rows_lacking(weight: float, n_columns: int) -> float:
    return max(n_columns - weight / 2, 0.0)


def _usable(variances: Floats, mean: Floats) -> Floats:
    return np.where(variances > (1e-15 * mean) ** 2, variances, 1 + mean**2)


@dataclass(frozen=True, kw_only=True)
class _BesideKnownRows(MaximumLikelihood):
    known: Tally

    def state_for(self, tally: Tally, near: Estimate | None = None) -> Estimate:
        return super().state_for(tally + self.known)

    def bound(self, state: Estimate, summary: MixtureSums) -> float:
        return summary.log_likelihood + self.known.log_likelihood(state.components)
