"""`tightbound apply`."""

from tightbound._cli import options
from tightbound._cli.job import check_streams, read_aloud
from tightbound._cli.results import deliver, notice_unseen_levels, results_of, with_codes_of
from tightbound._cli.saved import columns_of, open_model
from tightbound._cli.terminal import tell, working
from tightbound._io import counted
from tightbound._io.reading import STANDARD_STREAM
from tightbound._io.writing import check_destinations
from tightbound._text import listed


def run(command: options.Apply) -> None:
    check_destinations({"--out": command.out}, [command.file, command.model])
    check_streams(command)
    model = open_model(command.model)[0]
    table = read_aloud(command.file, with_codes_of(model, command.rules), command.quiet)
    frame, used = results_of(model, table), columns_of(model)
    with working(command.quiet):
        notice_unseen_levels(model, table, command.quiet)
    if out := command.out or (None if command.json else STANDARD_STREAM):
        deliver(out, table, frame, command.quiet)
    left_out = {name: "not in the model" for name in table.names if name not in used}
    findings = {
        "rows": table.n_rows,
        "columns_used": used,
        "columns_left_out": left_out,
        "columns_added": frame.columns[len(table.names) :],
    }
    lines = [
        f"Applied the model to {counted(table.n_rows, 'row')}.",
        f"Columns used: {listed(used)}",
    ]
    lines += [f"Left out, as not in the model: {listed(list(left_out))}"] * bool(left_out)
    tell(command, findings, lines, out == STANDARD_STREAM)
