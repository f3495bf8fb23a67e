"""The estimator of principal axes."""

from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral, Real
from operator import iadd, isub
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator import arguments
from tightbound._estimator import rows as door
from tightbound._estimator.base import Transformer
from tightbound._estimator.values import Check, without_blank_rows
from tightbound._features import gaussian
from tightbound._features.expansion import Expander, Expansion, Size, filled_deviations
from tightbound._lazy import lazy
from tightbound._mixture.passes import Expected
from tightbound._sources import Block, Source, beside, namespace, on_host, single_threaded_blas
from tightbound._sources.libraries import change_rows
from tightbound._sources.opening import as_source, is_elsewhere
from tightbound._typing import Array, Floats, Rows

_NEAR_IN_SINGLE, _NEAR_IN_DOUBLE = 30, 1000


class PCA(ClassNamePrefixFeaturesOutMixin, Transformer):  # type: ignore[misc]
    """Principal component analysis: the Karhunen–Loève expansion.

    Rows may be dense, with or without gaps, or sparse. The result is exact at any size, so there
    is no solver to choose. The largest loading of each component is positive.

    Parameters
    ----------
    n_components : int, float, "auto" or None, default=None
        A count; a share of the variance, between 0 and 1; "auto", for the count with the most
        evidence; or None, for all.
    center : bool, default=True
        False keeps the subspace through the origin.
    whiten : bool, default=False
        Scale each output to a variance of 1. A direction with no variance gives 0.
    random_state : int, default=0
        Where the iteration for a large table starts. It changes the result only by rounding.
    n_jobs : int, default=None
    device : str, default=None
        A PyTorch device, such as "cuda", for the passes over all rows.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, singular_values_, mean_,
    noise_variance_, n_components_, n_samples_
        As in scikit-learn.
    reconstruction_error_ : float
        The mean squared distance of a row from the subspace.
    """

    takes_sparse = True

    def __init__(
        self,
        n_components: Size = None,
        *,
        center: bool = True,
        whiten: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: Any = None,
    ) -> None:
        self.n_components = n_components
        self.center = center
        self.whiten = whiten
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """A weight counts repeats of its row."""
        rows = door.open_rows(self, X, sample_weight)
        n_rows = max(rows.census.n_rows, int(rows.census.weight))
        expander = self._expander(min(n_rows, rows.n_columns), f"{n_rows} samples and ")
        if rows.census.n_rows < rows.n_columns > gaussian.WIDEST:
            n_rows = rows.census.n_rows  # repeats add no axes

        def check() -> Source:
            return without_blank_rows(door.check_for(self, rows, X).of_all(rows), X)

        with (
            single_threaded_blas() if rows.n_threads == 1 else nullcontext(),
            np.errstate(all="ignore"),
        ):
            self._describe(expander, expander.whole(rows, n_rows, check), rows.dtype)
        door.remember_columns(self, X, rows)
        return self

    def partial_fit(
        self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add these rows to all that were seen before. A batch may be of any size."""
        first = not hasattr(self, "_projection")
        rows = door.rows_to_fit(self, X, sample_weight, again=not first)
        rows = without_blank_rows(rows, X, empty_columns=not first)
        expander = self._expander(rows.n_columns, "")
        earlier = None if first else self._projection.expansion
        self._describe(expander, expander.added(earlier, rows, rows.census.n_rows), rows.dtype)
        if first:
            door.remember_columns(self, X, rows)
        return self

    def transform(self, X: Rows) -> Any:
        """Each row's coordinates on the components. Gaps are filled from the rest of the row."""
        return door.rows_to_predict(self, X).map(self._projection)

    def inverse_transform(self, X: Rows) -> Floats:
        """The rows of the subspace that have these coordinates."""
        check_is_fitted(self)
        scores = as_source(X if is_elsewhere(X) else door.as_numbers(self, X), n_jobs=self.n_jobs)
        if scores.n_columns != self.n_components_:
            raise ValueError(
                f"X has {scores.n_columns} columns, not the {self.n_components_} components."
            )
        sds = np.sqrt(self.explained_variance_)[:, None] if self.whiten else 1.0
        axes, mean = self.components_ * sds, self.mean_

        def expand(block: Block) -> Floats:
            rows = block.values @ axes
            change_rows(iadd, rows, mean)
            return rows.astype(block.values.dtype, copy=False)

        return Check(None, takes_gaps=False).as_read(scores).map(expand)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _expander(self, most: int, samples: str) -> Expander:
        size = self.n_components
        if isinstance(size, Integral) and not isinstance(size, bool) and size >= 1:
            if (size := int(size)) > most:
                raise ValueError(
                    f"n_components={size} is more than these {samples}columns allow: {most}."
                )
        elif isinstance(size, Real) and not isinstance(size, Integral) and 0 < float(size) <= 1:
            size = float(size)
        elif not (size is None or (isinstance(size, str) and size in ("auto", "mle"))):
            raise ValueError(
                'n_components must be a count, a share between 0 and 1, "auto" or None; '
                f"got {size!r}."
            )
        seed = int(arguments.generator(self.random_state).integers(2**32))
        return Expander(size, bool(self.center), seed)

    def _describe(self, expander: Expander, expansion: Expansion, dtype: np.dtype[Any]) -> None:
        spectrum = expansion.spectrum
        # What rounding the values themselves leaves along an axis is no variance.
        sizes = spectrum.mean**2 + spectrum.variances @ spectrum.axes**2
        spectrum.variances[
            spectrum.variances < (2 * np.finfo(dtype).eps) ** 2 * (spectrum.axes**2 @ sizes)
        ] = 0
        kept = spectrum.leading(expander.chosen(spectrum))
        magnitudes = np.abs(kept.axes)
        largest = (magnitudes > (1 - 1e-8) * magnitudes.max(1, keepdims=True)).argmax(1)
        size, weight = len(kept.axes), spectrum.weight
        unbiased = weight / (weight - 1) if weight > 1 + 1e-9 else 1.0

        self.components_ = kept.axes * np.sign(kept.axes[np.arange(size), largest])[:, None]
        self.mean_, self.n_components_, self.n_samples_ = kept.mean, size, weight
        self.explained_variance_ = kept.variances * unbiased
        self.explained_variance_ratio_ = kept.variances / (kept.total or 1.0)
        self.singular_values_ = np.sqrt(kept.variances * weight)
        self.reconstruction_error_ = max(kept.total - float(kept.variances.sum()), 0.0)
        n_left = min(weight, len(kept.mean)) - size
        self.noise_variance_ = self.reconstruction_error_ * unbiased / n_left if n_left > 0 else 0.0
        sds = np.sqrt(self.explained_variance_) if self.whiten else np.ones(size)
        matrix = self.components_.T / np.where(sds > 0, sds, np.inf)
        self._projection: Projection = Projection(expansion, matrix)


@dataclass(frozen=True)
class Projection:
    expansion: Expansion
    matrix: Floats

    portable = True

    @property
    def cost(self) -> int:
        return int(self.matrix.size + 20 * len(self.matrix))

    @lazy
    def _filler(self) -> Expected | None:
        moments = self.expansion.moments
        return (
            gaussian.filler(moments) if moments and len(moments.mean) <= gaussian.WIDEST else None
        )

    @lazy
    def _reach(self) -> float:
        """The values' size over the sd of the faintest output: what rounding is magnified by."""
        spectrum, size = self.expansion.spectrum, self.matrix.shape[1]
        squares = spectrum.mean @ spectrum.mean + spectrum.total
        return float(np.sqrt(squares) / (np.sqrt(spectrum.variances[size - 1]) + 1e-150))

    def __call__(self, block: Block) -> Array:
        values, mean = block.values, self.expansion.spectrum.mean
        if sparse.issparse(values):
            return values @ self.matrix - mean @ self.matrix
        if block.gaps and self._filler:
            values = self._filler(block)
        elif block.gaps:
            filled = filled_deviations(on_host(values) - mean, self.expansion.spectrum)
            values, mean = beside(values, filled), 0 * mean
        xp, dtype = namespace(values), block.values.dtype
        if self._reach < (_NEAR_IN_DOUBLE if dtype == xp.float64 else _NEAR_IN_SINGLE):
            # Centring the result spares a copy of the rows.
            scores = values @ xp.astype(beside(values, self.matrix), values.dtype)
            change_rows(isub, scores, mean @ self.matrix)
        else:
            scores = (values - beside(values, mean)) @ beside(values, self.matrix)
        return xp.astype(scores, dtype, copy=False)
