"""What the fitting commands share: reading, choosing columns, and delivering the results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.pipeline import Pipeline

from tightbound._cli import options
from tightbound._cli.feeding import connect, feed
from tightbound._cli.results import deliver, inputs_of, results_of
from tightbound._cli.terminal import notice, tell
from tightbound._features.encoder import TableEncoder
from tightbound._io import InputError, Overrules
from tightbound._io.features import Features, Use, check_names, choose_features, read_weights
from tightbound._io.pieces import Input, files_of, open_input
from tightbound._io.reading import STANDARD_STREAM
from tightbound._io.table import Table
from tightbound._io.writing import check_destinations, writing
from tightbound._lazy import lazy
from tightbound._sources import Block, Source
from tightbound._text import listed
from tightbound._typing import Floats

if TYPE_CHECKING:
    from tightbound._report.page import Page


@dataclass(frozen=True)
class Job:
    """Of a large input, `table` and `features` hold a sample, from which the columns are chosen."""

    command: options.Fitting
    input: Input
    features: Features
    logged: list[str]
    client: Any
    closing: ExitStack

    @classmethod
    @contextmanager
    def open(
        cls, command: options.Fitting, use: Use, target: str | None = None, whole: bool = False
    ) -> Iterator["Job"]:
        """A job that needs the `whole` table reads it into memory, whatever its size."""
        outputs = {f"--{name}": getattr(command, name, None) for name in ("out", "model", "report")}
        check_destinations(
            outputs, [*files_of(command.file), getattr(command, "test", None) or command.file]
        )
        check_streams(command)
        if command.normalize_weights and command.weights is None:
            raise InputError("--normalize-weights needs --weights.")
        with ExitStack() as closing:
            client = None if command.scheduler is None else connect(command.scheduler, closing)
            in_pieces = True if client else False if whole else None
            input = read_aloud(command.file, command.rules, command.quiet, in_pieces)
            closing.enter_context(input.placing())
            yield cls(command, input, *_choose(command, input.table, use, target), client, closing)

    @property
    def table(self) -> Table:
        return self.input.table

    @property
    def names(self) -> list[str]:
        return self.features.values.columns

    @lazy
    def weights(self) -> Floats | None:
        """Of the rows of `table`."""
        if self.command.weights is None:
            return None
        weights = read_weights(self.table, self.command.weights)
        normalise = self.command.normalize_weights and weights.any()
        return weights * (np.count_nonzero(weights) / weights.sum()) if normalise else weights

    def encoder(self, **arguments: Any) -> TableEncoder:
        missing = list(self.command.rules.missing) or None
        return TableEncoder(self.names, log=self.logged or None, missing=missing, **arguments)

    def rows(self, encoder: TableEncoder, labels: Callable[[Table], Any] | None = None) -> Source:
        """All rows, as the fitted encoder gives them, with their weights and any labels."""
        command, column = self.command, self.command.weights

        def prepare(table: Table) -> tuple[Any, Any, Any]:
            weights = None if column is None else read_weights(table, column)
            return encoder.transform(inputs_of(encoder, table)), labels and labels(table), weights

        rows = feed(
            self.input, prepare, len(encoder.origins_), self.client, self.closing, command.quiet
        )
        if not command.normalize_weights:
            return rows
        factor = rows.census.n_rows / (rows.census.weight or 1.0)
        return rows.reweighed(lambda block: np.full(len(block.weights), factor))

    def findings(self, rows: Source | None = None, names: Sequence[str] = ()) -> dict[str, Any]:
        """A large input is counted from its `rows`, whose first columns have these names."""
        n_rows, weight = self.table.n_rows, None if self.weights is None else self.weights.sum()
        missing = {column.name: column.null_count() for column in self.features.values}
        if rows is not None and self.input.pieces:
            n_rows, weight, *gaps = rows.reduce(_counts).tolist()
            missing = dict(zip(names, map(int, gaps), strict=False))
        found: dict[str, Any] = {
            "rows": int(n_rows),
            "columns_used": self.names,
            "columns_left_out": self.features.left_out,
            "columns_logged": self.logged,
            "missing": {name: count for name, count in missing.items() if count},
            "notes": self.table.notes,
        }
        return found if self.weights is None else found | {"total_weight": weight}

    def finish(
        self,
        model: Pipeline,
        findings: dict[str, Any],
        lines: Sequence[str],
        page: Callable[[], "Page"] | None = None,
        input: Input | None = None,
        out: Path | None = None,
    ) -> None:
        """Write what was asked for, and tell. Results go beside the job's input, or this one."""
        command, input, out = self.command, input or self.input, out or self.command.out
        if out is not None:
            deliver(out, input.each(partial(results_of, model)), input.table.header, command.quiet)
        if command.model is not None:
            from tightbound._io.models import serialised

            self._write(command.model, serialised(model))
        if page is not None and (report := getattr(command, "report", None)):
            source = [f"{command.file}: {findings['rows']:,} rows.", *self.table.notes]
            html = page().html([*source, *provenance(findings, 200)], options.as_typed(command))
            self._write(report, html.encode(errors="replace"))
        tell(command, findings, [*lines, "", *provenance(findings)], out == STANDARD_STREAM)

    def _write(self, path: Path, contents: bytes) -> None:
        with writing(path) as file:
            file.write(contents)
        notice(f"Wrote {path}.", self.command.quiet)


def read_aloud(path: Path, rules: Overrules, quiet: bool, in_pieces: bool | None = None) -> Input:
    input = open_input(path, rules, in_pieces)
    for note in input.table.notes:
        notice(note, quiet)
    return input


def check_streams(command: options.Writing) -> None:
    if command.json and command.out == STANDARD_STREAM:
        raise InputError("--json and --out - cannot share standard output.")


def split_names(given: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """A name that holds a comma is given in an option of its own."""
    parts = (
        part for text in given or () for part in ([text] if text in known else text.split(","))
    )
    return list(dict.fromkeys(p if p in known else p.strip() for p in parts if p.strip()))


def provenance(findings: dict[str, Any], most: int = 24) -> list[str]:
    """What was used, and what was not. A wider table's columns are all in --json."""
    lines = [f"Columns used: {listed(findings['columns_used'], most)}"]
    if logged := findings["columns_logged"]:
        lines.append(f"As logarithms: {listed(logged, most)}")
    if left_out := findings["columns_left_out"]:
        lines.append(
            f"Left out: {listed([f'{name} ({why})' for name, why in left_out.items()], most)}"
        )
    if missing := findings["missing"]:
        gaps = [f"{count:,} in {name}" for name, count in missing.items()]
        lines.append(f"Gaps (no row was dropped): {listed(gaps, most)}")
    if "total_weight" in findings:
        lines.append(f"Total weight: {findings['total_weight']:,.10g}, taken as that many rows")
    return lines


def _choose(
    command: options.Fitting, table: Table, use: Use, target: str | None
) -> tuple[Features, list[str]]:
    """The features, and those of them to take the logarithm of."""
    named = {
        "--columns": split_names(command.columns, table.names),
        "--ignore": split_names(command.ignore, table.names),
        "--log": split_names(command.log, table.names),
        "--weights": [] if command.weights is None else [command.weights],
        "--target": [] if target is None else [target],
    }
    for option, names in named.items():
        check_names(table.names, option, names)
    roles = {"--ignore": "ignored", "--weights": "the weights", "--target": "the target"}
    aside = {name: role for option, role in roles.items() for name in named[option]}
    features = choose_features(table, use, named["--columns"], aside)
    if unused := [name for name in named["--log"] if name in features.left_out]:
        raise InputError(f"--log names {unused[0]}, which is not one of the columns used.")
    return features, named["--log"]


def _counts(block: Block) -> Floats:
    return np.r_[len(block.weights), block.weights.sum(), np.isnan(block.values).sum(0)]
