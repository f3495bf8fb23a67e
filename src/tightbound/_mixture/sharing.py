"""Sharing unlabelled rows among the classes, and telling whether that has led them astray."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tightbound._mixture.classes import Classes, ClassLogits, ClassPass, PartlyLabelled
from tightbound._mixture.fit import Fit
from tightbound._mixture.grouping import Setting
from tightbound._sources import Block, Source
from tightbound._typing import Floats
from tightbound.variational import ascend

_LEAST_SHARE = 0.01  # of an unlabelled row, for the search of a class to see it
_MOST_LOST, _MOST_SWAYED = 0.1, 0.3  # of the labelled rows, and of the others


class Shared(NamedTuple):
    fits: list[Fit]
    counts: Floats
    last_pass: ClassPass


@dataclass(frozen=True)
class Sharing:
    rows: Source
    setting: Setting

    def climbed(self, fits: list[Fit]) -> Shared:
        model, view = (
            PartlyLabelled([fit.model for fit in fits]),
            self.setting.space.view(self.rows),
        )
        mixing = model.prior.updated(np.array([fit.weight for fit in fits]))
        start = Classes([fit.state for fit in fits], mixing)
        last = ascend(model, view, start, max_iter=200, tol=1e-4 * self.rows.census.weight).last
        parts = zip(fits, last.state.states, last.summary.each, strict=True)
        moved = [fit.moved_to(state, sums) for fit, state, sums in parts]
        return Shared(moved, last.summary.counts, model.pass_for(last.state))

    def members(self, shared: Shared) -> list[Source]:
        """For each class, the rows weighed by their shares of it."""
        space, last_pass = self.setting.space, shared.last_pass

        def of_class(c: int) -> Source:
            def factors(block: Block) -> Floats:
                shares = last_pass.shares(block._replace(values=space.forward(block.values)))[:, c]
                return shares * (shares > _LEAST_SHARE)

            return self.rows.reweighed(factors)

        return [of_class(c) for c in range(len(shared.fits))]

    def is_faithful(self, before: list[Fit], after: list[Fit]) -> bool:
        """Whether few rows would now be put in another class."""
        old, new = (
            ClassLogits([fit.state.components for fit in fits], np.zeros(len(fits)))
            for fits in (before, after)
        )

        def count(block: Block) -> Floats:
            moved = old(block).argmax(1) != new(block).argmax(1)
            return np.bincount(2 * (block.targets < 0) + moved, block.weights, 4).reshape(2, 2)

        counts = self.setting.space.view(self.rows).reduce(count)
        return bool((counts[:, 1] <= counts.sum(1) * [_MOST_LOST, _MOST_SWAYED]).all())
