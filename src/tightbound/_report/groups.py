"""The page of `cluster`."""

from typing import Any

import numpy as np

from tightbound import plot
from tightbound._report.page import Page, Section, drawn
from tightbound._text import shortened, to_one_precision
from tightbound._typing import Floats, Indices
from tightbound.plot._groups import Grouped

_MOST_GROUPS, _UNUSUAL_ROWS, _UNUSUAL_COLUMNS = 100, 10, 6


def groups_page(
    headline: str, findings: dict[str, Any], model: Any, encoder: Any, rows: Floats, all_rows: Any
) -> Page:
    """Figures are drawn from `rows`, which may be a sample."""
    names, n_groups = list(encoder.get_feature_names_out()), findings["n_clusters"]
    grouped, columns = Grouped.of(model, rows), encoder.columns_
    medians, apart, telling = grouped.contrasts()
    sure = np.average(findings["certainty"], weights=findings["sizes"])
    lead = [
        f"They differ most in {', '.join(shortened(columns[j]) for j in telling[:3])}. "
        f"On average, a row belongs to its group with a probability of {sure:.0%}."
    ]
    few = model.mixture_.n_components_ - n_groups
    spare = f" {few} of the components hold only outliers or one tied value, and are no groups." * (
        few > 0
    )
    height = 1.2 + 0.26 * min(max(len(names), 6), 12)
    sections = [
        drawn(
            "The groups",
            "A sample of the rows, seen from where the groups lie furthest apart. "
            "An ellipse holds about 95% of a group."
            if len(names) > 1
            else "How the rows are spread.",
            lambda ax: plot.groups(model, rows, ax, names=names),
        ),
        drawn(
            "What sets them apart",
            "Each group's median, in the data's units. Red is high, and blue is low.",
            lambda ax: plot.profiles(
                model, rows, ax, names=columns, to_units=encoder.inverse_transform
            ),
            height,
        ),
        _each_group(findings, grouped.groups, encoder.inverse_transform(medians), apart, columns),
        drawn(
            "How sure the assignments are",
            "Rows on the left lie between groups.",
            lambda ax: plot.certainty(model, rows, ax),
            3.0,
        ),
        drawn(
            "The score against the number of groups",
            f"Higher is better; a lead of 5 is strong evidence. The large dot was chosen.{spare}",
            lambda ax: plot.selection(model, ax),
            3.0,
        ),
        _unusual(model, encoder, all_rows, telling),
    ]
    return Page(headline, lead if n_groups > 1 else [], sections)


def _each_group(
    findings: dict[str, Any],
    groups: Indices,
    medians: Floats,
    apart: Floats,
    names: list[str],
) -> Section:
    sizes, traits = findings.get("weighted_sizes", findings["sizes"]), {}
    from_the_others = (apart - apart.mean(0)) * len(apart) / max(len(apart) - 1, 1)
    for k, own, gaps in zip(groups, medians, from_the_others, strict=True):
        marked = [j for j in np.argsort(-np.abs(gaps))[:3] if abs(gaps[j]) > 0.4]
        phrases = (
            f"{'high' if gaps[j] > 0 else 'low'} {shortened(names[j])} ({_figure(own[j])})"
            for j in marked
        )
        traits[k] = ", ".join(phrases) or "like the others in every column"
    table = [["group", "rows", "share", "certainty", "what marks it"]]
    for k, size in enumerate(sizes[:_MOST_GROUPS]):
        figures = (
            f"{findings['sizes'][k]:,}",
            f"{size / sum(sizes):.1%}",
            f"{findings['certainty'][k]:.0%}",
        )
        table.append([str(k), *figures, traits.get(k, "")])
    return Section(
        "Each group",
        "The largest comes first. Figures in brackets are medians.",
        table=table,
        words=[4],
    )


def _unusual(model: Any, encoder: Any, rows: Any, telling: Indices) -> Section:
    places, worst, tails = model.mixture_.most_unusual(rows, _UNUSUAL_ROWS)
    shown, values = sorted(telling[:_UNUSUAL_COLUMNS]), encoder.inverse_transform(worst)
    table = [["row", "group", "chance", *(shortened(encoder.columns_[j], 20) for j in shown)]]
    for n, tail, group, own in zip(places, tails, model.predict(worst), values, strict=True):
        chance = f"1 in {1 / tail:,.0f}" if tail > 1e-6 else "under 1 in a million"
        table.append(
            [
                f"{n + 1:,}",
                str(group),
                chance,
                *("" if np.isnan(own[j]) else f"{own[j]:.7g}" for j in shown),
            ]
        )
    caption = (
        "The chance is that of a row at least this unusual. Rows count from 1, below the header."
    )
    return Section("The most unusual rows", caption, table=table)


def _figure(value: float) -> str:
    figure = to_one_precision([value])[0]
    return figure.rstrip("0").rstrip(".") if "." in figure and "e" not in figure else figure
