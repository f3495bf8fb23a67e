"""Figures of a `PCA`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tightbound.plot import _canvas as canvas

_MOST_COLUMNS, _MOST_AXES = 14, 6


def variance(pca: Any, ax: Axes | None = None) -> Axes:
    """Each kept axis's share of the variance, and their running total."""
    shares = pca.explained_variance_ratio_
    numbers = np.arange(1, len(shares) + 1)
    ax = canvas.prepared(ax, "axes", "share of the variance")
    if len(shares) <= 40:
        ax.bar(numbers, shares, color=canvas.FAINT, label="of each")
    else:
        ax.fill_between(numbers, shares, color=canvas.FAINT, label="of each")
    ax.plot(
        numbers, shares.cumsum(), color=canvas.INK, marker="o" * (len(shares) <= 40), label="so far"
    )
    ax.set_ylim(0, 1.03)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    ax.legend(frameon=False)
    return ax


def loadings(pca: Any, ax: Axes | None = None, *, names: Sequence[str] | None = None) -> Axes:
    """How the first axes weigh the columns that matter most to any of them."""
    axes, names = pca.components_[:_MOST_AXES], canvas.names_of(pca, names)
    ranks = np.argsort(np.argsort(-np.abs(axes))).min(0)
    shown = np.sort(np.argsort(ranks, kind="stable")[:_MOST_COLUMNS])
    cells, ax = axes[:, shown].T, canvas.prepared(ax)
    texts, reach = [[f"{value:+.2f}" for value in row] for row in cells], np.abs(cells).max()
    canvas.heatmap(ax, cells, texts, "RdBu_r", -reach, reach)
    canvas.name_ticks(ax.xaxis, (f"pc{n + 1}" for n in range(len(axes))))
    canvas.name_ticks(ax.yaxis, (names[j] for j in shown))
    return ax


def projection(pca: Any, X: Any, ax: Axes | None = None) -> Axes:
    """The rows on the first two axes, or their histogram on the only one."""
    scores = np.asarray(pca.transform(canvas.some_rows(X, canvas.MOST_POINTS)[0]))[:, :2]
    titles = [
        f"pc{n} ({share:.0%})" for n, share in enumerate(pca.explained_variance_ratio_[:2], 1)
    ]
    ax = canvas.prepared(ax, *[*titles, "rows"][:2])
    if len(titles) == 1:
        ax.hist(scores, 40, color=canvas.INK)
    else:
        canvas.dots(ax, scores, len(scores), color=canvas.INK)
    return ax
