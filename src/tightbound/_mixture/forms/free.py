"""Forms in which every entry that is stored is free."""

from tightbound._mixture.forms._base import Form
from tightbound.variational import DiagonalWishart, Wishart


class Dense(Form):
    dense, precision = True, Wishart

    def item_parameters(self, n_columns: int) -> int:
        return n_columns * (n_columns + 1) // 2


class Diagonal(Form):
    precision = DiagonalWishart


FORMS = [
    Dense("full", False, "each of its own shape"),
    Dense("tied", True, "all of one shape"),
    Diagonal("diag", False, "with no correlation inside a group"),
    Diagonal("tied_diag", True, "all of one spread, with no correlation inside a group"),
]
