"""What a fitted model says of a table's rows. The same serves a fit's --out and `apply`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from tightbound._cli.terminal import notice, refusing
from tightbound._features.encoder import TableEncoder
from tightbound._io import InputError
from tightbound._io.columns import as_text
from tightbound._io.features import CLUSTER_RESULTS, required
from tightbound._io.reading import STANDARD_STREAM
from tightbound._io.table import Table, distinct_names
from tightbound._io.writing import has_formulas, write_table
from tightbound._text import listed, suggestion
from tightbound._typing import Floats

_ENOUGH_TO_TELL_THE_SIGN = 20
IMPUTER = "impute"  # the name of a pipeline's last step, where its job is to fill gaps


def steps_of(model: Any) -> list[Any]:
    if not isinstance(model, Pipeline):
        return [model]
    return [
        inner
        for _, step in model.steps
        if step not in (None, "passthrough")
        for inner in steps_of(step)
    ]


def encoder_of(model: Any) -> TableEncoder | None:
    first = steps_of(model)[0]
    return first if isinstance(first, TableEncoder) else getattr(first, "encoder_", None)


def inputs_of(model: Any, table: Table) -> Any:
    """The table's columns that the model was fitted to, each read as it was then."""
    first, encoder = steps_of(model)[0], encoder_of(model)
    if not hasattr(first, "feature_names_in_"):
        if len(table.names) != first.n_features_in_:
            raise InputError(
                f"The model was fitted to {first.n_features_in_} columns with no names, so the "
                f"table must have just those; it has {len(table.names)}."
            )
        each = (required(table, name, "The model", encoder is None, True) for name in table.names)
        return pl.DataFrame(each).to_numpy()
    columns = []
    for name in encoder.columns_ if encoder else first.feature_names_in_:
        if name not in table.columns:
            raise InputError(f"The model needs a column {name}. {suggestion(name, table.names)}")
        if encoder and name in encoder.references_:
            # Asking for `cells` may read the file again, which text that is at hand does not need.
            typed = table.parsed if table.parsed[name].dtype == pl.String else table.cells
            columns.append(as_text(typed[name], table.rules))
        else:
            columns.append(required(table, name, "The model", encoder is None, may_be_empty=True))
    return pl.DataFrame(columns)


def results_of(model: Any, table: Table, inputs: Any = None) -> pl.DataFrame:
    """The table as it was typed, with the model's results."""
    *before, last = steps_of(model)
    with refusing():
        rows = inputs_of(model, table) if inputs is None else inputs
        for step in before:
            rows = step.transform(rows)
        if isinstance(model, Pipeline) and model.steps[-1][0] == IMPUTER:
            return _filled(table, before[0], np.asarray(last.impute(rows)))
        results = _results(last, rows)
    names = distinct_names(results, taken=table.names)
    return table.cells.hstack(
        [pl.Series(name, values) for name, values in zip(names, results.values(), strict=True)]
    )


def deliver(
    path: Path, parts: Iterator[pl.DataFrame], header: list[str] | None, quiet: bool
) -> None:
    formulas = []

    def watched() -> Iterator[pl.DataFrame]:
        for part in parts:
            formulas.append(path.suffix.lower() in (".csv", ".tsv") and has_formulas(part))
            yield part

    write_table(path, watched(), header)
    if any(formulas):
        notice(
            "Some cells look like formulas. For a spreadsheet, write .xlsx: it keeps them text.",
            quiet,
        )
    if path != STANDARD_STREAM:
        notice(f"Wrote {path}.", quiet)


def _results(estimator: Any, rows: Any) -> dict[str, Any]:
    if hasattr(estimator, "classes_"):
        shares, classes = estimator.predict_proba(rows), estimator.classes_.tolist()
        each = {f"probability_{label}": own for label, own in zip(classes, shares.T, strict=True)}
        return {"prediction": pl.Series(classes).gather(shares.argmax(1))} | each
    if hasattr(estimator, "tail_probability"):
        certainty, heights = estimator.certainty(rows), estimator.score_samples(rows)
        values = estimator.predict(rows), certainty, heights, estimator.tail_probability(rows)
        return dict(zip(CLUSTER_RESULTS, values, strict=True))
    moved = np.asarray(estimator.transform(rows))
    if hasattr(estimator, "components_"):
        return {f"pc{n}": scores for n, scores in enumerate(moved.T, 1)}
    return dict(zip(estimator.get_feature_names_out(), moved.T, strict=True))


def _filled(table: Table, encoder: TableEncoder, complete: Floats) -> pl.DataFrame:
    """Cells that had a value keep their spelling, and new ones follow their column's.

    In a column with no negative value, a negative mean gives way to the column's least value.
    """
    columns = []
    for name, values in zip(encoder.columns_, encoder.inverse_transform(complete).T, strict=True):
        column, cells, filled = table.columns[name], table.cells[name], pl.Series(name, values)
        if not (gaps := column.values.is_null()).any():
            continue
        if column.values.count() >= _ENOUGH_TO_TELL_THE_SIGN and not (column.values < 0).any():
            filled = filled.set(filled < 0, column.values.min())
        if cells.dtype == pl.String:
            # Four decimals or more can never pass for a thousands mark.
            sds = np.std(values) or np.abs(values).max() or 1.0
            digits = max(4, 3 - int(np.floor(np.log10(sds))))
            mark = (
                table.rules.decimal
                or column.decimal
                or ("," if table.facts.get("delimiter") == ";" else ".")
            )
            spelled = [f"{value:.{digits}f}".replace(".", mark) for value in filled.filter(gaps)]
            columns.append(cells.clone().scatter(gaps.arg_true(), spelled))
        else:
            columns.append(filled)
    return table.cells.with_columns(columns)


def with_codes_of(model: Any, rules: Any) -> Any:
    """The reader's rules, with the codes for a missing value that the model was fitted under."""
    encoder = encoder_of(model)
    return replace(rules, missing=(*rules.missing, *map(str, (encoder and encoder.missing) or ())))


def notice_unseen_levels(model: Any, inputs: Any, quiet: bool) -> None:
    encoder = encoder_of(model)
    for name, levels in (encoder.unseen_levels(inputs) if encoder else {}).items():
        notice(
            f"Column {name} has levels that are new, and count as average: {listed(levels, 5)}.",
            quiet,
        )
