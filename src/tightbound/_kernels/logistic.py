"""The two-class logistic pass under a dense covariance, a tile at a time.

`columns` has a row of ones after the data if there is an intercept. With y = φ − origin, a row's
logit has the mean slopes · y and the variance ‖root y‖².
"""

from typing import Any

from tightbound._kernels.compiling import stage
from tightbound._kernels.distances import dense_distances
from tightbound._kernels.elementary import exp, log1p, mills_ratio, sqrt
from tightbound._kernels.scatter import scatter_dense, scatter_diagonal
from tightbound._kernels.simd import (
    bits_above,
    filled,
    item,
    lanes,
    pack,
    store,
    total,
    where_above,
)
from tightbound._kernels.tiles import TILE, load_columns, load_numbers
from tightbound._typing import Floats


@stage
def _logit(
    columns: Floats,
    at: int,
    origin: Floats,
    root: Floats,
    slopes: Floats,
    centred: Floats,
    spare: Floats,
) -> tuple[Any, Any]:
    dense_distances(columns, at, at + 1, origin, root, centred, spare)
    variance = pack(spare, (0, at))
    mean = filled(variance, 0.0)
    for j in range(slopes.shape[0]):
        mean += pack(centred, (j, 0)) * item(slopes, j)
    return mean, variance


@stage
def _decay(x: Any) -> Any:
    """exp(−x), for x ≥ 0."""
    return where_above(x, 690.0, 0.0, exp(0.0 - x))


@stage
def _expectations(size: Any, variance: Any, mixture: Floats) -> tuple[Any, Any, Any]:
    """E[σ(a)], E[σ′(a)] and E[ln(1 + eᵃ)], for a ~ N(−size, variance)."""
    sigmoid = slope = softplus = filled(size, 0.0)
    for i in range(mixture.shape[1]):
        width = sqrt(variance + item(mixture, (1, i)))
        inverse = 1.0 / width
        z = size * inverse
        height = _decay(z * z * 0.5) * (item(mixture, (0, i)) * 0.3989422804014327)
        tail = height * mills_ratio(z)
        sigmoid += tail
        slope += height * inverse
        softplus += height * width - size * tail
    return sigmoid, slope, softplus


@stage
def _by_series(size: Any, v: Any) -> Any:
    decay = _decay(size)
    s = decay / (decay + 1.0)
    p = s * (1.0 - s)
    last = v * 0.125 * (p * (p * (5040.0 - p * 20160.0) - 252.0) + 1.0)
    series = 1.0 - p * 12.0 + v * (1 / 6) * (p * (p * 360.0 - 60.0) + 1.0 + last)
    return s + p * (0.5 - s) * v * (v * 0.25 * series + 1.0)


def summarise(
    x: Floats,
    weights: Floats,
    targets: Floats,
    origin: Floats,
    root: Floats,
    slopes: Floats,
    mixture: Floats,
    columns: Floats,
    centred: Floats,
    spare: Floats,
    gradients: Floats,
    curvatures: Floats,
    value: Floats,
    gradient: Floats,
    curvature: Floats,
    unused_first: Floats,
    unused_second: Floats,
) -> None:
    """Add to value, gradient and curvature. An empty `mixture` means the Jaakkola–Jordan bound."""
    zero = filled(pack(gradients, 0), 0.0)
    for start in range(0, x.shape[0], TILE):
        size = min(TILE, x.shape[0] - start)
        padded = load_columns(x, start, size, columns)
        load_numbers(weights, start, size, padded, curvatures)
        load_numbers(targets, start, size, padded, gradients)
        values = zero
        for at in range(0, padded, lanes(zero)):
            mean, variance = _logit(columns, at, origin, root, slopes, centred, spare)
            weight, sign = pack(curvatures, at), pack(gradients, at) * 2.0 - 1.0
            margin = sign * mean
            if mixture.shape[1]:
                magnitude = where_above(margin, 0.0, margin, 0.0 - margin)
                minor, bend, softplus = _expectations(magnitude, variance, mixture)
                values += weight * (where_above(margin, 0.0, 0.0, margin) - softplus)
                error = where_above(margin, 0.0, minor, 1.0 - minor)
            else:
                xi = sqrt(mean * mean + variance + 1e-200)
                decay = _decay(xi)
                bend = (1.0 - decay) / ((1.0 + decay) * xi * 2.0)
                bend = where_above(xi, 1e-3, bend, 0.25 - xi * xi * (1 / 48))
                values += weight * ((margin - xi) * 0.5 - log1p(decay))
                error = 0.5 - bend * margin
            store(gradients, at, weight * sign * error)
            store(curvatures, at, weight * bend)
        value[0] += total(values)
        scatter_diagonal(columns, padded, gradients, 0, origin, gradient, unused_second)
        scatter_dense(columns, padded, curvatures, 0, origin, unused_first, curvature)


def evaluate(
    x: Floats,
    narrow: float,
    origin: Floats,
    root: Floats,
    slopes: Floats,
    mixture: Floats,
    columns: Floats,
    centred: Floats,
    spare: Floats,
    out: Floats,
) -> None:
    """Each row's probabilities of the two classes."""
    for start in range(0, x.shape[0], TILE):
        size = min(TILE, x.shape[0] - start)
        for at in range(0, load_columns(x, start, size, columns), lanes(pack(spare, (0, 0)))):
            mean, variance = _logit(columns, at, origin, root, slopes, centred, spare)
            magnitude = where_above(mean, 0.0, mean, 0.0 - mean)
            minor = _by_series(magnitude, variance)
            if bits_above(variance, narrow):
                far = _decay(magnitude - variance * 0.5)
                near = _expectations(magnitude, variance, mixture)[0]
                wide = where_above(magnitude - variance * 1.5, 10.0, far, near)
                minor = where_above(variance, narrow, wide, minor)
            store(spare, (0, at), where_above(mean, 0.0, minor, 1.0 - minor))
            store(spare, (1, at), where_above(mean, 0.0, 1.0 - minor, minor))
        for n in range(size):
            store(out, (start + n, 0), item(spare, (0, n)))
            store(out, (start + n, 1), item(spare, (1, n)))
