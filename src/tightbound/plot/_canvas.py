"""What all figures share: their axes, their colours, and users' names shown as typed."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import colormaps, font_manager, rcParams
from matplotlib.axes import Axes

from tightbound._estimator.folds import rows_of
from tightbound._text import shortened
from tightbound._typing import Floats, Indices

INK, FAINT = "#1f4e79", "#9aa5b1"
# Okabe and Ito's colours, which most people with a colour deficiency can tell apart.
_DISTINCT = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#555555"]
_WIDE_FONTS = (
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Yu Gothic",
    "Microsoft YaHei",
    "Arial Unicode MS",
)
MOST_POINTS = 2500


def prepared(ax: Axes | None, x: str = "", y: str = "") -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(x, **as_typed())
    ax.set_ylabel(y, **as_typed())
    return ax


def as_typed() -> dict[str, Any]:
    """Text properties under which $ starts no formula, and other scripts find a font."""
    return {
        "parse_math": False,
        "usetex": False,
        "fontfamily": [*rcParams["font.family"], *_wide_fonts()],
    }


@cache
def _wide_fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _WIDE_FONTS if name in installed]


def name_ticks(axis: Any, names: Iterable[object], most: int = 26, **more: Any) -> None:
    labels = [shortened(name, most) for name in names]
    axis.set_ticks(range(len(labels)), labels, **as_typed(), **more)


def colour(index: int, count: int) -> Any:
    return (
        _DISTINCT[index]
        if count <= len(_DISTINCT)
        else colormaps["tab20"]((2 * index + index // 10) % 20)
    )


def names_of(model: Any, names: Sequence[str] | None) -> list[str]:
    unnamed = [f"x{j}" for j in range(model.n_features_in_)]
    return list(getattr(model, "feature_names_in_", unnamed) if names is None else names)


def some_rows(X: Any, most: int) -> tuple[Any, Indices]:
    rows = np.sort(
        np.random.default_rng(0).choice(X.shape[0], min(most, X.shape[0]), replace=False)
    )
    return rows_of(X, rows), rows


def dots(ax: Axes, points: Floats, total: int, **style: Any) -> None:
    size, alpha = (4.0, 0.75) if total < 600 else (2.2, 0.5)
    ax.plot(*points.T, ".", markersize=1.8 * size, markeredgewidth=0, alpha=alpha, **style)


def heatmap(
    ax: Axes,
    shades: Floats,
    texts: Sequence[Sequence[str]] | None,
    colours: str,
    low: float,
    high: float,
) -> None:
    """Cells whose `shades` run from low to high, with their texts if there is room."""
    edges = (np.arange(size + 1) - 0.5 for size in shades.shape[::-1])
    ax.pcolormesh(
        *edges,
        shades,
        cmap=colours,
        vmin=low,
        vmax=high,
        edgecolors="white",
        linewidth=0.5 * (shades.size < 500),
    )
    ax.set_ylim(len(shades) - 0.5, -0.5)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    for (i, j), shade in np.ndenumerate(shades if texts and shades.shape[1] <= 10 else shades[:0]):
        ink = "white" if abs(shade) > 0.6 * high else "black"
        size = "small" if shades.shape[1] <= 6 else "x-small"
        ax.text(j, i, texts[i][j], ha="center", va="center", color=ink, fontsize=size)  # type: ignore[index]


def blend_of(loadings: Floats, names: Sequence[str]) -> str:
    """The columns that weigh most in an axis."""
    heaviest = [
        j
        for j in np.argsort(-np.abs(loadings))[:2]
        if abs(loadings[j]) > 0.3 * np.abs(loadings).max()
    ]
    return ", ".join(
        f"{'+' if loadings[j] > 0 else '−'}{shortened(names[j], 18)}" for j in heaviest
    )
