"""Covariance forms. A form is a way to pool scatter; the pass knows only dense and diagonal."""

from dataclasses import dataclass, field, replace

import numpy as np

from tightbound._mixture.survey import Survey
from tightbound._typing import Floats
from tightbound.variational import DiagonalWishart, Precision, SphericalWishart, Wishart


@dataclass(frozen=True)
class Form:
    """Inside, covariances are a stack: one item if tied, else K; each (D, D) or (D,)."""

    name: str
    tied: bool

    @property
    def precision(self) -> type[Precision]:
        """The conjugate distribution."""
        raise NotImplementedError

    @property
    def dense(self) -> bool:
        return self.precision.dense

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

    def item_shape(self, n_columns: int) -> tuple[int, ...]:
        """One covariance, as scikit-learn shapes it."""
        return (n_columns,)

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


class Dense(Form):
    @property
    def precision(self) -> type[Precision]:
        return Wishart

    def item_shape(self, n_columns: int) -> tuple[int, ...]:
        return n_columns, n_columns

    def item_parameters(self, n_columns: int) -> int:
        return n_columns * (n_columns + 1) // 2


class Diagonal(Form):
    @property
    def precision(self) -> type[Precision]:
        return DiagonalWishart


@dataclass(frozen=True)
class Spherical(Form):
    """A multiple of the identity or, on standardised columns, of `units`."""

    units: Floats | None = field(default=None, compare=False)

    @property
    def precision(self) -> type[Precision]:
        return SphericalWishart

    @property
    def reported(self) -> Form:
        return self if self.units is None else FORMS["tied_diag" if self.tied else "diag"]

    def on_scale(self, variances: Floats) -> Form:
        return replace(self, units=variances)

    def project(self, stack: Floats) -> Floats:
        units = np.ones(stack.shape[-1]) if self.units is None else self.units
        return (stack / units).mean(-1, keepdims=True) * units

    def item_shape(self, n_columns: int) -> tuple[int, ...]:
        return ()

    def item_parameters(self, n_columns: int) -> int:
        return 1

    def to_stack(self, public: Floats, n_columns: int) -> Floats:
        return public.reshape(-1, 1).repeat(n_columns, axis=1)

    def to_public(self, stack: Floats) -> Floats:
        return super().to_public(stack[:, 0])


FORMS: dict[str, Form] = {
    form.name: form
    for form in (
        Dense("full", tied=False),
        Dense("tied", tied=True),
        Diagonal("diag", tied=False),
        Diagonal("tied_diag", tied=True),
        Spherical("spherical", tied=False),
        Spherical("tied_spherical", tied=True),
    )
}


def forms_to_compare(name: str, survey: Survey) -> list[Form]:
    """The named form or, for "auto", every distinct one."""
    if name != "auto":
        return [FORMS[name]]
    if survey.source.n_columns == 1:
        return [FORMS["full"], FORMS["tied"]]
    return [form.on_scale(survey.columns.variance) for form in FORMS.values()]
