"""Structure in numeric tables, found by raising a lower bound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tightbound import variational
    from tightbound._logistic.estimator import BayesianLogisticRegression
    from tightbound._mixture.bayesian import BayesianGaussianMixture
    from tightbound._mixture.clustering import MixtureClustering
    from tightbound._mixture.gaussian import GaussianMixture

__all__ = [
    "BayesianGaussianMixture",
    "BayesianLogisticRegression",
    "GaussianMixture",
    "MixtureClustering",
    "variational",
]

# Each name is imported on first use, so that `tightbound --help` loads no numerical library.
_HOMES = {
    "BayesianGaussianMixture": "_mixture.bayesian",
    "BayesianLogisticRegression": "_logistic.estimator",
    "GaussianMixture": "_mixture.gaussian",
    "MixtureClustering": "_mixture.clustering",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name == "variational":
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
