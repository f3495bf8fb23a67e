"""`tightbound cluster`: read, fit, write and tell."""

import json
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tightbound._cli.findings import describe
from tightbound._cli.terminal import notice, progress
from tightbound._io import InputError
from tightbound._io.features import RESULT_COLUMNS, check_names, choose_features, read_weights
from tightbound._io.reading import read_table
from tightbound._io.writing import STANDARD_OUTPUT, check_destination, write_table
from tightbound._mixture.clustering import MixtureClustering
from tightbound._typing import Floats, Mask


@dataclass(frozen=True)
class Request:
    file: Path
    k: str = "auto"
    covariance: str = "auto"
    criterion: str = "groups"
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    log: Sequence[str] = ()
    weights: str | None = None
    out: Path | None = None
    json: bool = False
    seed: int = 0
    quiet: bool = False


def run(request: Request) -> None:
    n_clusters = _parse_k(request.k)
    if request.out is not None:
        check_destination(request.out, request.file)
    if request.json and request.out == STANDARD_OUTPUT:
        raise InputError("--json and --out - cannot share standard output.")
    table = read_table(request.file)
    wanted, ignored, logged = (
        _split_names(option, table.cells.columns)
        for option in (request.columns, request.ignore, request.log)
    )
    check_names(table.cells.columns, "--log", logged)
    features = choose_features(table, wanted, ignored, request.weights)
    names = features.numbers.columns
    complete = _complete_rows(features.numbers, request.quiet)
    rows = _with_logs(features.numbers, logged).to_numpy()
    rows = rows if complete.all() else rows[complete]
    weights = None if request.weights is None else read_weights(table, request.weights)[complete]

    model = _fit(request, n_clusters, rows, weights)
    labels, certainty = model.labels_, model.certainty(rows)
    if request.out is not None:
        values = labels, certainty, model.score_samples(rows), model.tail_probability(rows)
        results = {n: _spread(v, complete) for n, v in zip(RESULT_COLUMNS, values, strict=True)}
        write_table(request.out, table, results)

    sizes = np.bincount(labels, minlength=model.n_clusters_)
    centres = model.cluster_centers_.copy()
    for name in logged:
        centres[:, names.index(name)] = np.exp(centres[:, names.index(name)])
    findings: dict[str, Any] = {
        "rows": len(complete),
        "rows_used": len(rows),
        "columns_used": names,
        "columns_left_out": features.left_out,
        "columns_logged": logged,
        "n_clusters": model.n_clusters_,
        "sizes": sizes.tolist(),
        "centres": [dict(zip(names, centre, strict=True)) for centre in centres.tolist()],
        "certainty": (np.bincount(labels, certainty, len(sizes)) / np.maximum(sizes, 1)).tolist(),
        "covariance": model.mixture_.covariance_type_,
        "criterion": request.criterion,
        "selection": model.selection_,
    }
    if weights is not None:
        findings["total_weight"] = float(weights.sum())
        findings["weighted_sizes"] = np.bincount(labels, weights, len(sizes)).tolist()
    if request.json:
        print(json.dumps(findings))
    elif request.out != STANDARD_OUTPUT or not request.quiet:
        stream = sys.stderr if request.out == STANDARD_OUTPUT else sys.stdout
        print(describe(findings, n_clusters), file=stream)
    if request.out not in (None, STANDARD_OUTPUT):
        notice(f"Wrote {request.out}.", request.quiet)


def _parse_k(text: str) -> str | int | range:
    if text == "auto":
        return text
    match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text.strip())
    if match is None or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise InputError(
            f"-k must be a number from 1 up, a range such as 3-8, or auto; got {text}."
        )
    return range(int(match[1]), int(match[2]) + 1) if match[2] else int(match[1])


def _split_names(options: Sequence[str], known: Sequence[str]) -> list[str]:
    """A name that holds a comma is given in an option of its own."""
    parts = (part for text in options for part in ([text] if text in known else text.split(",")))
    return list(dict.fromkeys(p if p in known else p.strip() for p in parts if p.strip()))


def _complete_rows(numbers: pl.DataFrame, quiet: bool) -> Mask:
    complete = numbers.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    gaps = sorted(((c.null_count(), c.name) for c in numbers if c.has_nulls()), reverse=True)
    where = ", ".join(f"{count:,} in {name}" for count, name in gaps[:5])
    if not complete.any():
        raise InputError(f"Every row has a gap ({where}). Leave such columns out with --ignore.")
    if gaps:
        n_rows = int((~complete).sum())
        subject = "1 row has a gap and is" if n_rows == 1 else f"{n_rows:,} rows have gaps and are"
        notice(f"{subject} left unlabelled ({where}).", quiet)
    return complete


def _with_logs(numbers: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    for name in names:
        if name not in numbers.columns:
            raise InputError(f"--log names {name}, which is not one of the columns used.")
        if len(rows := (numbers[name] <= 0).arg_true()):
            raise InputError(
                f"--log needs positive numbers, but column {name} has "
                f"{numbers[name][rows[0]]:g} in row {rows[0] + 1}."
            )
    return numbers.with_columns(numbers[name].log() for name in names)


def _fit(
    request: Request, n_clusters: str | int | range, rows: Floats, weights: Floats | None
) -> MixtureClustering:
    with progress(request.quiet) as report, warnings.catch_warnings(record=True) as caught:
        model = MixtureClustering(
            n_clusters,
            covariance_type=request.covariance,
            criterion=request.criterion,
            random_state=request.seed,
            verbose=report,
        )
        try:
            model.fit(rows, sample_weight=weights)
        except ValueError as error:
            raise InputError(str(error)) from None
    for warning in caught:
        notice(str(warning.message), request.quiet)
    return model


def _spread(values: Floats, complete: Mask) -> pl.Series:
    """With a null for each row that was not used."""
    positions = pl.Series(complete.cumsum() - 1).scatter(np.flatnonzero(~complete), None)
    return pl.Series(values).gather(positions)
