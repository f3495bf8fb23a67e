"""Normalisation: y = Aᵀ(x − x̄), for a diagonal A."""

from copy import copy
from dataclasses import dataclass
from operator import iadd, imul, isub, itruediv
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator import arguments
from tightbound._estimator.base import Transformer
from tightbound._estimator.rows import check_for, open_rows, remember_columns, rows_to_predict
from tightbound._lazy import lazy
from tightbound._sources import Block, Source, densified, namespace, on_host
from tightbound._sources.libraries import change_rows
from tightbound._sources.opening import is_elsewhere
from tightbound._typing import Array, Floats, Rows
from tightbound.variational import ColumnsPass, Moments

_LARGEST = float(np.finfo(np.float64).max)
_MOST_FILLED_CELLS = 1 << 28


class Scaler(OneToOneFeatureMixin, Transformer):  # type: ignore[misc]
    """Puts columns on one scale: `transform` is `(X - mean_) / scale_`.

    Missing values are skipped, and stay missing. A constant column keeps a scale of 1.

    Parameters
    ----------
    method : "standard" or "volume", default="standard"
        "standard" gives each column a variance of 1. "volume" gives them equal variances with
        scales whose product is 1, which brings the rows closest together while keeping volume.
    ddof : int, default=0
        Variances are divided by the total weight less this, where that leaves any.
    with_mean : bool, default=True
        False leaves `mean_` at 0, so that sparse rows stay sparse.
    n_jobs : int, default=None
    device : str, default=None
        A PyTorch device, such as "cuda", for the passes over all rows.

    Attributes
    ----------
    mean_, var_, scale_ : arrays of shape (n_features,)
    n_samples_seen_ : float, or an array if gaps make it differ between columns
    """

    takes_sparse = True

    def __init__(
        self,
        method: str = "standard",
        *,
        ddof: int = 0,
        with_mean: bool = True,
        n_jobs: int | None = None,
        device: Any = None,
    ) -> None:
        self.method = method
        self.ddof = ddof
        self.with_mean = with_mean
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """A weight counts repeats of its row."""
        rows = open_rows(self, X, sample_weight)
        self._describe(self._measure(rows, X))
        remember_columns(self, X, rows)
        return self

    def partial_fit(
        self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add these rows to all that were seen before."""
        if not hasattr(self, "_spread"):
            return self.fit(X, y, sample_weight)
        self._describe(
            self._spread + self._measure(open_rows(self, X, sample_weight, known=True), X)
        )
        return self

    def transform(self, X: Rows) -> Any:
        return self._applied(X, forward=True)

    def inverse_transform(self, X: Rows) -> Any:
        return self._applied(
            np.asarray(X) if not is_elsewhere(X) and hasattr(X, "columns") else X, forward=False
        )

    def _measure(self, rows: Source, X: Any) -> "Spread":
        arguments.check_choice("method", self.method, ["standard", "volume"])
        arguments.check_whole("ddof", self.ddof, 0)
        spread = rows.reduce(_Measure())
        if not np.isfinite(spread.moments.scatter).all():
            check_for(self, rows, X, _LARGEST).of_all(rows)  # names the cell
        return spread

    def _describe(self, spread: "Spread") -> None:
        moments, units = spread.moments, spread.units
        counts, mean = moments.weight, moments.mean[:, 0]
        divisors = np.where(counts > self.ddof + 1e-9, counts - self.ddof, counts + 1e-300)
        sd = np.sqrt(np.maximum(moments.scatter[:, 0], 0) / divisors)
        varies = sd > 4e-16 * np.abs(mean)
        scale = np.where(varies, sd * units, 1.0)
        if self.method == "volume" and varies.any():
            scale[varies] /= np.exp(np.log(scale[varies]).mean())
        with np.errstate(over="ignore"):
            self.var_ = (sd * units) ** 2
        self.mean_, self.scale_ = mean * units * bool(self.with_mean), scale
        self.n_samples_seen_ = counts.copy() if np.ptp(counts) > 1e-9 * counts[0] else counts[0]
        self._spread = spread

    def _nameless(self) -> Self:
        """What `transform` gave need not have the names that it took."""
        check_is_fitted(self)
        twin = copy(self)
        twin.__dict__.pop("feature_names_in_", None)
        return twin

    def _applied(self, X: Any, forward: bool) -> Any:
        rows = rows_to_predict(self if forward else self._nameless(), X, limit=_LARGEST)
        if sparse.issparse(X) and not self.with_mean:
            scaled = sparse.csr_array(X) @ sparse.diags_array(self.scale_ ** (-1 if forward else 1))
            return type(X)(scaled)
        if sparse.issparse(X) and rows.n_rows * rows.n_columns > _MOST_FILLED_CELLS:
            raise ValueError("Centring would fill this large sparse matrix; pass with_mean=False.")
        return rows.map(_Rescale(self.mean_, self.scale_, forward))


@dataclass(frozen=True)
class _Rescale:
    mean: Floats
    scale: Floats
    forward: bool

    portable = True

    @property
    def cost(self) -> int:
        return 30 * len(self.mean)

    @lazy
    def _suits_float32(self) -> bool:
        near = np.abs(self.mean) < 30 * self.scale
        return bool((near & (np.abs(np.log10(self.scale)) < 12)).all())

    def __call__(self, block: Block) -> Array:
        values = densified(block.values)
        xp = namespace(values)
        keeps = values.dtype == xp.float64 or self._suits_float32
        moved = xp.astype(values, values.dtype if keeps else xp.float64)
        steps = [(isub, self.mean), (itruediv, self.scale)]
        for change, by in steps if self.forward else [(imul, self.scale), (iadd, self.mean)]:
            change_rows(change, moved, by)
        return xp.astype(moved, values.dtype, copy=False)


class _Measure:
    cost, portable = ColumnsPass.cost, True

    def __call__(self, block: Block) -> "Spread":
        return Spread.of(block)


@dataclass(frozen=True)
class Spread:
    """Each column's moments, in a unit that keeps its squares from overflowing or vanishing."""

    moments: Moments
    units: Floats

    @classmethod
    def of(cls, block: Block) -> "Spread":
        with np.errstate(all="ignore"):
            moments, units = ColumnsPass()(block), np.ones(block.values.shape[1])
            sizes = np.abs(moments.mean[:, 0]) + np.sqrt(np.abs(moments.covariance[:, 0]))
            if not ((sizes < 1e100) & ((sizes > 1e-100) | (sizes == 0))).all():
                present = on_host(block.weights) > 0
                values = on_host(densified(block.values))
                values = np.where(present[:, None] | np.isinf(values), values, 0.0)
                sizes = np.fmax.reduce(np.abs(values), initial=0)
                units = np.ldexp(0.5, np.frexp(sizes)[1])
                moments = ColumnsPass()(Block(values / units, on_host(block.weights)))
                if sparse.issparse(block.values) and np.isnan(values).any():
                    moments.scatter[:] = np.nan
        return cls(moments, np.where(sizes == 0, 1e-300, units))  # zeros yield to any unit

    def __add__(self, other: "Spread") -> "Spread":
        units = np.maximum(self.units, other.units)
        with np.errstate(invalid="ignore"):
            return Spread(self._in(units) + other._in(units), units)

    def _in(self, units: Floats) -> Moments:
        ratio, moments = (self.units / units)[:, None], self.moments
        return Moments(moments.weight, moments.mean * ratio, moments.scatter * ratio**2)
