"""Giving a source's rows their classes, wherever the rows and the labels are."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tightbound._estimator.labels import encode_labels, indices_among, known_labels
from tightbound._sources import Block, Source, on_host
from tightbound._sources.batches import as_array
from tightbound._sources.libraries import is_tensor
from tightbound._sources.source import WrappedSource
from tightbound._typing import Floats


class Labelled(NamedTuple):
    rows: Source
    """Its `targets` are indices among the classes, or −1 for a row with no label."""
    classes: Any


def with_labels(
    source: Source, y: Any, unlabelled: Any = None, partly: bool = False, classes: Any = None
) -> Labelled:
    """Rows in memory take `y` now. Others were opened with it, and carry its raw values."""
    if hasattr(source, "targets"):
        y = as_array(y) if is_tensor(y) else y
        labels = encode_labels(y, source.weights, unlabelled, partly=partly, classes=classes)  # type: ignore[attr-defined]
        return Labelled(replace(source, targets=labels.targets), labels.classes)  # type: ignore[type-var]
    if isinstance(source, WrappedSource) and hasattr(source.source, "targets"):
        inner = with_labels(source.source, y, unlabelled, partly, classes)
        return Labelled(replace(source, source=inner.rows), inner.classes)
    found = source.reduce(_Distinct(unlabelled, partly))
    distinct = np.array(list(found), dtype=object)
    classes = encode_labels(distinct, np.ones(len(found)), classes=classes).classes
    return Labelled(source.edited(_Encode(classes, unlabelled)), classes)


@dataclass(frozen=True)
class ClassWeights:
    """The total weight of the rows with no label, and then of each class."""

    n_classes: int

    cost, portable = 2, True

    def __call__(self, block: Block) -> Floats:
        targets = on_host(block.targets).astype(np.intp) + 1
        return np.bincount(targets, on_host(block.weights), self.n_classes + 1)


@dataclass(frozen=True)
class ByClass:
    """A factor for each class, and a last one for the rows with no label."""

    factors: Floats

    cost, portable = 2, True

    def __call__(self, block: Block) -> Floats:
        return self.factors[on_host(block.targets)]


@dataclass(frozen=True)
class _Distinct:
    unlabelled: Any
    partly: bool

    def __call__(self, block: Block) -> Counter[Any]:
        if block.targets is None:
            raise ValueError(
                "This classifier requires y: an array, a column's name, or part of each batch."
            )
        labels = block.targets[block.weights > 0]
        return Counter(
            set(labels[known_labels(labels, self.unlabelled, self.partly, block.start)].tolist())
        )


@dataclass(frozen=True)
class _Encode:
    classes: Any
    unlabelled: Any

    def __call__(self, block: Block) -> Block:
        known = known_labels(block.targets, self.unlabelled, True)
        return block._replace(targets=indices_among(self.classes, block.targets, known))
