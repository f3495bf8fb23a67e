"""The parts that every model here is built from, and that a model of your own can use."""

from tightbound._sources import Block, Pass, Source, as_source
from tightbound.variational._ascent import Ascent, Model, Step, Stop, ascend, steps
from tightbound.variational._convex import (
    conjugate,
    jaakkola_jordan_lambda,
    log_sigmoid_bound,
    tangent_bound,
)
from tightbound.variational._gauss_wishart import GaussWishart
from tightbound.variational._gaussian import Gaussian
from tightbound.variational._moments import ColumnsPass, MomentsPass
from tightbound.variational._precisions import (
    DiagonalWishart,
    Gamma,
    Precision,
    SphericalWishart,
    Wishart,
)
from tightbound.variational._summaries import Moments, Summary
from tightbound.variational._weights import Dirichlet, StickBreaking

__all__ = [
    "Ascent",
    "Block",
    "ColumnsPass",
    "DiagonalWishart",
    "Dirichlet",
    "Gamma",
    "GaussWishart",
    "Gaussian",
    "Model",
    "Moments",
    "MomentsPass",
    "Pass",
    "Precision",
    "Source",
    "SphericalWishart",
    "Step",
    "StickBreaking",
    "Stop",
    "Summary",
    "Wishart",
    "as_source",
    "ascend",
    "conjugate",
    "jaakkola_jordan_lambda",
    "log_sigmoid_bound",
    "steps",
    "tangent_bound",
]
