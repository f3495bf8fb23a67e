"""A learned monotone map for each column, so that skew and long tails need no extra groups."""

from dataclasses import dataclass

import numpy as np

from tightbound._mixture.columns import distinct_values, quantiles
from tightbound._sources import ArraySource
from tightbound._typing import Floats, Indices

# Nats a row that a column must gain. A log-normal column gains about 0.75 σ².
_LEAST_GAIN = 0.02

# Candidates, in units of the column's sd: bends inside the data, and bends beyond either end.
_WIDTHS = np.array([0.3, 0.6, 1.2, 2.4])
_MARGINS = np.array([3e-5, 3e-4, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 1, 2, 4])


@dataclass(frozen=True)
class Warp:
    """y = asinh((x − bend) / width) in some columns.

    It is linear near the bend and logarithmic away from it. A bend below the data gives a
    logarithm, and one in their middle shortens both tails. It is defined for every new row.
    """

    columns: Indices
    bends: Floats
    widths: Floats

    def forward(self, values: Floats) -> Floats:
        warped = np.array(values, dtype=np.float64)
        warped[:, self.columns] = np.arcsinh((warped[:, self.columns] - self.bends) / self.widths)
        return warped

    def backward(self, warped: Floats, rng: np.random.Generator | None = None) -> Floats:
        values = warped.copy()
        inner = warped[:, self.columns].clip(-300, 300)
        values[:, self.columns] = self.bends + self.widths * np.sinh(inner)
        return values

    def log_jacobian(self, values: Floats) -> Floats:
        return np.nansum(np.log(self.slopes(values)), axis=1)

    def slopes(self, values: Floats) -> Floats:
        """dy/dx in the warped columns."""
        return 1 / np.hypot(values[:, self.columns] - self.bends, self.widths)

    def carry(self, blur: Floats, sample: ArraySource) -> Floats:
        """A variance of the values, as it is on average after the warp."""
        carried, squares = blur.copy(), self.slopes(sample.values) ** 2
        seen = ~np.isnan(squares)
        carried[self.columns] *= (
            sample.weights @ np.where(seen, squares, 0) / (sample.weights @ seen)
        )
        return carried


def learn_warp(sample: ArraySource, blur: Floats, labels: Indices) -> Warp | None:
    """The warp under which each column looks most Gaussian within these groups, if one helps."""
    members = (labels[:, None] == np.unique(labels)) * sample.weights[:, None]
    bests = [
        _best(x, sample.weights, members, b) for x, b in zip(sample.values.T, blur, strict=True)
    ]
    found = np.array([(column, *best) for column, best in enumerate(bests) if best])
    return Warp(found[:, 0].astype(np.intp), found[:, 1], found[:, 2]) if len(found) else None


def _best(x: Floats, weights: Floats, members: Floats, blur: float) -> tuple[float, float] | None:
    """The bend and width for one column: the best on a grid, and then on finer ones."""
    values, masses = distinct_values(x, weights)
    if len(values) < 5:
        return None
    if not (seen := ~np.isnan(x)).all():
        x, weights, members = x[seen], weights[seen], members[seen][:, members[seen].any(0)]
    marks = quantiles(values, masses, np.array([0.1, 0.25, 0.5, 0.75, 0.9]))
    sd = (marks[-1] - marks[0]) / 2.56 or (values[-1] - values[0]) / 4
    total, counts = weights.sum(), members.sum(0)
    # A bend sharper than the step of the data would turn one tied value into a spike.
    sharpest = 2 * np.sqrt(3 * blur)

    def likelihoods(warped: Floats, squared_slopes: Floats) -> Floats:
        warped = warped - (warped @ weights / total)[:, None]
        scatter = np.maximum(warped**2 @ members - (warped @ members) ** 2 / counts, 0)
        pooled = scatter.sum(1, keepdims=True) / total
        blurs = blur * squared_slopes @ weights[:, None] / total
        variances = (scatter + 3 * pooled) / (counts + 3) + blurs
        return 0.5 * (np.log(squared_slopes) @ weights - np.log(variances) @ counts)

    def best_of(bends: Floats, widths: Floats) -> tuple[float, float, float]:
        offsets, widths = x - bends[:, None], np.maximum(widths, sharpest)[:, None]
        found = likelihoods(np.arcsinh(offsets / widths), 1 / (offsets**2 + widths**2))
        best = np.round((found - found.max()) / total, 9).argmax()
        return found[best], bends[best], widths[best, 0]

    likelihood, bend, width = best_of(
        np.r_[marks.repeat(len(_WIDTHS)), values[0] - sd * _MARGINS, values[-1] + sd * _MARGINS],
        sd * np.r_[np.tile(_WIDTHS, len(marks)), _MARGINS / 16, _MARGINS / 16],
    )
    gain = likelihood - likelihoods(x[None], np.ones((1, len(x))))[0]
    if gain < max(np.log1p(total), _LEAST_GAIN * total):
        return None
    edge = np.clip(bend, values[0], values[-1])
    for factors in (2.0 ** np.linspace(-span, span, 7) for span in (1.2, 0.3)):
        _, bend, width = best_of(edge + (bend - edge) * factors, width * factors)
    return bend, width
