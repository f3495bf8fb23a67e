"""The seam to the data: a few products with the features φ, whether rows are dense or sparse."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tightbound._lazy import lazy
from tightbound._sources import beside, densified, namespace
from tightbound._typing import Array, Floats


@dataclass(frozen=True)
class Frame:
    """φ = (x − origin) / scale, followed by a 1 if there is an intercept."""

    origin: Floats
    scale: Floats
    intercept: bool

    @property
    def size(self) -> int:
        return len(self.scale) + self.intercept

    @property
    def units(self) -> Floats:
        """What each feature was divided by."""
        return np.append(self.scale, np.ones(int(self.intercept)))

    @lazy
    def far_origin(self) -> Floats:
        """The origin, where it is so many sds from 0 that the column cannot be sparse; else 0.

        Sparse rows subtract this part from their cells, or its square would swamp them.
        """
        return np.where(np.abs(self.origin) > 1e4 * self.scale, self.origin, 0.0)

    def features(self, values: Any) -> Array:
        """φ itself, dense."""
        values = densified(values)
        xp = namespace(values)
        features = xp.ones((values.shape[0], self.size), dtype=xp.float64, device=values.device)
        origin, scale = (beside(values, a) for a in (self.origin, self.scale))
        features[:, : len(self.scale)] = (values - origin) / scale
        return features

    def design(self, values: Any) -> "Design":
        return (
            SparseDesign(self, values)
            if sparse.issparse(values)
            else DenseDesign(self.features(values))
        )

    def raw(self, parameters: Floats) -> Floats:
        """Coefficients of φ, along the last axis, as those of x and a raw intercept."""
        raw = parameters / self.units
        if self.intercept:
            raw[..., -1] -= raw[..., :-1] @ self.origin
        return raw


@dataclass(frozen=True)
class DenseDesign:
    features: Floats

    def times(self, matrix: Floats, squared: bool = False) -> Floats:
        """φ M, or with each feature squared."""
        return (self.features**2 if squared else self.features) @ matrix

    def transposed_times(self, matrix: Floats, squared: bool = False) -> Floats:
        """φᵀ M, or with each feature squared."""
        return (self.features**2 if squared else self.features).T @ matrix


@dataclass(frozen=True)
class SparseDesign:
    """The same products. Centring would fill the matrix, so it is done to the results."""

    frame: Frame
    values: Any

    def times(self, matrix: Floats, squared: bool = False) -> Floats:
        origin, scale = self.frame.origin, self.frame.scale[:, None]
        slopes, intercept = matrix[: len(origin)], matrix[len(origin) :].sum(0)
        if not squared:
            slopes = slopes / scale
            return self.values @ slopes + (intercept - origin @ slopes)
        slopes = slopes / scale**2
        return self._excess_squares() @ slopes + (intercept + self._near_squares @ slopes)

    def transposed_times(self, matrix: Floats, squared: bool = False) -> Floats:
        origin, scale, totals = self.frame.origin[:, None], self.frame.scale[:, None], matrix.sum(0)
        if squared:
            products = (
                self._excess_squares().T @ matrix + self._near_squares[:, None] * totals
            ) / scale**2
        else:
            products = (self.values.T @ matrix - origin * totals) / scale
        return np.vstack([products, totals]) if self.frame.intercept else products

    @property
    def _near_squares(self) -> Floats:
        return (self.frame.origin - self.frame.far_origin) ** 2

    def _excess_squares(self) -> Any:
        """(x − origin)², less what it is at x = 0."""
        x = self.values
        cells = (x.data - self.frame.origin[x.indices]) ** 2 - self._near_squares[x.indices]
        return sparse.csr_array((cells, x.indices, x.indptr), x.shape)


Design = DenseDesign | SparseDesign
