"""The second stage of the mixture pass: from a pack's distances to its shares, in place."""

from typing import Any

from tightbound._kernels.compiling import stage
from tightbound._kernels.elementary import exp, larger, log1p
from tightbound._kernels.simd import filled, item, pack, store, where_above
from tightbound._typing import Floats


@stage
def soften(table: Floats, at: int, farthest: float, pulls: Floats) -> None:
    """Student-t tails: d becomes ln(1 + d), and the row pulls on the component by 1 / (1 + d)."""
    limit = filled(pack(table, (0, at)), farthest)
    for k in range(table.shape[0]):
        distance = pack(table, (k, at))
        distance = where_above(limit, distance, distance, limit)
        store(table, (k, at), log1p(distance))
        if pulls.shape[0]:
            store(pulls, (k, at), 1.0 / (distance + 1.0))


@stage
def to_logits(table: Floats, at: int, offsets: Floats, slopes: Floats, farthest: float) -> Any:
    """d becomes offset − slope × d, kept finite. Returns the largest of each row."""
    lowest = filled(pack(table, (0, at)), -farthest)
    largest = lowest
    for k in range(table.shape[0]):
        logit = item(offsets, k) - pack(table, (k, at)) * item(slopes, k)
        logit = larger(logit, lowest)
        store(table, (k, at), logit)
        largest = larger(logit, largest)
    return largest


@stage
def first_largest(table: Floats, at: int, largest: Any) -> Any:
    """The index of each row's largest logit, as a float."""
    index = filled(largest, 0.0)
    for k in range(table.shape[0] - 1, -1, -1):
        index = where_above(largest, pack(table, (k, at)), index, k)
    return index


@stage
def exponentiate(table: Floats, at: int, largest: Any, cutoff: float) -> tuple[Any, Any]:
    """Logits become e = exp(logit − largest), or 0 below the cutoff. Returns Σ e and Σ e ln e."""
    mass = moment = filled(largest, 0.0)
    for k in range(table.shape[0]):
        gap = pack(table, (k, at)) - largest
        share = where_above(gap, cutoff, exp(gap), 0.0)
        store(table, (k, at), share)
        mass += share
        moment += share * gap
    return mass, moment
