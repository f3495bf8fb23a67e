"""With more columns than rows, the data speak only of directions that the rows span."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tightbound._logistic.designs import Frame
from tightbound._sources import densified
from tightbound._typing import Floats


@dataclass(frozen=True)
class Span:
    """An orthonormal basis V = rowsᵀ mixing of the features, without the intercept.

    It is kept as that product, so sparse rows need no dense copy.
    """

    rows: Any
    mixing: Floats

    @classmethod
    def of(cls, values: Any, frame: Frame) -> tuple["Span", Floats]:
        """The basis, from the rows' thin SVD, and the rows' scores on it."""
        if sparse.issparse(values):
            # The origin joins as one more row, which the mixing subtracts from all the others.
            rows = sparse.vstack([values, sparse.csr_array(frame.origin[None])], format="csr")
            rows.data = (rows.data - frame.far_origin[rows.indices]) / frame.scale[rows.indices]
            products = densified(rows @ rows.T)
            products = (
                products[:-1, :-1] - products[-1:, :-1] - products[:-1, -1:] + products[-1, -1]
            )
        else:
            rows = (values - frame.origin) / frame.scale
            products = rows @ rows.T
        squares, axes = np.linalg.eigh(products)
        kept = squares >= max(1e-11 * squares[-1], 1e-300)
        mixing, scores = (
            axes[:, kept] / np.sqrt(squares[kept]),
            axes[:, kept] * np.sqrt(squares[kept]),
        )
        if sparse.issparse(values):
            mixing = np.vstack([mixing, -mixing.sum(0)])
        return cls(rows, mixing), scores

    def project(self, vectors: Floats) -> Floats:
        """Each vector's coordinates in the basis."""
        return densified(self.rows @ vectors.T).T @ self.mixing

    def expand(self, coordinates: Floats) -> Floats:
        return (self.rows.T @ (self.mixing @ coordinates.T)).T

    def scores(self, values: Any, frame: Frame) -> Floats:
        """The coordinates of new rows' features."""
        if not sparse.issparse(values):
            return self.project((values - frame.origin) / frame.scale)
        scaled = values @ sparse.diags_array(1 / frame.scale)
        return self.project(scaled) - self.project((frame.origin / frame.scale)[None])

    def axes(self, columns: slice) -> Floats:
        """These rows of V."""
        return self.rows[:, columns].T @ self.mixing
