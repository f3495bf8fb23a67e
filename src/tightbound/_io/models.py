"""Model files: one safetensors file, with the model's structure as JSON in its metadata."""

import hashlib
import json
import os
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
from sklearn.utils.validation import check_is_fitted

from tightbound._io import InputError, first_line
from tightbound._io.migrations import FORMAT_VERSION, migrated
from tightbound._io.model_parts import put_together, take_apart
from tightbound._io.replacing import replacing
from tightbound._typing import Floats

FORMAT = "tightbound"
# What parts that do not belong together raise, when they are built or used.
MALFORMED = LookupError, TypeError, AttributeError, ArithmeticError, RecursionError


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, or a `Pipeline` of them, whole or not at all."""
    contents = serialised(model)
    with replacing(Path(path)) as file:
        file.write(contents)


def serialised(model: Any) -> bytes:
    check_is_fitted(model)
    arrays: dict[str, Floats] = {}
    metadata = {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "written_by": version("tightbound"),
        "model": json.dumps(take_apart(model, arrays), allow_nan=False, separators=(",", ":")),
    }
    return safetensors.numpy.save(arrays, metadata | {"sha256": digest(metadata, arrays)})


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or `--model` wrote. No code in the file is run."""
    return load_with_metadata(Path(path))[0]


def load_with_metadata(path: Path) -> tuple[Any, dict[str, str]]:
    with path.open("rb") as start:
        is_safetensors = start.read(9)[8:] == b"{"
    foreign = InputError(f"{path} is not a tightbound model file.")
    if not is_safetensors:
        raise foreign
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise foreign
            _check_version(path, metadata)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is cut short or damaged: {first_line(error)}.") from None
    if metadata.pop("sha256", None) != digest(metadata, arrays):
        raise InputError(
            f"{path} was altered or damaged after it was saved: its checksum is wrong."
        )
    try:
        migrate = partial(migrated, version=int(metadata["format_version"]))
        model = put_together(json.loads(metadata["model"], object_hook=migrate), arrays)
        check_is_fitted(model)
    except (*MALFORMED, ValueError) as error:
        raise InputError(f"{path} does not describe a model: {first_line(error)}.") from None
    return model, metadata


def digest(metadata: dict[str, str], arrays: dict[str, Floats]) -> str:
    """Of the other metadata, and of each array's name, type, shape and bytes."""
    hashed = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        hashed.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        hashed.update(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
    return hashed.hexdigest()


def _check_version(path: Path, metadata: dict[str, str]) -> None:
    found = metadata.get("format_version", "")
    if not (found.isascii() and found.isdecimal() and len(found) < 9 and int(found)):
        raise InputError(f"{path} is damaged: it has no format version.")
    if int(found) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {found}, which is newer than this tightbound reads "
            f"({FORMAT_VERSION}). Upgrade tightbound."
        )
