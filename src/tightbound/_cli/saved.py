"""Opening a model file from the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from polars.exceptions import PolarsError

from tightbound._cli.results import encoder_of, steps_of
from tightbound._cli.terminal import refusing
from tightbound._io import InputError, first_line
from tightbound._io.models import MALFORMED, load_with_metadata
from tightbound._text import listed


@contextmanager
def open_model(path: Path) -> Iterator[tuple[Any, dict[str, str]]]:
    """The model and its metadata. A checksum cannot vouch that its parts belong together."""
    try:
        opened = load_with_metadata(path)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {first_line(error)}.") from None
    try:
        with refusing():
            yield opened
    except (*MALFORMED, PolarsError) as error:
        raise InputError(f"Cannot use the model in {path}: {first_line(error)}.") from None


def columns_of(model: Any) -> list[str]:
    first, encoder = steps_of(model)[0], encoder_of(model)
    unnamed = [f"column_{n + 1}" for n in range(first.n_features_in_)]
    if not hasattr(first, "feature_names_in_"):
        return unnamed
    return list(encoder.columns_ if encoder else first.feature_names_in_)


def described(model: Any, metadata: dict[str, str]) -> tuple[dict[str, Any], list[str]]:
    """What `inspect` says of it."""
    steps, names = steps_of(model), columns_of(model)
    findings: dict[str, Any] = {
        "format": "model",
        "format_version": int(metadata["format_version"]),
        "written_by": metadata.get("written_by"),
        "steps": [type(step).__name__ for step in steps],
        "rows": None,
        "columns_used": names,
    }
    lines = [
        f"A model of format version {findings['format_version']}, "
        f"saved by tightbound {findings['written_by']}.",
        f"Steps: {', then '.join(findings['steps'])}",
        f"Columns used: {listed(names)}",
    ]
    for key in ("n_clusters", "n_components", "n_features", "covariance_type", "classes"):
        if (value := getattr(steps[-1], f"{key}_", None)) is not None:
            findings[key] = value = value.tolist() if hasattr(value, "tolist") else value
            shown = listed(list(map(str, value))) if isinstance(value, list) else value
            lines.append(f"{key.removeprefix('n_').replace('_', ' ').capitalize()}: {shown}")
    return findings, lines
