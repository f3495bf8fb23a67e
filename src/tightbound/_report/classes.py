"""The page of `classify`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tightbound import plot
from tightbound._logistic.terms import surest
from tightbound._report.page import Page, Section, drawn
from tightbound._text import listed, shortened

_MOST_TERMS = 60


def classes_page(
    summary: Sequence[str], findings: dict[str, Any], verdict: Any, positive: Any
) -> Page:
    names = np.array([str(label) for label in verdict.classes], dtype=object)
    held_out, weights = (names[verdict.truth], verdict.shares, list(names)), verdict.weights
    options = {"sample_weight": weights, "positive": None if positive is None else str(positive)}
    sections = [
        drawn(
            "What was mistaken for what",
            "The diagonal holds the rows that were predicted rightly.",
            lambda ax: plot.confusion(*held_out, ax, sample_weight=weights),
        ),
        drawn(
            "The ROC curve",
            "How many of a class are found, for each rate of false alarms. "
            "An area of 0.5 is chance, and 1 is perfect.",
            lambda ax: plot.roc(*held_out, ax, **options),
        ),
        drawn(
            "Calibration",
            "The probabilities can be taken at their word "
            "where the dots lie within their bars of the diagonal.",
            lambda ax: plot.calibration(*held_out, ax, **options),
        ),
    ]
    if errors := findings.get("errors"):
        caption = "With few rows, more features first help and then harm. The large dot was chosen."
        sections.append(
            drawn(
                "The error against the dimension",
                caption,
                lambda ax: plot.error_by_dimension(errors, ax),
            )
        )
    if terms := findings["coefficients"]:
        caption = "The surest ones, with 95% intervals. A grey one may be 0."
        height = 1.0 + 0.19 * min(max(len(terms), 8), 20)
        sections.append(
            drawn("The coefficients", caption, lambda ax: plot.coefficients(terms, ax), height)
        )
        sections.append(_table(terms, findings["references"]))
    hint = ["Add --select auto or --reduce auto to see the error against the dimension."] * (
        not errors
    )
    return Page(summary[0], [*summary[1:], *hint], sections)


def _table(terms: Any, references: dict[str, str]) -> Section:
    labels, shown = (
        [key for key in ("class", "term") if key in terms[0]],
        surest(terms, _MOST_TERMS),
    )
    table = [[*labels, "mean", "lower", "upper", "odds ratio"]]
    for row in shown:
        figures = (f"{row[key]:.3g}" for key in ("mean", "lower", "upper", "odds_ratio"))
        table.append([*(shortened(row[key], 50) for key in labels), *figures])
    caption = terms.note + f" These are the surest {len(shown)} of {len(terms):,}." * (
        len(shown) < len(terms)
    )
    if references:
        caption += (
            f" Levels are compared with {listed([f'{k}={v}' for k, v in references.items()])}."
        )
    return Section("The coefficients in figures", caption, table=table, words=range(len(labels)))
