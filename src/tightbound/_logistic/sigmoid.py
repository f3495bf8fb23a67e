"""Two classes: what a row contributes when its logit is a ~ N(mean, variance)."""

import numpy as np

from tightbound._sources import beside, namespace
from tightbound._sources.libraries import at_least, ndtr
from tightbound._typing import Array
from tightbound.variational import jaakkola_jordan_lambda

# σ(a) = Σ_i p_i Φ(a / w_i) to within 3e-9 (Monahan and Stefanski, 1992). Rows: p, and w².
NORMAL_MIXTURE = np.array(
    [
        (0.003246343272134, 1.365340806296348**-2),
        (0.051517477033972, 1.059523971016916**-2),
        (0.195077912673858, 0.830791313765644**-2),
        (0.315569823632818, 0.650732166639391**-2),
        (0.274149576158423, 0.508135425366489**-2),
        (0.131076880695470, 0.396313345166341**-2),
        (0.027912418727972, 0.308904252267995**-2),
        (0.001449567805354, 0.238212616409306**-2),
    ]
).T.copy()
NARROW = 0.05  # up to this variance a short series is as exact


def by_quadrature(margin: Array, variance: Array) -> tuple[Array, Array, Array]:
    """E[ln σ(a)], its slope E[σ(−a)] and its curvature E[σ′(a)], at E[a] = margin."""
    xp = namespace(margin)
    minor, curvature, softplus = _expectations(xp.abs(margin), variance)
    return -at_least(-margin, 0.0) - softplus, xp.where(margin > 0, minor, 1 - minor), curvature


def by_bound(margin: Array, variance: Array) -> tuple[Array, Array, Array]:
    """The same three under the Jaakkola–Jordan bound, at its best ξ."""
    xp = namespace(margin)
    xi = xp.sqrt(margin * margin + variance)
    curvature = 2 * jaakkola_jordan_lambda(xi)
    return (margin - xi) / 2 - xp.log1p(xp.exp(-xi)), 0.5 - curvature * margin, curvature


def probabilities(mean: Array, variance: Array) -> Array:
    """E[σ(−a)] and E[σ(a)], side by side. The smaller keeps its digits."""
    xp = namespace(mean)
    size = xp.abs(mean)
    minor = _by_series(size, variance)
    if xp.any(wide := variance > NARROW):
        # Far out σ(a) is eᵃ, whose expectation is exact, while the mixture's tails fall too fast.
        far = xp.exp(-at_least(size - variance / 2, 0.0))
        near = _expectations(size, variance)[0]
        minor = xp.where(wide, xp.where(size - 1.5 * variance > 10, far, near), minor)
    positive = mean > 0
    return xp.stack(
        [xp.where(positive, minor, 1 - minor), xp.where(positive, 1 - minor, minor)], axis=1
    )


def _by_series(size: Array, variance: Array) -> Array:
    """E[σ(a)] = Σ_n σ⁽²ⁿ⁾(−size) (v/2)ⁿ / n!, to n = 4. The derivatives are polynomials in σ′."""
    xp = namespace(size)
    decay, v = xp.exp(-size), xp.where(variance > NARROW, 0.0, variance)
    s = decay / (1 + decay)
    p = s * (1 - s)
    series = (1 + p * (360 * p - 60)) + v / 8 * (1 + p * (p * (5040 - 20160 * p) - 252))
    return s + p * (1 - 2 * s) * v / 2 * (1 + v / 4 * (1 - 12 * p + v / 6 * series))


def _expectations(size: Array, variance: Array) -> tuple[Array, Array, Array]:
    """E[σ(a)], E[σ′(a)] and E[ln(1 + eᵃ)], for a ~ N(−size, variance)."""
    xp = namespace(size)
    mixture = beside(size, NORMAL_MIXTURE)
    shares, widths = mixture[0, :], xp.sqrt(mixture[1, :, None] + variance)
    z = size / widths
    heights, tail = xp.exp(-0.5 * z * z) / (2 * np.pi) ** 0.5, shares @ ndtr(-z)
    return tail, shares @ (heights / widths), shares @ (heights * widths) - size * tail
