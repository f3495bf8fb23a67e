"""The reports' figures. Each draws on the matplotlib axes `ax`, or new ones, and returns them."""

from tightbound.plot._axes import loadings, projection, variance
from tightbound.plot._classes import calibration, coefficients, confusion, error_by_dimension, roc
from tightbound.plot._groups import certainty, groups, profiles, selection

__all__ = [
    "calibration",
    "certainty",
    "coefficients",
    "confusion",
    "error_by_dimension",
    "groups",
    "loadings",
    "profiles",
    "projection",
    "roc",
    "selection",
    "variance",
]
