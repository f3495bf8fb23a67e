"""Figures of a `MixtureClustering`, or of either mixture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import linalg

from tightbound._features.pca import PCA
from tightbound._features.scaler import Scaler
from tightbound._text import shortened, to_one_precision
from tightbound._typing import Floats, Indices
from tightbound.plot import _canvas as canvas

_MOST_ROWS, _MOST_CELLS = 50_000, 4_000_000
_MOST_COLUMNS, _MOST_GROUPS, _MOST_AXES = 12, 30, 40
_REACH = 2.448  # sds; the ellipse that holds 95% of a Gaussian


@dataclass(frozen=True)
class Grouped:
    """Some of the rows, with their gaps filled, and their groups."""

    rows: Floats
    labels: Indices

    @classmethod
    def of(cls, model: Any, X: Any) -> "Grouped":
        some = canvas.some_rows(X, min(_MOST_ROWS, max(1000, _MOST_CELLS // X.shape[1])))[0]
        return cls(np.asarray(model.impute(some), dtype=np.float64), model.predict(some))

    @property
    def groups(self) -> Indices:
        return np.unique(self.labels)

    def contrasts(self) -> tuple[Floats, Floats, Indices]:
        """The groups' medians; those in sds from the table's; and columns, most telling first."""
        medians = np.array([np.median(self.rows[self.labels == k], axis=0) for k in self.groups])
        apart = (medians - np.median(self.rows, axis=0)) / Scaler().fit(self.rows).scale_
        sizes = np.bincount(self.labels)[self.groups]
        return (
            medians,
            apart,
            np.argsort(-(sizes @ (apart - sizes @ apart / sizes.sum()) ** 2), kind="stable"),
        )

    def best_axes(self) -> tuple[Floats, Floats]:
        """The rows on Fisher's discriminants and, where those run out, on the widest axes left.

        Also each axis's correlation with the columns.
        """
        standard = np.asarray(Scaler().fit_transform(self.rows))
        scores = np.asarray(PCA(min(_MOST_AXES, *standard.shape)).fit_transform(standard))
        centres = np.array([scores[self.labels == k].mean(0) for k in self.groups])
        within = scores - centres[self.groups.searchsorted(self.labels)]
        scatter, total = within.T @ within, scores.T @ scores
        scatter += np.eye(len(scatter)) * (1e-4 * np.trace(total) / len(total) + 1e-12)
        n_telling = min(len(centres) - 1, 2)
        points = scores @ linalg.eigh(total, scatter)[1][:, ::-1][:, :n_telling]
        rest = scores - points @ np.linalg.lstsq(points, scores)[0]
        points = np.column_stack([points, rest @ np.linalg.eigh(rest.T @ rest)[1][:, ::-1]])[:, :2]
        points = np.asarray(Scaler().fit_transform(points))
        return points, points.T @ standard / len(points)


def groups(
    model: Any, X: Any, ax: Axes | None = None, *, names: Sequence[str] | None = None
) -> Axes:
    """The rows on the two axes that best part the groups, with an ellipse round 95% of each."""
    grouped, names = Grouped.of(model, X), canvas.names_of(model, names)
    count = int(grouped.labels.max()) + 1
    if len(names) == 1:
        ax = canvas.prepared(ax, shortened(names[0], 50), "rows")
        parts = [grouped.rows[grouped.labels == k, 0] for k in grouped.groups]
        colours = [canvas.colour(k, count) for k in grouped.groups]
        ax.hist(
            parts,
            40,
            stacked=True,
            histtype="stepfilled",
            color=colours,
            label=[f"group {k}" for k in grouped.groups],
        )
        ax.legend(frameon=False, ncols=1 + count // 8)
        return ax
    points, titles = grouped.rows, [shortened(name, 50) for name in names]
    if len(names) > 2 and len(points) > 2:
        points, loadings = grouped.best_axes()
        titles = [f"axis {n}: {canvas.blend_of(each, names)}" for n, each in enumerate(loadings, 1)]
    ax, points = canvas.prepared(ax, *titles[:2]), points[:, :2]
    turn, step = np.linspace(0, 2 * np.pi, 60), 1 + len(points) // canvas.MOST_POINTS
    for k in grouped.groups:
        own, colour = points[grouped.labels == k], canvas.colour(k, count)
        canvas.dots(ax, own[:: min(step, 1 + len(own) // 20)], len(points), color=colour)
        if len(own) > 2:
            variances, axes = np.linalg.eigh(np.cov(own.T))
            ring = (
                axes * (_REACH * np.sqrt(np.maximum(variances, 0))) @ [np.cos(turn), np.sin(turn)]
            )
            ax.plot(*(own.mean(0)[:, None] + ring), color=colour, linewidth=1.2)
        outline = [withStroke(linewidth=3, foreground="white")]
        ax.text(
            own[:, 0].mean(),
            own[:, 1].mean(),
            str(k),
            ha="center",
            va="center",
            weight="bold",
            path_effects=outline,
        )
    return ax


def profiles(
    model: Any,
    X: Any,
    ax: Axes | None = None,
    *,
    names: Sequence[str] | None = None,
    to_units: Callable[[Floats], Floats] = np.asarray,
) -> Axes:
    """Each group's median in the most telling columns: red above the table's, and blue below."""
    grouped, names = Grouped.of(model, X), canvas.names_of(model, names)
    medians, apart, order = grouped.contrasts()
    shown, medians = order[:_MOST_COLUMNS], to_units(medians)[:_MOST_GROUPS]
    ax = canvas.prepared(ax, "group")
    short = len(medians) > 5
    texts = [
        [f"{v:.3g}" if abs(v) < 1000 else f"{v:.0f}" for v in each]
        if short
        else to_one_precision(each)
        for each in medians.T[shown].tolist()
    ]
    canvas.heatmap(ax, apart[:_MOST_GROUPS, shown].T, texts, "RdBu_r", -2.5, 2.5)
    canvas.name_ticks(
        ax.xaxis, grouped.groups[:_MOST_GROUPS], fontsize="x-small" if len(medians) > 12 else None
    )
    canvas.name_ticks(ax.yaxis, (names[j] for j in shown))
    return ax


def certainty(model: Any, X: Any, ax: Axes | None = None) -> Axes:
    """How the rows' probabilities of their own groups are spread."""
    sure = model.certainty(canvas.some_rows(X, _MOST_ROWS)[0])
    ax = canvas.prepared(ax, "a row's probability of its group", "share of rows")
    edges = np.linspace(min(0.5, np.floor(10 * sure.min()) / 10), 1 + 1e-9, 26)
    ax.hist(
        sure,
        edges.tolist(),
        weights=np.full(len(sure), 1 / len(sure)),
        color=canvas.INK,
        rwidth=0.9,
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return ax


def selection(model: Any, ax: Axes | None = None) -> Axes:
    """The best score found for each number of components, beside that of the one chosen."""
    rows = sorted(model.selection_, key=lambda row: row["score"])
    chosen = next(row for row in rows if row["chosen"])
    best = sorted({row["n_components"]: row["score"] - chosen["score"] for row in rows}.items())
    ax = canvas.prepared(ax, "components", "score, less the chosen one's")
    ax.plot(*np.array(best).T, "o-", color=canvas.INK, markersize=4)
    ax.plot(chosen["n_components"], 0, "o", color=canvas.colour(4, 7), markersize=9)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax
