"""From rows to a spectrum: the route that suits their shape, their gaps and earlier batches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tightbound._features import gaussian, spectra
from tightbound._features.evidence import likeliest_dimension
from tightbound._features.spectra import Spectrum
from tightbound._sources import ArraySource, Source, densified, in_memory
from tightbound._sources.sparse import SparseSource
from tightbound._typing import Floats
from tightbound.variational import ColumnsPass, Moments, MomentsPass, _linalg

# The largest matrix that is formed when few axes are wanted, and when their number is open.
_AFFORDABLE, _TOLERABLE = 1500, 4000
_AXES_BETWEEN_BATCHES = 200
_FILLING_AXES, _FILLING_ROUNDS = 20, 6

Size = int | float | str | None


@dataclass(frozen=True)
class Expansion:
    """`moments` are kept where they were formed: they fill gaps, and later batches add to them."""

    spectrum: Spectrum
    moments: Moments | None = None


@dataclass(frozen=True)
class Expander:
    """`size` is a count, a share of the variance, "auto", or None for every axis."""

    size: Size
    center: bool
    seed: int

    def chosen(self, spectrum: Spectrum) -> int:
        """How many of these axes to keep."""
        if isinstance(self.size, str):
            return likeliest_dimension(spectrum, self.center)
        if isinstance(self.size, float):
            enough = spectrum.variances.cumsum().searchsorted((self.size - 1e-12) * spectrum.total)
            return min(int(enough) + 1, len(spectrum.variances))
        return self.size or len(spectrum.variances)

    def whole(self, rows: Source, n_rows: int, check: Callable[[], Source]) -> Expansion:
        """Values are looked at by `check` only if a pass has met one that is not finite."""
        rank = min(n_rows, rows.n_columns)
        single = rows.dtype == np.float32 and isinstance(self.size, int)
        precise = rows.knowing(dtype=np.dtype(np.float64))
        narrow = n_rows >= rows.n_columns or rows.n_columns <= gaussian.WIDEST
        if narrow and not self._iterates(rows, rank):
            for source in [rows] * single + [precise]:
                moments = source.reduce(MomentsPass())
                if not np.abs(moments.scatter).max() < 1e290:
                    return self._with_gaps(check(), rank)
                found = self._of_moments(moments, rank)
                if found.spectrum.variances[-1] > 1e-3 * found.spectrum.variances[0]:
                    break  # single precision was enough for these axes
            return found
        rows = check()
        return (
            self._with_gaps(rows, rank)
            if rows.gaps
            else Expansion(self._without_matrix(rows, rank))
        )

    def added(self, earlier: Expansion | None, rows: Source, n_rows: int) -> Expansion:
        """With one more batch. A wide table's earlier rows are known only by their leading axes."""
        rows = rows.knowing(dtype=np.dtype(np.float64))
        narrow = rows.n_columns <= (gaussian.WIDEST if rows.gaps else _TOLERABLE)
        before = None if earlier is None else earlier.moments
        if narrow and (earlier is None or before):
            if rows.gaps:
                return self._of_moments(gaussian.expected_moments(rows, before), rows.n_columns)
            moments = rows.reduce(MomentsPass())
            return self._of_moments(before + moments if before else moments, rows.n_columns)
        if earlier is None:
            size = max(_AXES_BETWEEN_BATCHES, 2 * self.size) if isinstance(self.size, int) else None
            return replace(self, size=size and min(size, n_rows)).whole(rows, n_rows, lambda: rows)
        if before:
            filled = _without_gaps(rows, partial(_filled, spectrum=earlier.spectrum))
            return self.added(earlier, filled, n_rows)
        return Expansion(self._beside_axes(earlier.spectrum, rows.gathered()))

    def _iterates(self, rows: Source, rank: int) -> bool:
        if not isinstance(self.size, int):
            return self.size is not None and rank > _TOLERABLE
        return 10 * self.size < rank and rank > (
            100 if isinstance(rows, SparseSource) else _AFFORDABLE
        )

    def _of_moments(self, moments: Moments, rank: int) -> Expansion:
        size = self.size if isinstance(self.size, int) else rank
        return Expansion(spectra.of_moments(moments, self.center, size), moments)

    def _without_matrix(self, rows: Source, rank: int) -> Spectrum:
        size = self.size if isinstance(self.size, int) else 32
        while self._iterates(rows, rank) and 10 * size < rank:
            is_sparse = isinstance(rows, SparseSource)
            spectrum = spectra.by_iteration(rows, self.center, size, self.seed, is_sparse)
            if isinstance(self.size, int) or self.chosen(spectrum) < size:
                return spectrum
            size *= 3
        if rank == rows.n_columns:
            return self._of_moments(rows.reduce(MomentsPass()), rank).spectrum
        return spectra.of_wide_rows(rows, self.center, size if isinstance(self.size, int) else rank)

    def _with_gaps(self, rows: Source, rank: int) -> Expansion:
        """A wide table has no Gaussian of its own: its gaps and its axes are refined in turn."""
        rows = rows.knowing(dtype=np.dtype(np.float64))
        if not rows.gaps:
            return self._of_moments(rows.reduce(MomentsPass()), rank)
        if rows.n_columns <= gaussian.WIDEST:
            return self._of_moments(gaussian.expected_moments(rows), rank)
        columns = rows.reduce(ColumnsPass())
        mean, rough = (
            columns.mean[:, 0],
            Expander(min(_FILLING_AXES, rank // 3 + 1), True, self.seed),
        )
        total = float(columns.covariance.sum())
        filled = _without_gaps(rows, lambda values: np.where(np.isnan(values), mean, values))
        for _ in range(_FILLING_ROUNDS):
            spectrum = replace(rough._without_matrix(filled, rank), total=total)
            filled = _without_gaps(rows, partial(_filled, spectrum=spectrum))
        spectrum = self._without_matrix(filled, rank)
        total += (not self.center) * mean @ mean
        return Expansion(replace(spectrum, total=max(spectrum.total, total)))

    def _beside_axes(self, earlier: Spectrum, rows: ArraySource) -> Spectrum:
        """Each earlier axis stands in as two rows, on either side of the earlier mean."""
        values, size = _filled(densified(rows.values), earlier), len(earlier.variances)
        reach = np.sqrt(size * earlier.variances)[:, None] * earlier.axes
        together = in_memory(
            np.vstack([earlier.mean + reach, earlier.mean - reach, values]),
            np.append(np.full(2 * size, earlier.weight / (2 * size)), rows.weights),
            n_jobs=rows.n_threads,
        )
        most = max(_AXES_BETWEEN_BATCHES, 2 * self.chosen(earlier) * (self.size is not None), size)
        rank = min(size + 1 + rows.n_rows, rows.n_columns)
        spectrum = replace(self, size=min(most, rank))._without_matrix(together, rank)
        forgotten = (earlier.total - earlier.variances.sum()) * earlier.weight / spectrum.weight
        return replace(spectrum, total=spectrum.total + forgotten)


def _without_gaps(rows: Source, fill: Callable[[Floats], Floats]) -> Source:
    """Rows in memory are filled once, and others as they are read."""
    if isinstance(rows, ArraySource):
        return replace(rows, values=fill(rows.values), gaps=False)
    return rows.through(fill, rows.n_columns).knowing(gaps=False)


def _filled(values: Floats, spectrum: Spectrum) -> Floats:
    return spectrum.mean + filled_deviations(values - spectrum.mean, spectrum)


def filled_deviations(centred: Floats, spectrum: Spectrum) -> Floats:
    """Gaps at their means, were each row the leading axes plus noise of one variance."""
    size = min(_FILLING_AXES, len(spectrum.variances), len(spectrum.mean) - 1)
    variances = spectrum.variances[:size]
    noise = max(spectrum.total - variances.sum(), 1e-6 * spectrum.total, 1e-300)
    noise /= len(spectrum.mean) - size
    return _linalg.fill_from_axes(
        centred, spectrum.axes[:size], 1 - noise / np.maximum(variances, noise)
    )
