"""The base of the classifiers that take rows from any source."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from tightbound._estimator.base import Estimator
from tightbound._estimator.rows import check_for, open_rows, rows_to_predict
from tightbound._sources import Block, Then
from tightbound._sources.batches import as_array
from tightbound._sources.libraries import is_tensor
from tightbound._sources.opening import is_elsewhere
from tightbound._sources.protocol import cost_of
from tightbound._typing import Floats, Indices, Rows


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    classes_: Any

    @abstractmethod
    def _ranker(self) -> Callable[[Block], Floats]:
        """A function that gives each row a number for each class: the higher, the likelier."""

    def _chooser(self) -> Callable[[Block], Indices]:
        """A function that gives the index of each row's likeliest class."""
        rank = self._ranker()
        return Then(rank, lambda ranks: ranks.argmax(1), cost_of(rank, self.n_features_in_))

    def predict(self, X: Rows) -> Any:
        """Each row's most probable class."""
        rows = rows_to_predict(self, X)
        choose = self._chooser()
        return rows.map(Then(choose, self.classes_.take, cost_of(choose, rows.n_columns)))

    def score(self, X: Rows, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy."""
        if is_tensor(X) or not is_elsewhere(X):
            given = (
                as_array(a) if is_tensor(a) else a for a in (y, self.predict(X), sample_weight)
            )
            truth, guesses, weights = given
            return float(accuracy_score(truth, guesses, sample_weight=weights))
        rows = open_rows(self, X, sample_weight, y, known=True, fitting=False)
        choose, classes = self._chooser(), self.classes_

        def count(block: Block) -> Floats:
            if block.targets is None:
                raise ValueError("score needs y: an array, a column's name, or part of each batch.")
            right = classes[choose(block)] == block.targets
            return np.array([block.weights @ right, block.weights.sum()])

        right, total = check_for(self, rows, X).as_read(rows).reduce(count)
        return float(right / total)

    def _finished(self, X: Rows, finish: Callable[[Floats], Any]) -> Any:
        """A function of the ranks, applied a block at a time."""
        rows = rows_to_predict(self, X)
        rank = self._ranker()
        return rows.map(Then(rank, finish, cost_of(rank, rows.n_columns)))
