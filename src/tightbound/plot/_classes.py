"""Figures of a classifier. `shares` is rows by classes, as `predict_proba` gives it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter
from numpy.typing import ArrayLike
from sklearn.metrics import auc, roc_curve

from tightbound._logistic.terms import surest
from tightbound._text import shortened
from tightbound._typing import Floats
from tightbound.plot import _canvas as canvas

_MOST_TERMS, _MOST_CURVES, _MOST_CLASSES = 20, 10, 30


def coefficients(model: Any, ax: Axes | None = None) -> Axes:
    """The surest coefficients and their intervals, from a logistic model or its `summary()`."""
    summary = model.summary() if hasattr(model, "summary") else model
    terms = surest([row for row in summary if row["term"] != "intercept"], _MOST_TERMS)
    terms.sort(key=lambda row: row["mean"])
    ax = canvas.prepared(ax, "log-odds per unit")
    ax.axvline(0, color=canvas.FAINT, linewidth=1)
    for n, row in enumerate(terms):
        colour = canvas.FAINT if row["lower"] < 0 < row["upper"] else canvas.INK
        ax.plot([row["lower"], row["upper"]], [n, n], color=colour, linewidth=2)
        ax.plot(row["mean"], n, "o", color=colour, markersize=4)
    labels = (f"{row['class']}: {row['term']}" if "class" in row else row["term"] for row in terms)
    canvas.name_ticks(ax.yaxis, labels, 32, fontsize="small")
    ax.set_ylim(-0.7, len(terms) - 0.3)
    return ax


def calibration(
    y: ArrayLike,
    shares: Floats,
    classes: Sequence[Any],
    ax: Axes | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    positive: Any = None,
) -> Axes:
    """How often a class turned up, against the probability that it was given."""
    is_true, weights = _truth(y, classes, sample_weight)
    shown = _shown(classes, positive)
    said, happened = shares[:, shown].ravel(), is_true[:, shown].ravel()
    weights, n_bins = weights.repeat(len(shown)), 10 if len(shares) > 500 else 5
    bins = np.minimum((said * n_bins).astype(int), n_bins - 1)
    totals = np.array([np.bincount(bins, weights * each, n_bins) for each in (1, said, happened)])
    counts, *sums = totals[:, totals[0] > 0]
    claimed, seen = sums / counts
    ax = _square(ax, "probability given", "share that came true")
    noise = 2 * np.sqrt(claimed * (1 - claimed) / counts)
    ax.errorbar(claimed, seen, noise, fmt="o-", color=canvas.INK, markersize=4, elinewidth=0.8)
    return ax


def roc(
    y: ArrayLike,
    shares: Floats,
    classes: Sequence[Any],
    ax: Axes | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    positive: Any = None,
) -> Axes:
    """The ROC curve of the positive class or, with many, of the largest against the rest."""
    is_true, weights = _truth(y, classes, sample_weight)
    sizes = weights @ is_true
    shown = [c for c in _shown(classes, positive) if 0 < sizes[c] < sizes.sum()]
    shown = sorted(sorted(shown, key=lambda c: -sizes[c])[:_MOST_CURVES])
    ax, lines, labels = _square(ax, "other rows wrongly flagged", "the class's rows found"), [], []
    for n, c in enumerate(shown):
        false, true, _ = roc_curve(is_true[:, c], shares[:, c], sample_weight=weights)
        kept = np.unique(np.linspace(0, len(true) - 1, 300).astype(int))
        lines += ax.plot(false[kept], true[kept], color=canvas.colour(n, len(shown)))
        labels.append(f"{shortened(classes[c], 20)}: area {auc(false, true):.3f}")
    for text in ax.legend(
        lines, labels, loc="lower right", frameon=False, fontsize="small"
    ).get_texts():
        text.update(canvas.as_typed())
    return ax


def confusion(
    y: ArrayLike,
    shares: Floats,
    classes: Sequence[Any],
    ax: Axes | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Axes:
    """True classes against predicted ones, shaded by their share of the true class."""
    is_true, weights = _truth(y, classes, sample_weight)
    counts = np.array(
        [np.bincount(shares.argmax(1), weights * own, len(classes)) for own in is_true.T]
    )
    shown = np.sort(np.argsort(-counts.sum(1), kind="stable")[:_MOST_CLASSES])
    shades = (counts / np.maximum(counts.sum(1, keepdims=True), 1e-300))[np.ix_(shown, shown)]
    texts = [[f"{count:,.0f}" for count in row] for row in counts[np.ix_(shown, shown)]]
    ax, names = canvas.prepared(ax, "predicted", "true"), [classes[c] for c in shown]
    canvas.heatmap(ax, shades, texts, "Blues", 0, 1)
    size, crowded = (
        "x-small" if len(names) > 12 else None,
        sum(len(str(name)) for name in names) > 32,
    )
    canvas.name_ticks(ax.xaxis, names, 14, fontsize=size, rotation=90 * crowded)
    canvas.name_ticks(ax.yaxis, names, 14, fontsize=size)
    return ax


def error_by_dimension(model: Any, ax: Axes | None = None) -> Axes:
    """The cross-validated error against the number of features, from a `FewerFeatures`."""
    errors = getattr(model, "errors_", model)
    sizes, rates = ([row[key] for row in errors] for key in ("n_features", "error"))
    chosen = next(row for row in errors if row["chosen"])
    ax = canvas.prepared(ax, "features", "error")
    ax.plot(sizes, rates, "o-", color=canvas.INK, markersize=4)
    ax.plot(chosen["n_features"], chosen["error"], "o", color=canvas.colour(4, 7), markersize=9)
    ax.set_xscale("log")
    marks = [
        size for size in sizes[:-1] if size & (size - 1) == 0 and size < 0.6 * sizes[-1]
    ] + sizes[-1:]
    ax.set_xticks(marks, map(str, marks))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylim(bottom=0)
    return ax


def _truth(
    y: ArrayLike, classes: Sequence[Any], weights: ArrayLike | None
) -> tuple[Floats, Floats]:
    is_true = np.asarray(y)[:, None] == np.asarray(classes)
    return is_true, np.ones(len(is_true)) if weights is None else np.asarray(weights)


def _shown(classes: Sequence[Any], positive: Any) -> list[int]:
    if positive is not None:
        return [list(classes).index(positive)]
    return [1] if len(classes) == 2 else list(range(len(classes)))


def _square(ax: Axes | None, x: str, y: str) -> Axes:
    ax = canvas.prepared(ax, x, y)
    ax.plot([0, 1], [0, 1], color=canvas.FAINT, linewidth=1, linestyle="--")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    return ax
