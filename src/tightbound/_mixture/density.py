"""A fitted density: drawing rows from it, and saying how unusual a row is under it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from tightbound._lazy import lazy
from tightbound._mixture.components import Components, Tails
from tightbound._mixture.passes import LogDensities
from tightbound._sources import Source, as_source
from tightbound._typing import Floats, Indices


@dataclass(frozen=True)
class Density:
    """ρ_k integrates to weights_k. `n_rows` is the number of rows that it was fitted to."""

    components: Components
    weights: Floats
    n_rows: float = np.inf

    def sample(self, size: int, rng: np.random.Generator) -> tuple[Floats, Indices]:
        """Independent rows, and the component of each."""
        components = self.components
        labels = rng.choice(len(self.weights), size, p=self.weights)
        n_columns = components.means.shape[1]
        rows = rng.standard_normal((size, n_columns))
        if components.tails is not Tails.GAUSSIAN:
            joint = n_columns if components.tails is Tails.STUDENT else 1
            dof = 2 * components.slopes[labels, None] - joint
            rows /= np.sqrt(rng.chisquare(dof, (size, n_columns // joint)) + 1e-200)
        for k, whitener in enumerate(components.whiteners):
            z = rows[labels == k]
            spread = (
                z / whitener
                if whitener.ndim == 1
                else solve_triangular(whitener, z.T, lower=True).T
            )
            rows[labels == k] = components.means[k] + spread
        return rows, labels

    def tail_probability(self, source: Source) -> Floats:
        """P(p(X) ≤ p(x)), where p leaves out any components that only outliers have won."""
        log_densities, log_tails = self._calibration
        heights = source.map(LogDensities(self._bulk.components))
        beyond = np.minimum(heights - log_densities[0], 0)  # further out than any draw
        return np.exp(np.interp(heights, log_densities, log_tails) + beyond)

    @lazy
    def _bulk(self) -> "Density":
        """Without the components that hold a few rows, and far fewer than a typical one."""
        order = np.argsort(self.weights)
        weights = self.weights[order]
        few = weights.cumsum() < 0.005 + min(0.1, 12 / self.n_rows)
        dropped = few & (weights < 0.1 * weights @ weights)
        kept = np.sort(order[~dropped])
        return Density(self.components[kept], self.weights[kept] / self.weights[kept].sum())

    @lazy
    def _calibration(self) -> tuple[Floats, Floats]:
        """Sorted log densities and the log of the mass below each, by importance sampling.

        Some draws come from widened components, to reach far into the tails.
        """
        bulk, rng = self._bulk, np.random.default_rng(0)
        n_columns = bulk.components.means.shape[1]
        size = int(np.clip(2e10 // bulk.components.cost, 4_000, 40_000))
        widths = np.exp(np.arange(4) / np.sqrt(2 * n_columns))
        proposals = [replace(bulk, components=bulk.components.widened(width)) for width in widths]
        sizes = (size * np.array([0.5, 0.3, 0.1, 0.1])).astype(int)
        draws = np.concatenate([p.sample(n, rng)[0] for p, n in zip(proposals, sizes, strict=True)])
        source = replace(as_source(draws), compiled=bulk.components.cost > 5_000)
        heights = np.array([source.map(LogDensities(p.components)) for p in proposals])
        log_weights = heights[0] - logsumexp(heights, b=sizes[:, None], axis=0)
        order = np.argsort(heights[0])
        log_tails = np.logaddexp.accumulate(log_weights[order])
        return heights[0][order], log_tails - log_tails[-1]
