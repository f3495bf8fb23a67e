"""The one loop: pass over the rows, read the bound, update, and say why it stopped."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from itertools import count
from typing import Generic, TypeVar

from tightbound._sources import Pass, Source, single_threaded_blas
from tightbound._sources.protocol import SummaryT
from tightbound.variational._progress import Verbose, reporter

StateT = TypeVar("StateT")

_MOST_HALVINGS = 16
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Step(Generic[StateT, SummaryT]):
    """A state, what the rows say under it, and its bound."""

    number: int
    state: StateT
    summary: SummaryT
    bound: float


class Model(ABC, Generic[StateT, SummaryT]):
    """What the loop needs to know of a model. States are never changed in place."""

    @abstractmethod
    def pass_for(self, state: StateT) -> Pass[SummaryT]:
        """The E step: a function from a block of rows to its summary."""

    @abstractmethod
    def bound(self, state: StateT, summary: SummaryT) -> float:
        """The lower bound at this state, given the summary of all rows under it."""

    @abstractmethod
    def update(self, state: StateT, summary: SummaryT) -> StateT:
        """The M step: a state whose bound is no lower, unless the model has `halfway`."""

    def leap(
        self, earlier: Step[StateT, SummaryT], latest: Step[StateT, SummaryT], momentum: float
    ) -> StateT | None:
        """Optionally, b + momentum × (b − a), where a and b are the updates of the two steps."""
        return None

    def halfway(self, state: StateT, overshot: StateT) -> StateT | None:
        """For a model whose update can lower the bound: the state halfway back."""
        return None


class Stop(Enum):
    CONVERGED = "the bound stopped rising"
    OUT_OF_ITERATIONS = "max_iter was reached"
    NOT_FINITE = "the bound is not finite"
    ASKED = "the caller asked to stop"


@dataclass(frozen=True)
class Ascent(Generic[StateT, SummaryT]):
    """The last step, the bound at every step, and the reason for stopping."""

    last: Step[StateT, SummaryT]
    bounds: list[float]
    stop: Stop

    @property
    def state(self) -> StateT:
        return self.last.state

    @property
    def bound(self) -> float:
        return self.last.bound


def steps(
    model: Model[StateT, SummaryT], source: Source, start: StateT, *, accelerate: bool = False
) -> Iterator[Step[StateT, SummaryT]]:
    """Yield every step, without end. The first is at `start`.

    With `accelerate`, updates gather Nesterov's momentum. A leap that would lower the bound is
    replaced by the plain update, and the momentum starts again.
    """

    def evaluate(number: int, state: StateT) -> Step[StateT, SummaryT]:
        summary = source.reduce(model.pass_for(state))
        return Step(number, state, summary, float(model.bound(state, summary)))

    def advance(number: int, last: Step[StateT, SummaryT]) -> Step[StateT, SummaryT]:
        step = evaluate(number, model.update(last.state, last.summary))
        for _ in range(_MOST_HALVINGS):
            if step.bound >= last.bound - _ROUNDING * abs(last.bound):
                return step
            if (state := model.halfway(last.state, step.state)) is None:
                return step
            step = evaluate(number, state)
        return replace(last, number=number)

    earlier = latest = evaluate(1, start)
    run = 0
    for number in count(2):
        yield latest
        following = None
        if accelerate and run > 1:
            state = model.leap(earlier, latest, (run - 1) / (run + 2))
            following = None if state is None else evaluate(number, state)
            if following is None or not following.bound >= latest.bound:
                following, run = None, 0
        earlier = latest
        latest = following or advance(number, latest)
        run += 1


def ascend(
    model: Model[StateT, SummaryT],
    source: Source,
    start: StateT,
    *,
    max_iter: int = 1000,
    tol: float = 1e-6,
    accelerate: bool = False,
    watch: Callable[[Step[StateT, SummaryT]], bool | None] | None = None,
    verbose: Verbose = 0,
) -> Ascent[StateT, SummaryT]:
    """Raise the bound until it changes by less than `tol`, for at most `max_iter` steps.

    `verbose=1` shows progress. `watch` sees each step, and may return True to stop.
    """
    bounds: list[float] = []
    report = reporter(verbose) if verbose else None
    # A leap can land as high as it began, on the far side of the summit, so one calm step is
    # not enough.
    calm = 2 if accelerate else 1
    climb = steps(model, source, start, accelerate=accelerate)
    with single_threaded_blas():
        while True:
            step = next(climb)
            bounds.append(step.bound)
            if report:
                report(f"step {step.number}, bound {step.bound:.8g}")
            asked = watch is not None and watch(step)
            if not math.isfinite(step.bound):
                return Ascent(step, bounds, Stop.NOT_FINITE)
            if len(bounds) > calm and abs(step.bound - bounds[-1 - calm]) < calm * tol:
                return Ascent(step, bounds, Stop.CONVERGED)
            if asked or step.number >= max_iter:
                return Ascent(step, bounds, Stop.ASKED if asked else Stop.OUT_OF_ITERATIONS)
