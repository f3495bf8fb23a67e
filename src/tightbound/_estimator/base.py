"""The base of every estimator."""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator, TransformerMixin


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Says what input it takes, both to our checks and to scikit-learn's tags."""

    takes_gaps: ClassVar[bool] = True
    takes_sparse: ClassVar[bool] = False
    n_jobs: int | None = None
    device: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = self.takes_gaps, self.takes_sparse
        return tags


class Transformer(TransformerMixin, Estimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
