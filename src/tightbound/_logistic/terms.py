"""Choosing among the rows of a `summary()`."""

from collections.abc import Mapping, Sequence
from typing import Any


def surest(terms: Sequence[Mapping[str, Any]], most: int) -> list[Mapping[str, Any]]:
    """The coefficients that lie the most sds from 0, in their own order."""
    ranked = sorted(range(len(terms)), key=lambda n: -abs(terms[n]["mean"]) / (terms[n]["sd"] or 1))
    return [terms[n] for n in sorted(ranked[:most])]
