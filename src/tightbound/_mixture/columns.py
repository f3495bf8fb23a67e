"""What the defaults learn of each column, so that its units never matter."""

from dataclasses import dataclass

import numpy as np

from tightbound._sources import ArraySource
from tightbound._typing import Floats, Mask
from tightbound.variational import Moments

_RELATIVE_FLOOR = 1e-6
_SMALLEST_SPREAD = 1e-140
_LEVELS = np.linspace(0.025, 0.975, 20)


@dataclass(frozen=True)
class Columns:
    mean: Floats
    variance: Floats
    """1 for a constant column."""
    spread: Floats
    """Like the sd, but of a typical group: far outliers and far-apart groups do not inflate it."""
    step: Floats
    """The step in which values were recorded, or 0 if no value repeats."""
    heap: Floats
    """The sd over which the commonest value must be spread, not to stand out as a spike."""
    constant: Mask

    @classmethod
    def of(cls, moments: Moments, sample: ArraySource) -> "Columns":
        """From the moments of each column over all rows, and a sample of them."""
        mean, covariance = moments.mean[:, 0], moments.covariance[:, 0]
        described = [_describe(column, sample.weights) for column in sample.values.T]
        spread, step, heap = np.array(described).T
        if (tiny := (spread > 0) & (spread < _SMALLEST_SPREAD)).any():
            raise ValueError(
                f"Column {tiny.argmax()} varies by under {_SMALLEST_SPREAD:g}; rescale it."
            )
        varies = covariance > (4e-16 * mean) ** 2
        variance = np.where(varies, covariance, 1.0)
        sd = np.sqrt(variance)
        spread = np.where(spread > 0, np.minimum(spread, sd), sd)
        return cls(mean, variance, spread, step, heap, ~varies)

    @property
    def least_variance(self) -> Floats:
        """Below this, a component's variance is numerical noise."""
        return np.maximum(_RELATIVE_FLOOR * self.spread**2, (1e-14 * self.mean) ** 2)

    @property
    def rounding_variance(self) -> Floats:
        """The variance of a value spread evenly over its step."""
        return self.step**2 / 12

    @property
    def least_blur(self) -> Floats:
        return np.maximum(self.rounding_variance, self.least_variance)

    @property
    def grouping_blur(self) -> Floats:
        """The variance over which to spread each value, so that ties cannot make a group."""
        return np.maximum(self.least_blur, self.heap**2)


def distinct_values(column: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Sorted values and the weight of each. Values that differ only by rounding are one."""
    order = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]  # gaps sort last
    values = column[order]
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf) > 1e-14 * np.abs(values))
    return values[firsts], np.add.reduceat(weights[order], firsts)


def quantiles(values: Floats, masses: Floats, levels: Floats | float) -> Floats:
    """Of sorted values."""
    cumulative = masses.cumsum()
    # The nudge keeps a level that falls exactly between two values on one side under rounding.
    return values[cumulative.searchsorted(levels * cumulative[-1] * (1 - 1e-9))]


def _describe(column: Floats, weights: Floats) -> tuple[float, float, float]:
    """The spread, the step and the heap."""
    values, masses = distinct_values(column, weights)
    if not len(values):
        return 0.0, 0.0, 0.0
    marks = quantiles(values, masses, _LEVELS)
    # A twentieth of a Gaussian's mass spans a sixth of its sd, in the median.
    widths = np.sort(np.diff(np.unique(marks)))
    spread = 6 * widths[(len(widths) - 1) // 2] if len(widths) else 0.0
    if len(values) == 1 or masses.max() < 2:
        return spread, 0.0, 0.0

    # A low quantile of the gaps where most rows lie, since a few values may be off the grid.
    gaps, crowds = np.diff(values), np.minimum(masses[1:], masses[:-1])
    order = np.argsort(gaps)
    step = float(quantiles(gaps[order], crowds[order], 0.25))

    # A value that holds a share p of the rows is level with the rest once its sd is p of theirs.
    shares = masses / masses.sum()
    sd = np.sqrt(shares @ (values - shares @ values) ** 2)
    robust_sd = min(sd, (marks[-1] - marks[0]) / 3.3 or sd)
    return spread, step, min(shares.max() - 1 / masses.sum(), 0.25) * robust_sd
