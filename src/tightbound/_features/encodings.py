"""How one column of a table becomes numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tightbound._text import suggestion
from tightbound._typing import Floats

MISSING, OTHER = "(missing)", "(other)"
_FEW_LEVELS, _MOST_LEVELS, _FEWEST_ROWS = 20, 100, 5
_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class Number:
    """A number, its logarithm, or a date as days since 1970. A gap is NaN."""

    name: str
    logged: bool = False
    dated: bool = False

    @property
    def names(self) -> list[str]:
        return [f"log({self.name})" if self.logged else self.name]

    def encode(self, column: pl.Series) -> Floats:
        is_plain = column.dtype.is_numeric() and not self.dated
        values = (column.cast(pl.Float64) if is_plain else self._parsed(column)).to_numpy()
        if len(bad := np.flatnonzero(np.isinf(values) | (self.logged & (values <= 0)))):
            need = (
                "a logarithm needs a positive number" if self.logged else "infinity cannot be used"
            )
            raise ValueError(
                f"Column {self.name} has {values[bad[0]]:g} in row {bad[0] + 1}, but {need}."
            )
        return (np.log(values) if self.logged else values)[:, None]

    def _parsed(self, column: pl.Series) -> pl.Series:
        numbers = self._converted(column)
        if len(rows := (numbers.is_null() & column.is_not_null()).arg_true()):
            raise ValueError(
                f"Column {self.name} must hold {'dates' if self.dated else 'numbers'}, but has "
                f"{str(column[rows[0]])[:40]!r} in row {rows[0] + 1}."
            )
        return numbers

    def _converted(self, column: pl.Series) -> pl.Series:
        if self.dated and column.dtype == pl.String:
            try:
                column = column.str.to_datetime(strict=False)
            except pl.exceptions.ComputeError:
                column = column.clear(len(column))
        if column.dtype.is_temporal() != self.dated:
            return column.clear(len(column)).cast(pl.Float64)
        if not self.dated:
            return column.cast(pl.Float64, strict=False)
        if column.dtype in (pl.Duration, pl.Time):
            return column.cast(pl.Duration("us")).to_physical() / _MICROSECONDS_A_DAY
        return column.dt.epoch("us") / _MICROSECONDS_A_DAY


@dataclass(frozen=True)
class Levels:
    """A 0/1 column for each level but the first, which is the reference.

    A level that was never seen is no particular level, so it gets the levels' `shares`.
    """

    name: str
    levels: list[str]
    shares: Floats
    rare: list[str]
    """The levels that are pooled as one."""

    @classmethod
    def of(cls, column: pl.Series, weights: Floats, reference: str | None) -> "Levels":
        counted = pl.DataFrame({"level": _spelled(column), "weight": weights}).filter(weights > 0)
        counted = counted.group_by("level").sum().sort("weight", "level", descending=[True, False])
        totals = dict(counted.iter_rows())
        if reference is not None and reference not in totals:
            hint = suggestion(reference, list(totals))
            raise ValueError(f"Column {column.name} has no level {reference}. {hint}")
        reference = next(iter(totals)) if reference is None else reference
        common = [level for level, total in totals.items() if total >= _FEWEST_ROWS][:_MOST_LEVELS]
        levels = [
            reference,
            *sorted(set(totals if len(totals) <= _FEW_LEVELS else common) - {reference}),
        ]
        rare, sizes = sorted(totals.keys() - levels), [totals[level] for level in levels]
        if rare:
            levels, sizes = [*levels, OTHER], [*sizes, sum(totals[level] for level in rare)]
        return cls(column.name, levels, np.array(sizes) / sum(sizes), rare)

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[1:]]

    def encode(self, column: pl.Series) -> Floats:
        size = len(self.levels)
        return np.vstack([np.eye(size), self.shares]).T[1:].take(self._codes(column), axis=1).T

    def unseen(self, column: pl.Series) -> pl.Series:
        return _spelled(column).filter(self._codes(column) == len(self.levels))

    def _codes(self, column: pl.Series) -> Floats:
        size = len(self.levels)
        codes = dict.fromkeys(self.rare, size - 1) | {
            level: n for n, level in enumerate(self.levels)
        }
        if column.dtype == pl.Boolean:  # as a reader makes of TRUE and False
            codes = {level.lower(): n for level, n in codes.items()}
        return (
            _spelled(column).replace_strict(codes, default=size, return_dtype=pl.Int32).to_numpy()
        )


def _spelled(column: pl.Series) -> pl.Series:
    text = (
        column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if column.dtype.is_float()
        else column.cast(pl.String)
    )
    return text.str.strip_chars().fill_null(MISSING)


Encoding = Number | Levels
