"""A fitted model as plain data: JSON for its structure, and named arrays for its numbers.

Only the classes listed here can be rebuilt, so reading a file runs none of its own code. Their
tags and their fields are part of the file format: a change to either needs a new version.
"""

import copy
import dataclasses
import math
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from tightbound._estimator.arguments import generator
from tightbound._estimator.listing import Listing
from tightbound._mixture.components import Tails
from tightbound._sources.batches import as_array
from tightbound._typing import Floats

_MOST_BYTES_OF_NAMES, _LONGEST_RANGE = 1 << 28, 1 << 24

_HOMES = {
    "sklearn.pipeline": "Pipeline",
    "tightbound._features.encoder": "TableEncoder",
    "tightbound._features.encodings": "Levels Number",
    "tightbound._features.expansion": "Expansion",
    "tightbound._features.fewer": "FewerFeatures",
    "tightbound._features.pca": "PCA",
    "tightbound._features.projection": "Projection",
    "tightbound._features.ranking": "Ranking",
    "tightbound._features.scaler": "Scaler Spread",
    "tightbound._features.spectra": "Spectrum",
    "tightbound._logistic.designs": "Frame",
    "tightbound._logistic.estimator": "BayesianLogisticRegression",
    "tightbound._logistic.passes": "UnderPosterior",
    "tightbound._logistic.posterior": "LogisticPosterior=Posterior",
    "tightbound._logistic.span": "Span",
    "tightbound._mixture.bayesian": "BayesianGaussianMixture",
    "tightbound._mixture.classes": "ClassLogits",
    "tightbound._mixture.classifier": "MixtureClassifier",
    "tightbound._mixture.clustering": "MixtureClustering",
    "tightbound._mixture.components": "Components",
    "tightbound._mixture.density": "Density",
    "tightbound._mixture.gaussian": "GaussianMixture",
    "tightbound._mixture.mapped": "MappedMixture",
    "tightbound._mixture.posterior": "MixturePosterior=Posterior",
    "tightbound._mixture.spaces": "Distinct Part Reduction Space",
    "tightbound._mixture.tails": "TailProbabilities",
    "tightbound._mixture.warps": "Warp",
    "tightbound.variational": (
        "DiagonalWishart Dirichlet GaussWishart Gaussian Moments SphericalWishart "
        "StickBreaking Wishart"
    ),
}


@cache
def _classes() -> dict[str, Any]:
    """By tag, which is the class's name unless another is given before an equals sign."""
    entries = (
        (module, entry.split("=")) for module, names in _HOMES.items() for entry in names.split()
    )
    return {names[0]: getattr(import_module(module), names[-1]) for module, names in entries}


def take_apart(value: Any, arrays: dict[str, Floats]) -> Any:
    """The value as JSON. Its arrays are added to `arrays`, and named in their place."""

    def each(items: Any) -> list[Any]:
        return [take_apart(item, arrays) for item in items]

    if isinstance(value, Tails):
        return {"tails": value.name}
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return {"scalar": take_apart(value.item(), arrays), "dtype": value.dtype.name}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Listing):
        return {"listing": each(value), "note": value.note}
    if isinstance(value, list | tuple):
        return each(value) if isinstance(value, list) else {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        return {"sparse": each([rows.data, rows.indices, rows.indptr]), "shape": list(rows.shape)}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return int(generator(copy.deepcopy(value)).integers(2**32))
    if hasattr(value, "__array__"):
        return _array_apart(as_array(value), arrays)
    tag = next((tag for tag, kind in _classes().items() if type(value) is kind), None)
    if tag is None:
        raise TypeError(
            f"A {type(value).__name__} cannot be saved. A model file holds tightbound's own "
            "estimators, alone or in a Pipeline."
        )
    if dataclasses.is_dataclass(value):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    else:
        fields = {name: each for name, each in vars(value).items() if name != "_memory"}
        # Where it ran, and the function that showed its progress, are no part of the model.
        fields |= {"verbose": 0} if callable(fields.get("verbose")) else {}
        fields |= {"device": None} if "device" in fields else {}
    return {"object": tag, "fields": dict(zip(fields, each(fields.values()), strict=True))}


def _array_apart(array: Any, arrays: dict[str, Floats]) -> Any:
    if array.dtype.kind not in "biuf":
        items = array.astype(str) if array.dtype.kind == "M" else array
        listed = take_apart(items.ravel().tolist(), arrays)
        return {"items": listed, "dtype": array.dtype.str, "shape": list(array.shape)}
    # The order in memory decides how products round, so it is kept.
    axes = np.argsort([-abs(stride) for stride in array.strides], kind="stable")
    arrays[name := str(len(arrays))] = np.array(array.transpose(axes), order="C")
    return {"array": name, "axes": np.argsort(axes).tolist()}


def put_together(node: Any, arrays: dict[str, Floats]) -> Any:
    def each(items: Any) -> list[Any]:
        return [put_together(item, arrays) for item in items]

    match node:
        case list():
            return each(node)
        case {"array": name, "axes": axes}:
            return np.array(arrays[name]).transpose(axes)
        case {"items": list(items), "dtype": str(dtype), "shape": shape} if len(dtype) < 9:
            _check_size(np.dtype(dtype).itemsize * len(items), _MOST_BYTES_OF_NAMES)
            return np.array(each(items), dtype=dtype).reshape(shape)
        case {"scalar": number, "dtype": str(dtype)} if np.dtype(dtype).kind in "biuf":
            return np.dtype(dtype).type(put_together(number, arrays))
        case {"tails": name}:
            return Tails[name]
        case {"float": text}:
            return float(text)
        case {"listing": rows, "note": note}:
            return Listing(each(rows), note)
        case {"tuple": items}:
            return tuple(each(items))
        case {"dict": pairs}:
            return dict(each(pairs))
        case {"range": limits}:
            _check_size(len(range(*limits)), _LONGEST_RANGE)
            return range(*limits)
        case {"sparse": parts, "shape": shape}:
            rows = sparse.csr_array(tuple(each(parts)), tuple(shape))
            rows.check_format()
            return rows
        case {"object": tag, "fields": dict(fields)}:
            return _object(_classes()[tag], dict(zip(fields, each(fields.values()), strict=True)))
        case dict():
            raise ValueError(f"unknown entry {next(iter(node), '')!r}")
    return node


def _check_size(size: int, limit: int) -> None:
    """A few bytes of JSON could otherwise ask for all the memory."""
    if size > limit:
        raise ValueError(f"an entry has a size of {size:,}, and the limit is {limit:,}")


def _object(kind: Any, fields: dict[str, Any]) -> Any:
    if not issubclass(kind, BaseEstimator):
        return kind(**fields)
    if hidden := [name for name in fields if callable(getattr(kind, name, None))]:
        raise ValueError(f"{hidden[0]} is a method, not a field")
    # Arguments that a later release has added take their defaults.
    arguments = {name: fields[name] for name in kind._get_param_names() if name in fields}
    estimator = kind(**arguments)
    vars(estimator).update(fields)
    return estimator
