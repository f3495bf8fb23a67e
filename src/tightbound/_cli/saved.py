"""Opening a model file from the command line."""

from pathlib import Path
from typing import Any

from tightbound._cli.results import encoder_of, steps_of
from tightbound._io import InputError, first_line
from tightbound._io.models import load_with_metadata


def open_model(path: Path) -> tuple[Any, dict[str, str]]:
    try:
        return load_with_metadata(path)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {first_line(error)}.") from None


def columns_of(model: Any) -> list[str]:
    first, encoder = steps_of(model)[0], encoder_of(model)
    unnamed = [f"column_{n + 1}" for n in range(first.n_features_in_)]
    if not hasattr(first, "feature_names_in_"):
        return unnamed
    return list(encoder.columns_ if encoder else first.feature_names_in_)
