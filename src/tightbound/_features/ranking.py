"""The order in which features are taken."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from tightbound._features.encoder import TableEncoder
from tightbound._features.pca import PCA
from tightbound._features.scaler import Scaler
from tightbound._sources import ArraySource, in_memory
from tightbound._typing import Floats, Indices
from tightbound.variational import ColumnsPass


@dataclass(frozen=True)
class Ranking:
    """Features, and the rank of each. Those from one column of the table share a rank."""

    encoder: TableEncoder | None
    ranks: Indices
    axes: tuple[Scaler, PCA] | None = None

    @classmethod
    def of(
        cls,
        method: str,
        encoder: TableEncoder | None,
        table: Any,
        targets: Indices,
        weights: Floats,
    ) -> "Ranking":
        encoder = encoder and clone(encoder).fit(table, sample_weight=weights)
        values = np.asarray(encoder.transform(table)) if encoder else table
        origins = encoder.origins_ if encoder else np.arange(values.shape[1])
        if method == "select":
            scores = _separations(in_memory(values, weights), targets, origins)
            return cls(encoder, np.argsort(np.argsort(-scores, kind="stable"))[origins])
        scaler = Scaler().set_output(transform="default").fit(values, sample_weight=weights)
        pca = PCA().set_output(transform="default")
        pca.fit(scaler.transform(values), sample_weight=weights)
        ranks = np.arange(max(int(np.count_nonzero(pca.explained_variance_)), 1))
        return cls(encoder, ranks, (scaler, pca))

    @property
    def most(self) -> int:
        return int(self.ranks.max()) + 1

    def features(self, table: Any) -> Any:
        values = np.asarray(self.encoder.transform(table)) if self.encoder else table
        for step in self.axes or ():
            values = step.transform(values)
        return values

    def outputs(self, size: int) -> Indices:
        return np.flatnonzero(self.ranks < size)

    def support(self, size: int, n_columns: int) -> Any:
        if self.encoder is None:
            return np.ones(n_columns, dtype=bool) if self.axes else self.ranks < size
        origins = self.encoder.origins_ if self.axes else self.encoder.origins_[self.outputs(size)]
        return np.isin(self.encoder._names_in, np.array(self.encoder.columns_)[origins])


def _separations(rows: ArraySource, targets: Indices, origins: Indices) -> Floats:
    """For each original column, how surely its means differ between the classes, as a z-score.

    N × (variance between classes / total) is χ² where they do not. Its cube root is near normal,
    which puts a number and a text column with many levels on one scale.
    """
    classes = [np.flatnonzero(targets == n) for n in range(targets.max() + 1)]
    parts = [rows.take(members).reduce(ColumnsPass()) for members in classes if len(members)]
    whole = sum(parts[1:], parts[0])
    between = sum(part.weight * (part.mean - whole.mean)[:, 0] ** 2 for part in parts)
    squares = np.bincount(origins, between / np.maximum(whole.covariance[:, 0], 1e-300))
    dof = np.bincount(origins) * max(len(parts) - 1, 1)
    return (np.cbrt(squares / dof) - 1 + 2 / (9 * dof)) / np.sqrt(2 / (9 * dof))
