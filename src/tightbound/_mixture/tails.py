"""How unusual a row is: the chance that a new row has a density as low, in the same columns."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from tightbound._lazy import lazy
from tightbound._mixture.density import Density
from tightbound._mixture.passes import LogDensities
from tightbound._sources import Block, in_memory, on_host
from tightbound._typing import Floats, Mask

_SHARES = np.array([0.5, 0.3, 0.1, 0.1])  # of the draws, from ever wider components
# Multiply-adds to spend on the draws: for whole rows, and for all patterns of gaps in a block.
_EFFORT, _EFFORT_FOR_GAPS = 2e10, 2e9
_FEWEST_DRAWS = 128


@dataclass(frozen=True)
class TailProbabilities:
    """P(p(X) ≤ p(x)), by importance sampling. Wide draws reach far into the tails."""

    density: Density

    @property
    def cost(self) -> int:
        return self.density.components.cost

    @lazy
    def _heights(self) -> LogDensities:
        return LogDensities(self.density.components)

    def __call__(self, block: Block) -> Floats:
        heights = on_host(self._heights(block))
        tails = _read_off(heights, *self._whole_rows)
        if not block.gaps:
            return tails
        holes = np.isnan(on_host(block.values))
        gappy = np.flatnonzero(holes.any(1))
        patterns, which = np.unique(holes[gappy], axis=0, return_inverse=True)
        members = np.split(gappy[np.argsort(which)], np.bincount(which).cumsum()[:-1])
        size = max(_FEWEST_DRAWS, int(_EFFORT_FOR_GAPS / self.cost / max(len(patterns), 1)))
        for pattern, rows in zip(patterns, members, strict=False):
            tails[rows] = (
                1.0 if pattern.all() else _read_off(heights[rows], *self._scale(pattern, size))
            )
        return tails

    @lazy
    def _draws(self) -> tuple[Floats, Floats]:
        """Rows in random order, and the logarithms of their importance weights."""
        density, rng = self.density, np.random.default_rng(0)
        sizes = (np.clip(_EFFORT // self.cost, 4_000, 40_000) * _SHARES).astype(int)
        widths = np.exp(np.arange(len(sizes)) / np.sqrt(2 * density.components.means.shape[1]))
        proposals = [replace(density, components=density.components.widened(w)) for w in widths]
        draws = np.concatenate([p.sample(n, rng)[0] for p, n in zip(proposals, sizes, strict=True)])
        source = replace(in_memory(rng.permutation(draws), n_jobs=1), compiled=self.cost > 5_000)
        heights = np.array([source.map(LogDensities(p.components)) for p in proposals])
        return source.values, heights[0] - logsumexp(heights, b=sizes[:, None], axis=0)

    @lazy
    def _whole_rows(self) -> tuple[Floats, Floats]:
        return self._scale(np.zeros(self._draws[0].shape[1], dtype=bool), len(self._draws[0]))

    def _scale(self, pattern: Mask, size: int) -> tuple[Floats, Floats]:
        """Sorted log densities of draws with these gaps, and the log of the mass below each."""
        draws, log_weights = (array[:size] for array in self._draws)
        gaps = bool(pattern.any())
        source = in_memory(np.where(pattern, np.nan, draws), n_jobs=1)
        heights = replace(source, gaps=gaps, compiled=gaps or self.cost > 5_000).map(self._heights)
        order = np.argsort(heights)
        log_tails = np.logaddexp.accumulate(log_weights[order])
        return heights[order], log_tails - log_tails[-1]


def _read_off(heights: Floats, log_densities: Floats, log_tails: Floats) -> Floats:
    beyond = np.minimum(heights - log_densities[0], 0)  # further out than any draw
    return np.exp(np.interp(heights, log_densities, log_tails) + beyond)
