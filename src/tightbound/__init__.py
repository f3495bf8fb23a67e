"""Structure in numeric tables, found by raising a lower bound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tightbound import plot, variational
    from tightbound._features.encoder import TableEncoder
    from tightbound._features.fewer import FewerFeatures
    from tightbound._features.pca import PCA
    from tightbound._features.scaler import Scaler
    from tightbound._io.models import load, save
    from tightbound._logistic.estimator import BayesianLogisticRegression
    from tightbound._mixture.bayesian import BayesianGaussianMixture
    from tightbound._mixture.classifier import MixtureClassifier
    from tightbound._mixture.clustering import MixtureClustering
    from tightbound._mixture.gaussian import GaussianMixture

__all__ = [
    "PCA",
    "BayesianGaussianMixture",
    "BayesianLogisticRegression",
    "FewerFeatures",
    "GaussianMixture",
    "MixtureClassifier",
    "MixtureClustering",
    "Scaler",
    "TableEncoder",
    "load",
    "plot",
    "save",
    "variational",
]

# Each name is imported on first use, so that `tightbound --help` loads no numerical library.
_HOMES = {
    "load": "_io.models",
    "save": "_io.models",
    "FewerFeatures": "_features.fewer",
    "MixtureClassifier": "_mixture.classifier",
    "PCA": "_features.pca",
    "Scaler": "_features.scaler",
    "TableEncoder": "_features.encoder",
    "BayesianGaussianMixture": "_mixture.bayesian",
    "BayesianLogisticRegression": "_logistic.estimator",
    "GaussianMixture": "_mixture.gaussian",
    "MixtureClustering": "_mixture.clustering",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in ("plot", "variational"):
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
