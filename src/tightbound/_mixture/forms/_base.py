"""What a covariance form must say of itself."""

from dataclasses import dataclass
from typing import ClassVar

from tightbound._typing import Floats
from tightbound.variational import Precision


@dataclass(frozen=True)
class Form:
    """Inside, covariances are a stack: one item if tied, else K; each (D, D) or (D,)."""

    name: str
    tied: bool
    phrase: str
    """It completes "3 groups, …"."""

    dense: ClassVar[bool] = False
    precision: ClassVar[type[Precision] | None] = None
    """The conjugate distribution. A form that has none is fitted only by maximum likelihood."""

    @property
    def reported(self) -> "Form":
        """The form whose name and shapes the user sees."""
        return self

    def on_scale(self, variances: Floats) -> "Form":
        """This form, on columns standardised by these variances."""
        return self

    def project(self, stack: Floats) -> Floats:
        """The covariances of this shape that fit best, given unconstrained ones."""
        return stack

    def pooled(self, variances: Floats) -> Floats:
        """The same for one variance a column, such as a floor."""
        return variances

    def item_shape(self, n_columns: int) -> tuple[int, ...]:
        """One covariance, as scikit-learn shapes it."""
        return (n_columns,) * (1 + self.dense)

    def item_parameters(self, n_columns: int) -> int:
        return n_columns

    def to_stack(self, public: Floats, n_columns: int) -> Floats:
        return public.reshape(-1, *self.item_shape(n_columns))

    def to_public(self, stack: Floats) -> Floats:
        return stack[0] if self.tied else stack

    def public_shape(self, n_components: int, n_columns: int) -> tuple[int, ...]:
        return (() if self.tied else (n_components,)) + self.item_shape(n_columns)

    def n_parameters(self, n_components: int, n_columns: int) -> int:
        """Free parameters of a whole mixture: weights, means and covariances."""
        covariances = (1 if self.tied else n_components) * self.item_parameters(n_columns)
        return n_components * (1 + n_columns) - 1 + covariances
