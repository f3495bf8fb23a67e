"""A fitted density, and drawing rows from it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from tightbound._mixture.components import Components, Tails
from tightbound._mixture.passes import Expected
from tightbound._sources import ArraySource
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

    def bulk(self) -> "Density":
        """Without the components that hold a few rows, and far fewer than a typical one."""
        order = np.argsort(self.weights)
        weights = self.weights[order]
        few = weights.cumsum() < 0.005 + min(0.1, 12 / self.n_rows)
        dropped = few & (weights < 0.1 * weights @ weights)
        kept = np.sort(order[~dropped])
        return Density(self.components[kept], self.weights[kept] / self.weights[kept].sum())


def drawn(rows: ArraySource, gaussian: Components, rng: np.random.Generator) -> Floats:
    """The rows with their gaps drawn from one Gaussian, given the rest of each row.

    A whole draw, moved by the expected difference from it, is such a draw (Matheron's rule).
    """
    draws = Density(gaussian, np.ones(1)).sample(rows.n_rows, rng)[0] - gaussian.means
    moved = replace(rows, values=rows.values - draws).map(Expected(gaussian))
    return np.where(np.isnan(rows.values), moved + draws, rows.values)
