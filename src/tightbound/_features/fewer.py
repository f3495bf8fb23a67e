"""A classifier on fewer features, and the error against their number."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator import arguments
from tightbound._estimator.base import Transformer
from tightbound._estimator.folds import fit_with, held_out_losses, rows_of, stratified_folds
from tightbound._estimator.labels import encode_labels
from tightbound._estimator.listing import Listing
from tightbound._estimator.rows import rows_to_fit, set_columns
from tightbound._features.encoder import TableEncoder
from tightbound._features.ranking import Ranking
from tightbound._features.tables import is_tally
from tightbound._sources import ArraySource, Source, in_memory
from tightbound._sources.batches import names_of
from tightbound._typing import Floats, Indices
from tightbound.variational._progress import Verbose, reporter

_FIRST_SIZES = [1, 2, 3, 4, 6, 8, 12, 16]


class FewerFeatures(MetaEstimatorMixin, ClassifierMixin, Transformer):  # type: ignore[misc]
    """Fits a classifier to the most telling columns, or to the leading principal components.

    With few rows, the error first falls and then rises again as features are added. `errors_`
    shows that curve. Everything is learned afresh inside each fold.

    Parameters
    ----------
    classifier : estimator with `predict_proba`
    method : "select" or "reduce", default="select"
        "select" keeps the columns whose means differ most surely between the classes. "reduce"
        keeps the first principal components of the standardised columns.
    n_features : int or "auto", default="auto"
        "auto" takes the fewest whose cross-validated log loss is within noise of the best.
    encoder : TableEncoder, default=None
        For a table with text or dates. A text column is selected whole.
    n_folds : int, default=5
    random_state : int, default=0
    verbose : int or callable, default=0

    Attributes
    ----------
    n_features_ : int
    errors_ : list of dict
        For each number tried: `n_features`, `error`, `log_loss` and `chosen`. Only under "auto".
    support_ : mask of shape (n_features_in_,)
        The columns that the classifier depends on.
    classifier_ : estimator
        Fitted to `transform(X)`, whose names `get_feature_names_out` gives.
    encoder_ : TableEncoder or None
    """

    def __init__(
        self,
        classifier: Any,
        method: str = "select",
        n_features: int | str = "auto",
        *,
        encoder: TableEncoder | None = None,
        n_folds: int = 5,
        random_state: Any = 0,
        verbose: Verbose = 0,
    ) -> None:
        self.classifier = classifier
        self.method = method
        self.n_features = n_features
        self.encoder = encoder
        self.n_folds = n_folds
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        arguments.check_choice("method", self.method, ["select", "reduce"])
        arguments.check_whole("n_folds", self.n_folds, 2)
        wanted: Any = self.n_features
        if not (automatic := wanted == "auto"):
            arguments.check_whole('n_features, unless it is "auto",', wanted, 1)
        table = X if self.encoder is not None else _whole(rows_to_fit(self, X, None))
        weights = in_memory(np.empty((len(table), 1)), sample_weight).weights
        labels = encode_labels(
            y, weights, getattr(self.classifier, "unlabelled", None), partly=True
        )
        ranking = Ranking.of(self.method, self.encoder, table, labels.targets, weights)
        if automatic:
            self.errors_ = self._compare(
                table, labels.values, labels.targets, weights, ranking.most
            )
            wanted = next(row["n_features"] for row in self.errors_ if row["chosen"])
        elif wanted > ranking.most:
            raise ValueError(f"Cannot keep {wanted} features; these rows have only {ranking.most}.")
        self.n_features_, self._ranked, self.encoder_ = wanted, ranking, ranking.encoder
        features = ranking.features(table)[:, ranking.outputs(wanted)]
        self.classifier_ = fit_with(clone(self.classifier), features, labels.values, weights)
        self.classes_ = self.classifier_.classes_
        set_columns(self, np.shape(table)[1], names_of(X))
        self.support_ = ranking.support(wanted, self.n_features_in_)
        return self

    @property
    def takes_gaps(self) -> bool:  # type: ignore[override]
        filled = self.method == "reduce" or self.encoder is not None
        return filled or get_tags(self.classifier).input_tags.allow_nan

    def transform(self, X: Any) -> Floats:
        """The features that the classifier sees."""
        return self._features(X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        if self._ranked.axes:
            return np.array([f"pc{n + 1}" for n in range(self.n_features_)], dtype=object)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        if self.encoder_ is not None:
            names = self.encoder_.get_feature_names_out()
        return np.array(names, dtype=object)[self._ranked.outputs(self.n_features_)]

    def predict(self, X: Any) -> Any:
        features = self._features(X)
        return self.classifier_.predict(features)

    def predict_proba(self, X: Any) -> Any:
        features = self._features(X)
        return self.classifier_.predict_proba(features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _features(self, X: Any) -> Floats:
        """As an array, whatever `set_output` has made of `transform`."""
        check_is_fitted(self)
        table = X if self.encoder_ is not None else _whole(rows_to_fit(self, X, None, again=True))
        return self._ranked.features(table)[:, self._ranked.outputs(self.n_features_)]

    def _compare(self, table: Any, y: Any, targets: Indices, weights: Floats, most: int) -> Listing:
        sizes, report = list(_sizes_up_to(most)), reporter(self.verbose)
        tallied, parts, tested = is_tally(table, weights), [], []
        folds = stratified_folds(targets, weights, self.n_folds, self.random_state, tallied)
        for (train, kept_weights), (test, held) in folds:
            tables = rows_of(table, train), rows_of(table, test)
            ranking = Ranking.of(self.method, self.encoder, tables[0], targets[train], kept_weights)
            seen, unseen = (ranking.features(each) for each in tables)
            parts.append(np.empty((len(sizes), 2, len(test))))
            for index, size in enumerate(sizes):
                report(f"trying {size} of {most} features")
                kept = ranking.outputs(size)
                fitted = fit_with(clone(self.classifier), seen[:, kept], y[train], kept_weights)
                chances = fitted.predict_proba(unseen[:, kept])
                parts[-1][index] = held_out_losses(chances, fitted.classes_, y[test])
            tested.append(held)
        losses, counts = np.concatenate(parts, axis=2), np.concatenate(tested)
        errors, log_losses = (losses @ counts / counts.sum()).T
        excess = losses[:, 1] - losses[log_losses.argmin(), 1]
        excess -= (log_losses - log_losses.min())[:, None]
        noise = np.sqrt(excess**2 @ counts) / counts.sum()
        chosen = sizes[np.argmax(log_losses <= log_losses.min() + noise)]
        return Listing(
            {"n_features": size, "error": error, "log_loss": loss, "chosen": size == chosen}
            for size, error, loss in zip(sizes, errors.tolist(), log_losses.tolist(), strict=True)
        )


def _whole(rows: Source) -> Floats:
    if not isinstance(rows, ArraySource):
        raise ValueError("FewerFeatures needs the table in memory, as an array or a data frame.")
    return rows.values


def _sizes_up_to(most: int) -> Iterator[int]:
    yield from (size for size in _FIRST_SIZES if size < most)
    yield from (2**power for power in range(5, 32) if 2**power < 0.75 * most)
    yield most
