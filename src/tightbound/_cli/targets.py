"""The column that `classify` predicts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tightbound._io import InputError
from tightbound._io.columns import as_text
from tightbound._io.table import Table
from tightbound._text import suggestion
from tightbound._typing import Indices


@dataclass(frozen=True)
class Target:
    name: str
    classes: list[Any]
    """Whole numbers if all labels are such, and otherwise text."""
    positive: Any = None
    rest: str | None = None
    """The name of all other classes together, where several are set against the positive."""

    @classmethod
    def of(cls, table: Table, name: str, positive: str | None) -> "Target":
        labels = _labels(table, name).drop_nulls()
        classes = labels.unique().sort().to_list()
        if len(classes) < 2:
            found = f"only one class ({classes[0]})" if classes else "no labels"
            raise InputError(f"The target {name} has {found}; at least two classes are needed.")
        if len(classes) == len(labels) or len(classes) > max(20, len(labels) / 4):
            raise InputError(
                f"The target {name} has {len(classes):,} different values in {len(labels):,} rows, "
                "so it is a measurement or an identifier. Name a column of classes."
            )
        if positive is None:
            return cls(name, classes, classes[1] if len(classes) == 2 else None)
        positive = positive.lower() if table.columns[name].boolean else positive
        if positive not in (spelled := [str(label) for label in classes]):
            raise InputError(
                f"--positive {positive} is not a class of {name}. {suggestion(positive, spelled)}"
            )
        if len(classes) == 2:
            return cls(name, classes, classes[spelled.index(positive)])
        return cls(name, sorted([positive, rest := f"not {positive}"]), positive, rest)

    def knowing(self, labels: Iterable[str], alike: bool = False) -> "Target":
        """With any of these classes that are new, after the others. They can be typed `alike`."""
        new: list[Any] = sorted(set(labels) - set(map(str, self.classes)))
        if alike and isinstance(self.classes[0], int):
            new = [int(label) for label in new]
        positive = None if alike and new else self.positive
        return replace(self, classes=[*self.classes, *new], positive=positive)

    def codes(self, table: Table) -> Indices:
        """Each row's index among the classes, or −1 if it has no label."""
        indices = {str(label): n for n, label in enumerate(self.classes)}
        return (
            self.spelled(table)
            .replace_strict(indices, default=-1, return_dtype=pl.Int64)
            .to_numpy()
        )

    def labels(self, codes: Indices) -> Any:
        if isinstance(self.classes[0], int) and codes.min() >= 0:
            return np.array(self.classes)[codes]
        return np.array([*self.classes, None], dtype=object)[codes]

    def spelled(self, table: Table) -> pl.Series:
        labels = _labels(table, self.name).cast(pl.String)
        if self.rest is None:
            return labels
        is_positive: pl.Series = labels == self.positive
        return is_positive.replace_strict(
            {True: self.positive, False: self.rest}, return_dtype=pl.String
        )


def _labels(table: Table, name: str) -> pl.Series:
    column, cells = table.columns[name], table.parsed[name]
    if column.boolean:
        return column.values.cast(pl.Boolean).cast(pl.String)
    if column.kind == "number" and not column.fault:
        values = column.values
        padded = cells.dtype == pl.String and cells.str.contains(r"^0\d").any()
        if not padded and (values == values.round()).all() and (values.abs() < 2**53).all():
            return values.cast(pl.Int64)
    if cells.dtype.is_nested():
        raise InputError(f"The target {name} holds lists or records, not classes.")
    return as_text(cells, table.rules)
