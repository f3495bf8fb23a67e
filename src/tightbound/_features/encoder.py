"""The estimator that turns a table's text, dates and gaps into numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator import arguments
from tightbound._estimator.base import Transformer
from tightbound._estimator.rows import set_columns
from tightbound._estimator.values import Check
from tightbound._features import gaussian
from tightbound._features.encodings import MISSING, Encoding, Levels, Number
from tightbound._features.tables import as_table, without_codes
from tightbound._sources import Source, in_memory
from tightbound._sources.batches import names_of
from tightbound._text import suggestion
from tightbound._typing import Floats, Rows
from tightbound.variational import ColumnsPass, Moments, MomentsPass

_FEWEST_GAPS = 5  # for their presence to be a feature


class TableEncoder(Transformer):
    """Turns a table of numbers, text, dates and gaps into numbers.

    Text gets a 0/1 column for each level but a reference. A gap in text is a level. Among many
    levels the rare are pooled, and one that was never seen gets the average of the others. A date
    becomes days since 1970. An empty column gives nothing.

    A later table's columns are matched by name, and any others are ignored.

    Parameters
    ----------
    columns : list of str, default=None
        The columns to use. None is all.
    gaps : "fill" or "keep", default="fill"
        "fill" puts a missing number at its mean given the row's other numbers, and adds a 0/1
        column where a column has five gaps or more. "keep" leaves NaN, for a mixture or PCA.
    reference : dict, default=None
        For some text columns, the level to compare the others with. Otherwise it is the commonest.
    log : list of str, default=None
        Columns to take the logarithm of.
    missing : list, default=None
        Values that stand for a gap, such as -99.

    Attributes
    ----------
    columns_ : list of str
        The columns that `transform` reads.
    origins_ : array of int
        For each output, the position in `columns_` of the column that it comes from.
    references_ : dict
        The reference level of each text column.
    """

    def __init__(
        self,
        columns: Sequence[str] | None = None,
        *,
        gaps: str = "fill",
        reference: Mapping[str, str] | None = None,
        log: Sequence[str] | None = None,
        missing: Sequence[float | str] | None = None,
    ) -> None:
        self.columns = columns
        self.gaps = gaps
        self.reference = reference
        self.log = log
        self.missing = missing

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        arguments.check_choice("gaps", self.gaps, ["fill", "keep"])
        table = without_codes(as_table(X, self), self.missing)
        weights = in_memory(np.empty((len(table), 1)), sample_weight).weights
        names = table.columns if self.columns is None else list(self.columns)
        _require(table.columns, names)
        _require(names, [*(self.log or ()), *(self.reference or ())])
        present = table if weights.all() else table.filter(weights > 0)
        found = (
            self._encoding(table[name], weights) for name in names if not _is_empty(present[name])
        )
        encodings = [encoding for encoding in found if encoding.names]
        if not encodings:
            raise ValueError(f"No column has anything to encode, in {len(table)} sample(s).")
        numbers = [encoding for encoding in encodings if isinstance(encoding, Number)]

        self._encodings, self._flagged, self._moments = encodings, [], None
        if self.gaps == "fill" and numbers:
            rows = self._numbers(table, weights)
            self._moments = _moments_to_fill_from(rows)
            absent = rows.reduce(lambda block: block.weights @ np.isnan(block.values))
            self._flagged = np.flatnonzero(absent >= _FEWEST_GAPS).tolist()
        self.columns_ = [encoding.name for encoding in encodings]
        origins = [n for n, encoding in enumerate(encodings) for _ in encoding.names]
        self.origins_ = np.array(
            origins + [self.columns_.index(numbers[j].name) for j in self._flagged]
        )
        self.references_ = {
            each.name: each.levels[0] for each in encodings if isinstance(each, Levels)
        }
        self._names_in = table.columns
        set_columns(self, table.width, names_of(X))
        return self

    def transform(self, X: Any) -> Any:
        table = self._table(X)
        out = np.empty((len(table), len(self.origins_)), order="F")
        firsts = np.cumsum([0] + [len(encoding.names) for encoding in self._encodings])
        numbers, gaps = [], False
        for first, encoding in zip(firsts, self._encodings, strict=False):
            encoded = encoding.encode(table[encoding.name])
            out[:, first : first + encoded.shape[1]] = encoded
            if isinstance(encoding, Number):
                numbers.append(first)
                gaps = gaps or bool(np.isnan(encoded).any())
        out[:, firsts[-1] :] = np.isnan(out[:, [numbers[j] for j in self._flagged]])
        if gaps and self._moments is not None:
            out[:, numbers] = self._filled(out[:, numbers], self._moments)
        return out

    def inverse_transform(self, X: Rows) -> Floats:
        """Undo the logarithms. It serves only a table of numbers."""
        check_is_fitted(self)
        if self.references_:
            raise ValueError("Text columns cannot be decoded.")
        values = np.array(X, dtype=np.float64)[:, : len(self.columns_)]
        logged = np.isin(self.columns_, list(self.log or ()))
        values[:, logged] = np.exp(values[:, logged])
        return values

    def unseen_levels(self, X: Any) -> dict[str, list[str]]:
        """For each text column that has any, the levels of X that `fit` did not see."""
        table, text = self._table(X), (each for each in self._encodings if isinstance(each, Levels))
        found = {each.name: each.unseen(table[each.name]).unique().sort() for each in text}
        return {name: levels.to_list() for name, levels in found.items() if len(levels)}

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        renamed = self._names_in if input_features is None else list(input_features)
        if len(renamed) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if hasattr(self, "feature_names_in_") and renamed != self._names_in:
            raise ValueError("input_features is not equal to feature_names_in_.")
        new = dict(zip(self._names_in, renamed, strict=True))
        names = [
            name for each in self._encodings for name in replace(each, name=new[each.name]).names
        ]
        flags = (
            f"{new[self.columns_[origin]]}={MISSING}" for origin in self.origins_[len(names) :]
        )
        return np.array([*names, *flags], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.transformer_tags.preserves_dtype = True, ["float64"]
        return tags

    def _encoding(self, column: pl.Series, weights: Floats) -> Encoding:
        name, dtype, reference = column.name, column.dtype, (self.reference or {}).get(column.name)
        if reference is None and (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean):
            return Number(name, name in (self.log or ()), dtype.is_temporal())
        if dtype.is_nested() or dtype == pl.Binary or name in (self.log or ()):
            raise ValueError(f"Column {name} holds {dtype}, which cannot be used in that way.")
        return Levels.of(column, weights, None if reference is None else str(reference))

    def _table(self, X: Any) -> pl.DataFrame:
        check_is_fitted(self)
        table = without_codes(as_table(X, self), self.missing)
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            _require(table.columns, self.columns_)
            return table
        if table.width != self.n_features_in_:
            raise ValueError(
                f"X has {table.width} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input."
            )
        return table.rename(dict(zip(table.columns, self._names_in, strict=True)))

    def _numbers(self, table: pl.DataFrame, weights: Floats) -> Source:
        numbers = [
            each.encode(table[each.name]) for each in self._encodings if isinstance(each, Number)
        ]
        return Check(None, True).of_all(in_memory(np.hstack(numbers), weights))

    def _filled(self, numbers: Floats, moments: Moments) -> Floats:
        if moments.scatter.ndim == 1:
            return np.where(np.isnan(numbers), moments.mean, numbers)
        fill = gaussian.filler(moments, _doubt(numbers.shape[1]))
        return Check(None, True).of_all(in_memory(numbers)).map(fill)


def _moments_to_fill_from(rows: Source) -> Moments:
    """Of a wide table, only the means are used."""
    if rows.n_columns > gaussian.WIDEST:
        each = rows.reduce(ColumnsPass())
        return Moments(each.weight.max(), each.mean[:, 0], each.scatter[:, 0])
    if rows.gaps:
        return gaussian.expected_moments(rows, doubt=_doubt(rows.n_columns))
    return rows.knowing(compiled=False).reduce(MomentsPass())


def _doubt(n_columns: int) -> float:
    return n_columns / 4


def _is_empty(column: pl.Series) -> bool:
    if column.dtype.is_float():
        return bool(np.isnan(column.to_numpy()).all())
    return column.null_count() == len(column)


def _require(known: Sequence[str], names: Sequence[str]) -> None:
    if absent := sorted(set(names) - set(known)):
        raise ValueError(f"The table has no column {absent[0]}. {suggestion(absent[0], known)}")
