"""The rows of a `summary()`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from tightbound._typing import Floats


def terms(names: Sequence[str], mean: Floats, sd: Floats, level: float) -> list[dict[str, Any]]:
    reach = ndtri(0.5 + level / 2)
    figures = {
        "mean": mean,
        "sd": sd,
        "lower": mean - reach * sd,
        "upper": mean + reach * sd,
        "odds_ratio": np.exp(mean.clip(-700, 700)),
        "prob_positive": ndtr(mean / (sd + 1e-300)),
    }
    return [
        {"term": name} | {key: float(values[j]) for key, values in figures.items()}
        for j, name in enumerate(names)
    ]


def surest(terms: Sequence[Mapping[str, Any]], most: int) -> list[Mapping[str, Any]]:
    """The coefficients that lie the most sds from 0, in their own order."""
    ranked = sorted(range(len(terms)), key=lambda n: -abs(terms[n]["mean"]) / (terms[n]["sd"] or 1))
    return [terms[n] for n in sorted(ranked[:most])]
