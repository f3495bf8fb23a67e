"""The page of `reduce`."""

from collections.abc import Sequence
from typing import Any

from tightbound import plot
from tightbound._report.page import Page, Section, drawn
from tightbound._typing import Floats


def axes_page(
    headline: str, table: Sequence[Sequence[str]], pca: Any, names: list[str], rows: Floats
) -> Page:
    sections = [
        drawn(
            "The variance kept",
            "What each axis holds, and the total so far.",
            lambda ax: plot.variance(pca, ax),
        ),
        drawn(
            "The rows on the first axes",
            "A sample of the rows.",
            lambda ax: plot.projection(pca, rows, ax),
        ),
        drawn(
            "The loadings",
            "The heaviest columns of the first axes. Red is with the axis, and blue against it.",
            lambda ax: plot.loadings(pca, ax, names=names),
            1.0 + 0.26 * min(max(len(names), 5), 14),
        ),
        Section("Each axis", "The largest comes first.", table=table, words=[4]),
    ]
    return Page(
        headline,
        [f"The first axis alone holds {table[1][2]}. It weighs most: {table[1][4]}."],
        sections,
    )
