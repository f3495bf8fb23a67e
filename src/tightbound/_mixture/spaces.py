"""Maps from the data's columns to those in which groups are sought."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import gammaln
from sklearn.utils.extmath import randomized_svd

from tightbound._mixture.survey import Survey
from tightbound._sources import Block, Source
from tightbound._typing import Floats, Indices
from tightbound.variational import _linalg

MOST_COLUMNS = 64  # a wider table is reduced
_AXES = 48


class Map(Protocol):
    def forward(self, values: Floats) -> Floats: ...

    def backward(self, mapped: Floats, rng: np.random.Generator | None = None) -> Floats:
        """Rows that map to these. With `rng`, what the map forgets is drawn at random."""
        ...

    def log_jacobian(self, values: Floats) -> Floats:
        """What to add to a mapped row's log density, to get the row's own."""
        ...


@dataclass(frozen=True)
class Space:
    """Maps, applied in order. With none, it is the data's own space."""

    n_columns: int
    maps: tuple[Map, ...] = ()

    def then(self, map: Map, example: Floats) -> "Space":
        """With one more map, which takes rows like the example."""
        return Space(map.forward(example[:1]).shape[1], (*self.maps, map))

    def view(self, source: Source) -> Source:
        return source.through(self.forward, self.n_columns) if self.maps else source

    def forward(self, values: Floats) -> Floats:
        for map in self.maps:
            values = map.forward(values)
        return values

    def backward(self, mapped: Floats, rng: np.random.Generator | None = None) -> Floats:
        for map in reversed(self.maps):
            mapped = map.backward(mapped, rng)
        return mapped

    def log_jacobian(self, values: Floats) -> Floats:
        total = np.zeros(len(values))
        for map in self.maps:
            total += map.log_jacobian(values)
            values = map.forward(values)
        return total

    def total_log_jacobian(self, rows: Source) -> float:
        def total(block: Block) -> float:
            return float(np.sum(self.log_jacobian(block.values) * block.weights))

        return rows.reduce(total) if self.maps else 0.0


@dataclass(frozen=True)
class Distinct:
    """Leaves out constant columns, and copies in any units. Each is a line in a kept column."""

    kept: Indices
    originals: Indices
    slopes: Floats
    intercepts: Floats

    @classmethod
    def of(cls, survey: Survey) -> "Distinct | None":
        columns, values = survey.columns, survey.sample.values
        sd = np.sqrt(columns.variance)
        varying = np.flatnonzero(~columns.constant)
        if not len(varying):
            return None
        # Copies have one projection, up to sign, so only neighbours in that order need a test.
        probe = np.random.default_rng(0).standard_normal(len(values)) / np.sqrt(len(values))
        values = np.where(np.isnan(values), columns.mean, values)
        keys = probe @ (values - columns.mean) / sd
        order = varying[np.argsort(np.abs(keys[varying]))]
        original, sign = np.arange(len(sd)), np.sign(keys)
        for run in np.split(order, 1 + np.flatnonzero(np.diff(np.abs(keys[order])) > 1e-5)):
            if len(run) > 1:
                run = np.sort(run)
                z = (values[:, run] - columns.mean[run]) / sd[run] * sign[run]
                original[run[np.abs(z - z[:, :1]).max(0) < 1e-5]] = run[0]
        kept = np.unique(original[varying])
        if len(kept) == len(sd):
            return None
        original[columns.constant] = kept[0]
        slopes = ~columns.constant * sd / sd[original] * np.where(sign == sign[original], 1, -1)
        intercepts = columns.mean - slopes * columns.mean[original]
        return cls(kept, kept.searchsorted(original), slopes, intercepts)

    def forward(self, values: Floats) -> Floats:
        mapped = values[:, self.kept]
        copies = np.setdiff1d(np.flatnonzero(self.slopes), self.kept)
        for j in copies if np.isnan(mapped).any() else ():  # a copy can stand in for a gap
            original = mapped[:, self.originals[j]]
            gaps = np.isnan(original)
            original[gaps] = (values[gaps, j] - self.intercepts[j]) / self.slopes[j]
        return mapped

    def backward(self, mapped: Floats, rng: np.random.Generator | None = None) -> Floats:
        return mapped[:, self.originals] * self.slopes + self.intercepts

    def log_jacobian(self, values: Floats) -> Floats:
        return np.zeros(len(values))


@dataclass(frozen=True)
class Reduction:
    """The leading principal axes, and the logarithm of the distance from their span.

    The residual's direction counts as uniform, so the density is still one of whole rows. Gaps are
    filled from the axes, which is close to integrating them out but not the same.
    """

    mean: Floats
    scale: Floats
    axes: Floats
    """Orthonormal rows."""

    @classmethod
    def of(cls, survey: Survey) -> "Reduction":
        columns, sample = survey.columns, survey.first_sample
        # Dividing by the sd alone would blow a rare flag up into an axis of its own.
        values = np.where(np.isnan(sample.values), columns.mean, sample.values)
        scale = np.maximum(np.sqrt(columns.variance), np.ptp(values, axis=0) / 8)
        rows = (values - columns.mean) / scale * np.sqrt(sample.weights)[:, None]
        n_axes = int(np.clip(sample.n_rows // 10, 1, _AXES))
        return cls(columns.mean, scale, randomized_svd(rows, n_axes, random_state=0)[2])

    def forward(self, values: Floats) -> Floats:
        scaled = (values - self.mean) / self.scale
        n_gaps = np.isnan(scaled).sum(1)
        scaled = _linalg.fill_from_axes(scaled, self.axes)
        scores = scaled @ self.axes.T
        scaled -= scores @ self.axes
        squares = np.vecdot(scaled, scaled) * self._rest(0) / self._rest(n_gaps)
        mapped = np.column_stack([scores, 0.5 * np.log(squares + 1e-12)])
        mapped[self._rest(n_gaps) == 1, -1] = np.nan  # too little is left to measure it by
        mapped[n_gaps == len(self.mean)] = np.nan
        return mapped

    def _rest(self, n_gaps: Indices | int) -> Indices:
        """The dimensions of a row's residual."""
        return np.maximum(len(self.mean) - len(self.axes) - n_gaps, 1)

    def backward(self, mapped: Floats, rng: np.random.Generator | None = None) -> Floats:
        scaled = mapped[:, :-1] @ self.axes
        if rng is not None:
            residual = rng.standard_normal(scaled.shape)
            residual -= residual @ self.axes.T @ self.axes
            lengths = np.exp(np.minimum(mapped[:, -1], 300))
            scaled += residual * (lengths / np.linalg.norm(residual, axis=1))[:, None]
        return self.mean + self.scale * scaled

    def log_jacobian(self, values: Floats) -> Floats:
        seen = ~np.isnan(values)
        rest = self._rest((~seen).sum(1))
        log_radius = self.forward(values)[:, -1] + 0.5 * np.log(rest / self._rest(0))
        log_area = np.log(2) + 0.5 * rest * np.log(np.pi) - gammaln(0.5 * rest)
        return -np.nan_to_num(rest * log_radius + log_area) - seen @ np.log(self.scale)


@dataclass(frozen=True)
class Part:
    """Some columns of a space whose maps keep columns apart: `mapped` are what they map to."""

    space: Space
    n_columns: int
    kept: Indices
    mapped: Indices

    def forward(self, values: Floats) -> Floats:
        return self.space.forward(placed(values, self.kept, self.n_columns))[:, self.mapped]

    def backward(self, mapped: Floats, rng: np.random.Generator | None = None) -> Floats:
        whole = np.nan_to_num(placed(mapped, self.mapped, self.space.n_columns))
        return self.space.backward(whole)[:, self.kept]

    def log_jacobian(self, values: Floats) -> Floats:
        return self.space.log_jacobian(placed(values, self.kept, self.n_columns))


def placed(values: Floats, columns: Indices, n_columns: int) -> Floats:
    """Rows that have these values in these columns, and gaps in all others."""
    rows = np.full((len(values), n_columns), np.nan)
    rows[:, columns] = values
    return rows
