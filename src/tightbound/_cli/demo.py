"""`tightbound demo`."""

from itertools import count
from pathlib import Path

import polars as pl
from sklearn.datasets import load_iris

from tightbound._cli import cluster, options
from tightbound._cli.terminal import notice
from tightbound._io import InputError
from tightbound._io.replacing import replacing


def run(command: options.Demo) -> None:
    iris, quiet = load_iris(), command.quiet
    names = [name.removesuffix(" (cm)").replace(" ", "_") for name in iris.feature_names]
    frame = pl.DataFrame(iris.data, names).with_columns(species=iris.target_names[iris.target])
    try:
        path = _keep(frame.write_csv().encode())
    except OSError as error:
        raise InputError(
            f"Cannot write the demo's table in this folder: {error.strerror}."
        ) from None
    notice(f"{path} holds Edgar Anderson's measurements of 150 iris flowers, in cm.", quiet)
    notice(f"Running: tightbound cluster {path}", quiet)
    cluster.run(options.Cluster(file=path, json=command.json, quiet=quiet))


def _keep(contents: bytes) -> Path:
    """The first of iris.csv, iris-2.csv, … that holds these contents, or is free for them."""
    paths = (Path("iris.csv" if number == 1 else f"iris-{number}.csv") for number in count(1))
    path = next(p for p in paths if not p.exists() or (p.is_file() and p.read_bytes() == contents))
    if not path.exists():
        with replacing(path) as file:
            file.write(contents)
    return path
