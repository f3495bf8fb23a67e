"""What `cluster` found, in words."""

import math
from collections.abc import Sequence
from typing import Any

from tightbound._text import aligned, printable

_MOST_NAMES = 24  # a wider table's columns are all in --json

_SHAPES = {
    "full": "each of its own shape",
    "tied": "all of one shape",
    "diag": "with no correlation inside a group",
    "tied_diag": "all of one spread, with no correlation inside a group",
    "spherical": "each a sphere",
    "tied_spherical": "all spheres of one size",
}


def describe(findings: dict[str, Any], asked: str | int | range) -> str:
    lines = [_headline(findings, asked), *_groups(findings)]
    if isinstance(asked, range):
        lines += _fits(findings["selection"])
    lines += ["", f"Columns used: {_listed(findings['columns_used'])}"]
    if logged := findings["columns_logged"]:
        lines.append(f"As logarithms: {_listed(logged)} (centres are in the original units)")
    if left_out := findings["columns_left_out"]:
        lines.append(f"Left out: {_listed([f'{name} ({why})' for name, why in left_out.items()])}")
    if "total_weight" in findings:
        lines.append(f"Total weight: {findings['total_weight']:,.10g}, taken as that many rows")
    return "\n".join(lines)


def _headline(findings: dict[str, Any], asked: str | int | range) -> str:
    n_groups, n_rows = findings["n_clusters"], findings["rows_used"]
    rows = f"{n_rows:,} row{'s' * (n_rows != 1)}"
    if n_groups > 1:
        return f"{n_groups} groups in {rows}, {_SHAPES[findings['covariance']]}."
    if asked == 1:
        return f"1 group in {rows}, as asked."
    return f"No real groups: the table's {rows} are best seen as one group."


def _groups(findings: dict[str, Any]) -> list[str]:
    sizes = findings.get("weighted_sizes", findings["sizes"])
    rows = [
        ["group", *map(str, range(len(sizes)))],
        ["rows", *(f"{size:,}" for size in findings["sizes"])],
        ["share", *(f"{size / sum(sizes):.1%}" for size in sizes)],
        ["certainty", *(f"{certainty:.0%}" for certainty in findings["certainty"])],
    ]
    for name in findings["columns_used"][:_MOST_NAMES]:
        rows.append([name, *_figures([centre[name] for centre in findings["centres"]])])
    by_group = aligned(list(zip(*rows, strict=True)))
    by_column = aligned(rows)
    # Groups go down the page, unless the columns are too many to fit across it.
    return by_group if by_group.count("") <= by_column.count("") else by_column


def _figures(numbers: Sequence[float]) -> list[str]:
    """To the same decimal place: four digits of the largest, and two of their range."""
    largest, span = max(map(abs, numbers)), max(numbers) - min(numbers)
    if not 1e-4 < largest < 1e15:
        return [f"{number:.4g}" for number in numbers]
    unit = max(min(largest / 1000, span / 10 or largest), largest * 1e-10)
    return [f"{number:,.{max(0, -math.floor(math.log10(unit)))}f}" for number in numbers]


def _fits(selection: list[dict[str, Any]]) -> list[str]:
    """The best fit of each size."""
    best = {row["n_components"]: row for row in sorted(selection, key=lambda row: row["score"])}
    rows = [
        [
            "groups",
            "form",
            "log likelihood",
            "parameters",
            "AIC",
            "BIC",
            "entropy",
            "smallest",
            "score",
        ]
    ]
    for size, row in sorted(best.items()):
        figures = (
            f"{row[key]:,.1f}" for key in ("aic", "bic", "entropy", "smallest_group", "score")
        )
        label = f"{size}{' (chosen)' * row['chosen']}"
        likelihood = f"{row['log_likelihood']:,.1f}"
        rows.append([label, row["covariance_type"], likelihood, str(row["n_parameters"]), *figures])
    return aligned(rows)


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return printable(", ".join(names[:_MOST_NAMES])) + (f" and {more:,} more" if more > 0 else "")
