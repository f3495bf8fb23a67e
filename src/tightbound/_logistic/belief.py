"""The prior as the user states it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tightbound._estimator import arguments
from tightbound._typing import Floats

_ROWS_A_COLUMN_FOR_THE_FLOOR = 3


@dataclass(frozen=True)
class Belief:
    """The user's prior. `variance` is a vector or matrix on the raw columns, or else says how one
    on standardised columns is found: "auto", "ard", or "fixed" at `least_variance`."""

    means: Floats
    """Logits by columns."""
    variance: Floats | str
    least_variance: float
    intercept_variance: float | None

    @classmethod
    def of(cls, estimator: Any, n_logits: int, n_columns: int) -> "Belief":
        arguments.check_number(
            "min_prior_variance", estimator.min_prior_variance, zero_allowed=True
        )
        arguments.check_number(
            "intercept_variance", estimator.intercept_variance, zero_allowed=False
        )
        shapes = (), (n_columns,), (n_logits, n_columns)
        means = np.broadcast_to(
            arguments.checked_array("prior_mean", estimator.prior_mean, *shapes), shapes[2]
        )
        intercept_variance = (
            float(estimator.intercept_variance) if estimator.fit_intercept else None
        )
        variance: Any = estimator.prior_variance
        if isinstance(variance, str):
            arguments.check_choice("prior_variance", variance, ["auto", "ard"])
        elif estimator.standardize:
            arguments.check_number(
                "prior_variance, under standardize,", variance, zero_allowed=False
            )
            return cls(means, "fixed", float(variance), intercept_variance)
        else:
            variance = arguments.checked_array(
                "prior_variance", variance, (), (n_columns,), (n_columns,) * 2
            )
            variance = variance if variance.ndim else np.full(n_columns, variance)
            arguments.check_positive_definite("prior_variance", variance[None])
        return cls(means, variance, float(estimator.min_prior_variance), intercept_variance)

    def is_named(self, name: str) -> bool:
        return isinstance(self.variance, str) and self.variance == name

    @property
    def standardised(self) -> bool:
        return isinstance(self.variance, str)

    @property
    def is_learned(self) -> bool:
        return self.is_named("auto") or self.is_named("ard")

    @property
    def per_column(self) -> bool:
        return self.is_named("ard")

    def room(self, weight: float) -> float:
        """Below 1 where rows are so few for the columns that the floor would only overfit."""
        return min(1.0, float(weight) / (_ROWS_A_COLUMN_FOR_THE_FLOOR * self.means.shape[1]))
