"""What the fitting commands share: reading, choosing columns, and delivering the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.pipeline import Pipeline

from tightbound._cli import options
from tightbound._cli.results import deliver, results_of
from tightbound._cli.terminal import notice, tell
from tightbound._features.encoder import TableEncoder
from tightbound._io import InputError, Overrules
from tightbound._io.features import Features, Use, check_names, choose_features, read_weights
from tightbound._io.reading import STANDARD_STREAM, read_table
from tightbound._io.table import Table
from tightbound._io.writing import check_destinations, writing
from tightbound._text import listed
from tightbound._typing import Floats

if TYPE_CHECKING:
    from tightbound._report.page import Page


@dataclass(frozen=True)
class Job:
    command: options.Fitting
    table: Table
    features: Features
    logged: list[str]
    weights: Floats | None

    @classmethod
    def open(cls, command: options.Fitting, use: Use, target: str | None = None) -> "Job":
        outputs = {f"--{name}": getattr(command, name, None) for name in ("out", "model", "report")}
        check_destinations(outputs, [command.file, getattr(command, "test", None) or command.file])
        check_streams(command)
        table = read_aloud(command.file, command.rules, command.quiet)
        named = {
            "--columns": split_names(command.columns, table.names),
            "--ignore": split_names(command.ignore, table.names),
            "--log": split_names(command.log, table.names),
            "--weights": [command.weights] * (command.weights is not None),
            "--target": [target] * (target is not None),
        }
        for option, names in named.items():
            check_names(table.names, option, names)  # type: ignore[arg-type]
        roles = {"--ignore": "ignored", "--weights": "the weights", "--target": "the target"}
        aside = {str(name): role for option, role in roles.items() for name in named[option]}
        logged = split_names(command.log, table.names)
        features = choose_features(table, use, split_names(command.columns, table.names), aside)
        if unused := [name for name in logged if name in features.left_out]:
            raise InputError(f"--log names {unused[0]}, which is not one of the columns used.")
        return cls(command, table, features, logged, _weights(command, table))

    @property
    def names(self) -> list[str]:
        return self.features.values.columns

    def encoder(self, **arguments: Any) -> TableEncoder:
        missing = list(self.command.rules.missing) or None
        return TableEncoder(self.names, log=self.logged or None, missing=missing, **arguments)

    def findings(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            "rows": self.table.n_rows,
            "columns_used": self.names,
            "columns_left_out": self.features.left_out,
            "columns_logged": self.logged,
            "missing": {c.name: c.null_count() for c in self.features.values if c.has_nulls()},
            "notes": self.table.notes,
        }
        return (
            found if self.weights is None else found | {"total_weight": float(self.weights.sum())}
        )

    def finish(
        self,
        model: Pipeline,
        findings: dict[str, Any],
        lines: Sequence[str],
        page: Callable[[], "Page"] | None = None,
        table: Table | None = None,
        out: Path | None = None,
    ) -> None:
        """Write what was asked for, and tell. Results go beside the job's own table, or this one."""
        command, table, out = self.command, table or self.table, out or self.command.out
        if out is not None:
            deliver(out, table, results_of(model, table), command.quiet)
        if command.model is not None:
            from tightbound._io.models import serialised

            self._write(command.model, serialised(model))
        if page is not None and (report := getattr(command, "report", None)):
            source = [f"{command.file}: {findings['rows']:,} rows.", *self.table.notes]
            html = page().html(
                [*source, *provenance(findings, most=200)], options.as_typed(command)
            )
            self._write(report, html.encode(errors="replace"))
        tell(command, findings, [*lines, "", *provenance(findings)], out == STANDARD_STREAM)

    def _write(self, path: Path, contents: bytes) -> None:
        with writing(path) as file:
            file.write(contents)
        notice(f"Wrote {path}.", self.command.quiet)


def read_aloud(path: Path, rules: Overrules, quiet: bool) -> Table:
    table = read_table(path, rules)
    for note in table.notes:
        notice(note, quiet)
    return table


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


def _weights(command: options.Fitting, table: Table) -> Floats | None:
    if command.weights is None:
        if command.normalize_weights:
            raise InputError("--normalize-weights needs --weights.")
        return None
    weights = read_weights(table, command.weights)
    if command.normalize_weights and weights.any():
        return weights * (np.count_nonzero(weights) / weights.sum())
    return weights
