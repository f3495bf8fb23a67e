"""A fitted density, and drawing rows from it."""

from dataclasses import dataclass, replace

import numpy as np

from tightbound._lazy import lazy
from tightbound._mixture.components import Components, Tails
from tightbound._mixture.passes import Expected
from tightbound._sources import ArraySource
from tightbound._sources.threads import run_tasks
from tightbound._typing import Floats, Indices

_ROWS_AT_ONCE = 1 << 14  # so that they stay in cache


@dataclass(frozen=True)
class Density:
    """ρ_k integrates to weights_k. `n_rows` is the number of rows that it was fitted to."""

    components: Components
    weights: Floats
    n_rows: float = np.inf

    def sample(
        self, size: int, rng: np.random.Generator, n_threads: int = 1
    ) -> tuple[Floats, Indices]:
        """Independent rows, and the component of each."""
        if size <= _ROWS_AT_ONCE:
            return self._draw(size, rng)
        rows, labels = np.empty((size, self.components.means.shape[1])), np.empty(size, np.intp)
        seeds = rng.integers(2**63, size=-(-size // _ROWS_AT_ONCE))

        def fill(index: int) -> None:
            part = slice(index * _ROWS_AT_ONCE, (index + 1) * _ROWS_AT_ONCE)
            own = np.random.default_rng(seeds[index])
            rows[part], labels[part] = self._draw(len(labels[part]), own)

        run_tasks(fill, len(seeds), n_threads)
        return rows, labels

    def _draw(self, size: int, rng: np.random.Generator) -> tuple[Floats, Indices]:
        """Component by component, and then shuffled."""
        components, counts = self.components, rng.multinomial(size, self.weights)
        n_columns, labels = components.means.shape[1], np.arange(len(counts)).repeat(counts)
        rows = rng.standard_normal((size, n_columns))
        if components.tails is not Tails.GAUSSIAN:
            joint = n_columns if components.tails is Tails.STUDENT else 1
            dof = 2 * components.slopes[labels, None] - joint
            rows /= np.sqrt(rng.chisquare(dof, (size, n_columns // joint)) + 1e-200)
        parts = np.split(rows, counts.cumsum()[:-1])
        for part, mean, root in zip(parts, components.means, self._roots, strict=True):
            part[:] = (part * root if root.ndim == 1 else part @ root) + mean
        order = rng.permutation(size)
        return rows.take(order, 0), labels[order]

    @lazy
    def _roots(self) -> Floats:
        whiteners = self.components.whiteners
        return 1 / whiteners if whiteners.ndim == 2 else np.linalg.inv(whiteners.mT)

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
