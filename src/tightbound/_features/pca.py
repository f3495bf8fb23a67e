"""The estimator of principal axes."""

from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral, Real
from operator import iadd
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator import arguments
from tightbound._estimator import rows as door
from tightbound._estimator.base import Transformer
from tightbound._estimator.values import Check, without_blank_rows
from tightbound._features import gaussian
from tightbound._features.expansion import Expander, Expansion, Size
from tightbound._features.projection import Projection
from tightbound._mixture.gaussian import GaussianMixture
from tightbound._sources import Block, Source, single_threaded_blas
from tightbound._sources.libraries import change_rows
from tightbound._sources.opening import as_source, is_elsewhere
from tightbound._typing import Floats, Rows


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
    _projection: Projection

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
        return door.rows_to_predict(self, X).map(self._current_projection())

    def inverse_transform(self, X: Rows) -> Floats:
        """The rows of the subspace that have these coordinates."""
        check_is_fitted(self)
        scores = as_source(X if is_elsewhere(X) else door.as_numbers(self, X), n_jobs=self.n_jobs)
        if scores.n_columns != len(self.components_):
            raise ValueError(
                f"X has {scores.n_columns} columns, not the {len(self.components_)} components."
            )
        sds = np.sqrt(self.explained_variance_[: scores.n_columns, None]) if self.whiten else 1.0
        axes, mean = self.components_ * sds, self.mean_

        def expand(block: Block) -> Floats:
            rows = block.values @ axes
            change_rows(iadd, rows, mean)
            return rows.astype(block.values.dtype, copy=False)

        return Check(None, takes_gaps=False).as_read(scores).map(expand)

    def get_covariance(self) -> Floats:
        """That of probabilistic PCA: the components' variances, and noise in other directions."""
        check_is_fitted(self)
        axes, noise = self.components_, self.noise_variance_
        return (axes.T * (self.explained_variance_ - noise)) @ axes + noise * np.eye(len(axes.T))

    def get_precision(self) -> Floats:
        return self._gaussian().precisions_[0]

    def score_samples(self, X: Rows) -> Floats:
        """Each row's log density under a Gaussian with `get_covariance`. Rows must be dense."""
        return self._gaussian().score_samples(X)

    def score(self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log density."""
        return self._gaussian().score(X, sample_weight=sample_weight)

    def _gaussian(self) -> GaussianMixture:
        covariance = self.get_covariance()
        if not self.noise_variance_ and np.count_nonzero(self.explained_variance_) < len(
            covariance
        ):
            raise ValueError("The rows lie exactly in a subspace, so they have no density.")
        mixture = GaussianMixture.from_parameters([1.0], [self.mean_], [covariance], "full")
        door.set_columns(mixture, len(covariance), getattr(self, "feature_names_in_", None))
        return mixture.set_params(n_jobs=self.n_jobs, device=self.device)  # type: ignore[no-any-return]

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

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
        spectrum = expansion.spectrum.without_rounding(dtype)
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
        self._projection = Projection(replace(expansion, spectrum=spectrum), self._matrix())

    def _matrix(self) -> Floats:
        if not self.whiten:
            return self.components_.T.copy(order="K")
        sds = np.sqrt(self.explained_variance_[: len(self.components_)])
        return self.components_.T / np.where(sds > 0, sds, np.inf)

    def _current_projection(self) -> Projection:
        """Programs flip, drop and reorder `components_`."""
        kept, matrix = self._projection, self._matrix()
        if np.array_equal(kept.expansion.spectrum.mean, self.mean_) and np.array_equal(
            kept.matrix, matrix
        ):
            return kept
        spectrum = replace(kept.expansion.spectrum, mean=self.mean_)
        return Projection(replace(kept.expansion, spectrum=spectrum), matrix)
