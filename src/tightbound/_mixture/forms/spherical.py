"""One variance for all columns."""

from dataclasses import dataclass, field, replace

import numpy as np

from tightbound._mixture.forms import free
from tightbound._mixture.forms._base import Form
from tightbound._typing import Floats
from tightbound.variational import SphericalWishart


@dataclass(frozen=True)
class Spherical(Form):
    """A multiple of the identity or, on standardised columns, of `units`."""

    units: Floats | None = field(default=None, compare=False)

    precision = SphericalWishart

    @property
    def reported(self) -> Form:
        diagonal = (form for form in free.FORMS if not form.dense and form.tied == self.tied)
        return self if self.units is None else next(diagonal)

    def on_scale(self, variances: Floats) -> Form:
        return replace(self, units=variances)

    def project(self, stack: Floats) -> Floats:
        units = np.ones(stack.shape[-1]) if self.units is None else self.units
        return (stack / units).mean(-1, keepdims=True) * units

    def pooled(self, variances: Floats) -> Floats:
        return self.project(variances)

    def item_shape(self, n_columns: int) -> tuple[int, ...]:
        return ()

    def item_parameters(self, n_columns: int) -> int:
        return 1

    def to_stack(self, public: Floats, n_columns: int) -> Floats:
        return public.reshape(-1, 1).repeat(n_columns, axis=1)

    def to_public(self, stack: Floats) -> Floats:
        return super().to_public(stack[:, 0])


FORMS = [
    Spherical("spherical", False, "each a sphere"),
    Spherical("tied_spherical", True, "all spheres of one size"),
]
