"""Rewriting the JSON of an older model file as that of the present format."""

from collections.abc import Callable
from typing import Any


def _to_version_2(tag: str, fields: dict[str, Any]) -> None:
    if tag == "MixtureClassifier" and "classes_" in fields:
        fields["trust_"] = {"float": "inf"}


_STEPS: list[Callable[[str, dict[str, Any]], None]] = [_to_version_2]
FORMAT_VERSION = 1 + len(_STEPS)


def migrated(node: dict[str, Any], version: int) -> dict[str, Any]:
    """One JSON object of a file of this version."""
    if node.keys() == {"object", "fields"}:
        for step in _STEPS[version - 1 :]:
            step(node["object"], node["fields"])
    return node
