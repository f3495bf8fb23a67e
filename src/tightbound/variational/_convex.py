"""Local bounds by convex duality."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit

from tightbound._sources import namespace
from tightbound._typing import Array, Floats

Function = Callable[[Floats], Floats]

_GOLDEN = (5**0.5 - 1) / 2


def conjugate(f: Function, domain: tuple[float, float], *, concave: bool = False) -> Function:
    """g(η) = max_x {ηx − f(x)} for a convex f, or the minimum for a concave one.

    x ranges over the finite `domain`. Both f and g work elementwise on arrays.
    """
    sign = -1.0 if concave else 1.0

    def g(slope: Floats) -> Floats:
        slope = np.asarray(slope, dtype=np.float64)
        low, high = np.full(slope.shape, float(domain[0])), np.full(slope.shape, float(domain[1]))
        for _ in range(80):  # golden sections, of every slope's interval at once
            left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
            rising = sign * (slope * (right - left) - f(right) + f(left)) > 0
            low, high = np.where(rising, left, low), np.where(rising, high, right)
        return slope * low - f(low)

    return g


def tangent_bound(
    f: Function, slope: ArrayLike, domain: tuple[float, float], *, concave: bool = False
) -> Function:
    """x ↦ ηx − g(η): the line of this slope that touches f, below it if f is convex."""
    slopes = np.asarray(slope, dtype=np.float64)
    drop = conjugate(f, domain, concave=concave)(slopes)
    return lambda x: slopes * x - drop


def jaakkola_jordan_lambda(xi: Array) -> Array:
    """λ(ξ) = tanh(ξ/2) / (4ξ), which is 1/8 at 0."""
    xi = xi if hasattr(xi, "shape") else np.asarray(xi, dtype=np.float64)
    xp = namespace(xi)
    size = xp.maximum(xp.abs(xi), 1e-100)
    return xp.tanh(size / 2) / size / 4


def log_sigmoid_bound(x: ArrayLike, xi: ArrayLike) -> Floats:
    """ln σ(ξ) + (x − ξ)/2 − λ(ξ)(x² − ξ²), which is at most ln σ(x), and equals it at x = ±ξ."""
    at, touch = np.asarray(x, dtype=np.float64), np.abs(np.asarray(xi, dtype=np.float64))
    return log_expit(touch) + (at - touch) * (0.5 - jaakkola_jordan_lambda(touch) * (at + touch))
