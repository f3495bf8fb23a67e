"""Rows with gaps, in the array API: each ρ_k is integrated over the cells u that a row lacks.

With P = UᵀU and m gaps, that leaves the distance of the row completed by
x_u = m_u − P_uu⁻¹ P_uo (x_o − m_o), and a factor |P_uu|^−½ times a height that depends on m alone.
A Student-t's slope s also falls by m / 2.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from tightbound._lazy import lazy
from tightbound._mixture.components import LOG_2PI, Components, Tails
from tightbound._sources import beside, namespace, on_host
from tightbound._typing import Array, Floats
from tightbound.variational import _linalg
from tightbound.variational._summaries import per_item


@dataclass(frozen=True)
class GapTerms:
    """What gaps do under some components, apart from any row."""

    components: Components

    @lazy
    def precisions(self) -> Floats:
        return _linalg.precisions(self.components.whiteners)

    @lazy
    def blur(self) -> Floats:
        blur = self.components.blur
        return np.zeros(self.components.means.shape[1]) if blur is None else blur

    @lazy
    def heights(self) -> Floats:
        """Components by the number of gaps, in logarithms."""
        slopes, tails = self.components.slopes[:, None], self.components.tails
        halves = 0.5 * np.arange(len(self.blur) + 1)
        if tails is Tails.GAUSSIAN:
            return halves * LOG_2PI + 0 * slopes
        if tails is Tails.STUDENT:
            return halves * np.log(np.pi) + gammaln(slopes - halves) - gammaln(slopes)
        return halves * (np.log(np.pi) + 2 * gammaln(slopes - 0.5) - 2 * gammaln(slopes))

    @lazy
    def digammas(self) -> Floats:
        """ψ(s) − ψ(s − m / 2), by the number of gaps m. In a fit all slopes are equal."""
        slope, halves = self.components.slopes[0], 0.5 * np.arange(len(self.blur) + 1)
        return digamma(slope) - digamma(slope - halves * (self.components.tails is Tails.STUDENT))

    def scatter(self, unknown: Floats, absent: Floats) -> Floats:
        """What gaps add to the scatter, from Σ r P_uu⁻¹ and each column's Σ r u over its gaps.

        The update will add the blur of every cell, so that of the gaps is taken off here.
        """
        blurred = absent * self.blur
        blurred = _linalg.as_dense(blurred) if unknown.ndim == 3 else blurred
        return unknown / per_item(2 * self.components.slopes, unknown) - blurred

    def for_kernel(self) -> tuple[Floats, Floats, Floats]:
        slopes, diagonals = self.components.slopes[:, None], _linalg.diagonals(self.precisions)
        by_column = -0.5 * np.log(diagonals) / slopes, diagonals * self.blur
        by_count = np.broadcast_arrays(self.heights / slopes, 0.5 / slopes, self.digammas)
        precisions = self.precisions.reshape(*diagonals.shape, -1)
        return precisions, np.stack(by_column, axis=1), np.stack(by_count, axis=1)


@dataclass(frozen=True)
class Completion:
    """A block's rows as each component completes them. Tables are components by rows."""

    terms: GapTerms
    centred: Array
    missing: Array
    """Columns by rows: 1 at a gap, else 0."""
    log_dets: Array
    """ln |P_uu|."""
    dense: tuple[Array, Array, Array] | None = None
    """The gappy rows; for each, the rows of the identity that pick its gaps; and P_uu⁻¹."""

    @classmethod
    def of(cls, terms: GapTerms, centred: Array) -> "Completion":
        xp, precisions = namespace(centred), beside(centred, terms.precisions)
        holes = xp.isnan(centred[0])
        missing, centred = xp.astype(holes, xp.float64), xp.where(holes, 0.0, centred)
        rows = xp.nonzero(xp.any(holes, axis=0))[0]
        if precisions.ndim == 2 or not len(rows):
            diagonals = beside(centred, _linalg.diagonals(terms.precisions))
            return cls(terms, centred, missing, xp.log(diagonals) @ missing)
        gappy = missing[:, rows].mT
        ranks = xp.cumulative_sum(gappy, axis=1) * gappy
        slots = xp.arange(1, int(xp.max(ranks)) + 1, device=centred.device)
        picks = xp.astype(ranks[:, None, :] == slots[:, None], xp.float64)
        # A row with fewer gaps than the most is padded with the identity.
        padding = (1 - xp.sum(picks, axis=2))[..., None] * (slots[:, None] == slots)
        across = picks @ precisions[:, None]
        blocks = across @ picks.mT + padding
        inverses = xp.linalg.inv(blocks)
        shifts = picks.mT @ (inverses @ (across @ centred[:, :, rows].mT[..., None]))
        centred[:, :, rows] -= shifts[..., 0].mT
        log_dets = xp.zeros_like(centred[:, 0, :])
        log_dets[:, rows] = xp.linalg.slogdet(blocks)[1]
        return cls(terms, centred, missing, log_dets, (rows, picks, inverses))

    @lazy
    def _counts(self) -> Array:
        xp = namespace(self.missing)
        return xp.astype(xp.sum(self.missing, axis=0), xp.int64)

    @property
    def unblurred(self) -> Array:
        """The part of Σ z² that the offsets charge for blur, and that the gaps do not have."""
        terms = self.terms
        return beside(self.missing, _linalg.diagonals(terms.precisions) * terms.blur) @ self.missing

    @lazy
    def slope_left(self) -> Array:
        components = self.terms.components
        each = (components.tails is Tails.STUDENT) * 0.5 / components.slopes[:, None]
        return 1 - beside(self.missing, each) * self._counts

    def shortening(self, distances: Array) -> Array:
        """What to take off the distances, so that the usual logits are the observed cells'."""
        heights = beside(distances, self.terms.heights)[:, self._counts] - 0.5 * self.log_dets
        widths = heights / beside(distances, self.terms.components.slopes)[:, None]
        if self.terms.components.tails is not Tails.STUDENT:
            return widths
        return widths + (1 - self.slope_left) * namespace(distances).clip(distances, max=1e300)

    def scatter(self, shares: Array, pulls: Array) -> Floats:
        xp, precisions = namespace(shares), self.terms.precisions
        peaks = self.terms.components.peak_scales
        if self.dense is not None:
            rows, picks, inverses = self.dense
            spread = (inverses * shares[:, rows, None, None]) @ picks
            size = picks.shape[2]
            flat = xp.reshape(spread, (len(precisions), -1, size))
            unknown = on_host(xp.reshape(picks, (-1, size)).mT @ flat)
        elif precisions.ndim == 2:
            unknown = on_host(shares @ self.missing.mT) / precisions
        else:
            unknown = np.zeros_like(precisions)
        absent = on_host(pulls @ self.missing.mT)
        return self.terms.scatter(unknown * per_item(peaks, unknown), absent)

    def unseen_scales(self, shares: Array, distances: Array) -> float:
        if self.terms.components.tails is not Tails.STUDENT:
            return 0.0
        terms = self.shortening(distances) + beside(shares, self.terms.digammas)[self._counts]
        return float(namespace(shares).sum(shares * terms))
