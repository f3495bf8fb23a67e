"""`tightbound sample`."""

from typing import Any

import numpy as np
import polars as pl

from tightbound._cli import options
from tightbound._cli.job import check_streams
from tightbound._cli.results import deliver, steps_of
from tightbound._cli.saved import columns_of, open_model
from tightbound._cli.terminal import tell, working
from tightbound._io import InputError, counted
from tightbound._io.reading import STANDARD_STREAM
from tightbound._io.writing import check_destinations

_MOST_CELLS = 1 << 28


def run(command: options.Sample) -> None:
    check_destinations({"--out": command.out}, [command.model])
    check_streams(command)
    with open_model(command.model) as (model, _):
        _sample(model, command)


def _sample(model: Any, command: options.Sample) -> None:
    (*before, last), names = steps_of(model), columns_of(model)
    mixture = getattr(last, "mixture_", last)
    if not hasattr(mixture, "sample"):
        raise InputError(
            f"{command.model} holds a {type(last).__name__}, which cannot draw rows. "
            "Save a model with cluster or impute."
        )
    if command.n * len(names) > _MOST_CELLS:
        raise InputError(f"-n can be at most {_MOST_CELLS // len(names):,} for this many columns.")
    with working(command.quiet):
        rows = mixture.sample(command.n, random_state=command.seed)[0]
        for step in reversed(before):
            rows = step.inverse_transform(rows)
    if out := command.out or (None if command.json else STANDARD_STREAM):
        deliver(
            out, iter([pl.DataFrame(np.asarray(rows), names, orient="row")]), None, command.quiet
        )
    findings = {"rows": command.n, "columns_used": names}
    tell(command, findings, [f"Drew {counted(command.n, 'row')}."], out == STANDARD_STREAM)
