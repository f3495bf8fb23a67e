"""`tightbound apply`."""

from collections import deque
from typing import Any

import polars as pl

from tightbound._cli import options
from tightbound._cli.job import check_streams, read_aloud
from tightbound._cli.results import (
    deliver,
    inputs_of,
    notice_unseen_levels,
    results_of,
    with_codes_of,
)
from tightbound._cli.saved import columns_of, open_model
from tightbound._cli.terminal import tell
from tightbound._io import counted
from tightbound._io.pieces import files_of
from tightbound._io.reading import STANDARD_STREAM
from tightbound._io.table import Table
from tightbound._io.writing import check_destinations
from tightbound._text import listed


def run(command: options.Apply) -> None:
    check_destinations({"--out": command.out}, [*files_of(command.file), command.model])
    check_streams(command)
    with open_model(command.model) as (model, _):
        _apply(model, command)


def _apply(model: Any, command: options.Apply) -> None:
    input = read_aloud(command.file, with_codes_of(model, command.rules), command.quiet)
    table, used, shapes = input.table, columns_of(model), []

    def applied(part: Table) -> pl.DataFrame:
        frame = results_of(model, part, inputs := inputs_of(model, part))
        notice_unseen_levels(model, inputs, command.quiet)
        shapes.append((frame.height, frame.columns))
        return frame

    if out := command.out or (None if command.json else STANDARD_STREAM):
        deliver(out, input.each(applied), table.header, command.quiet)
    else:
        deque(input.each(applied), maxlen=0)
    n_rows = sum(height for height, _ in shapes)
    left_out = {name: "not in the model" for name in table.names if name not in used}
    findings = {
        "rows": n_rows,
        "columns_used": used,
        "columns_left_out": left_out,
        "columns_added": shapes[0][1][len(table.names) :],
    }
    lines = [
        f"Applied the model to {counted(n_rows, 'row')}.",
        f"Columns used: {listed(used)}",
    ]
    lines += [f"Left out, as not in the model: {listed(list(left_out))}"] * bool(left_out)
    tell(command, findings, lines, out == STANDARD_STREAM)
