"""How well a classifier did on rows that it had not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tightbound._estimator.folds import held_out_losses
from tightbound._typing import Floats, Indices

_MOST_CLASSES = 30


@dataclass(frozen=True)
class Verdict:
    """`shares` is rows by classes, and `truth` each row's index among them."""

    classes: list[Any]
    shares: Floats
    truth: Indices
    weights: Floats
    how: str
    tallied: bool = False
    """Whether each weight counts separate cases."""

    @property
    def confusion(self) -> Floats:
        size = len(self.classes)
        cells = np.bincount(self.truth * size + self.shares.argmax(1), self.weights, size * size)
        return cells.reshape(size, size)

    def findings(self) -> dict[str, Any]:
        losses = held_out_losses(self.shares, np.arange(len(self.classes)), self.truth)
        error, log_loss = (losses @ self.weights / self.weights.sum()).tolist()
        return {
            "accuracy": 1 - error,
            "log_loss": log_loss,
            "chance": float(self.confusion.sum(1).max() / self.weights.sum()),
            "rows_tested": len(self.truth),
            "confusion": [
                [int(n) if n.is_integer() else n for n in row] for row in self.confusion.tolist()
            ],
        }

    def headline(self, target: str) -> str:
        found = self.findings()
        accuracy, chance = found["accuracy"], found["chance"]
        total = self.weights.sum()
        n_effective = total if self.tallied else min(total, total**2 / (self.weights**2).sum())
        beats = accuracy > chance + 2 * np.sqrt(chance * (1 - chance) / n_effective)
        against = "against" if beats else "which is not surely better than the"
        return (
            f"{target} is predicted with {accuracy:.1%} accuracy, {against} {chance:.1%} "
            "of always guessing the commonest class."
        )

    def table(self) -> list[list[str]]:
        if len(self.classes) > _MOST_CLASSES:
            return []
        rows = [
            [str(label), *(f"{n:,.0f}" for n in row)]
            for label, row in zip(self.classes, self.confusion, strict=True)
        ]
        return [["true \\ predicted", *map(str, self.classes)], *rows]
