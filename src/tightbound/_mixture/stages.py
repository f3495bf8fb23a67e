"""The three stages of the mixture pass, in the array API. The kernels must equal these.

Rows run along the last axis: `centred` is (K, D, N), and the tables that follow are (K, N).
"""

import numpy as np

from tightbound._mixture.components import Components, Tails
from tightbound._sources import beside, namespace
from tightbound._sources.libraries import at_least
from tightbound._typing import Array

_FARTHEST = 1e300


def centre(components: Components, values: Array) -> Array:
    """x − m_k, in float64."""
    # NumPy keeps the layout of its operands, and is slow along a short axis.
    columns = np.ascontiguousarray(values.T) if namespace(values) is np else values.mT
    return columns[None, :, :] - beside(values, components.means)[:, :, None]


def distances(components: Components, centred: Array, less: Array = None) -> Array:
    """With `less` taken off each Σ z²."""
    xp = namespace(centred)
    whiteners = beside(centred, components.whiteners)
    whitened = whiteners @ centred if whiteners.ndim == 3 else whiteners[:, :, None] * centred
    squares = whitened * whitened
    if components.tails is Tails.COLUMNWISE_STUDENT:
        return xp.sum(xp.log1p(squares), axis=1)
    total = xp.sum(squares, axis=1) if less is None else xp.sum(squares, axis=1) - less
    return total if components.tails is Tails.GAUSSIAN else xp.log1p(total)


def logits(components: Components, distances: Array) -> Array:
    """ln ρ, kept finite."""
    offsets, slopes = (
        beside(distances, a)[:, None] for a in (components.offsets, components.slopes)
    )
    return at_least(offsets - slopes * distances, -_FARTHEST)


def responsibilities(logits: Array, cutoff: float) -> tuple[Array, Array]:
    """r = ρ / Σ ρ and ln Σ ρ. A share below exp(cutoff) of the row's largest counts as 0."""
    xp = namespace(logits)
    largest = xp.max(logits, axis=0)
    gaps = logits - largest
    shares = xp.where(gaps > cutoff, xp.exp(at_least(gaps, cutoff)), 0.0)
    mass = xp.sum(shares, axis=0)
    return shares / mass, largest + xp.log(mass)


def pulls(components: Components, shares: Array, distances: Array) -> Array:
    """r u: how much each row counts in each component's moments."""
    if components.tails is Tails.GAUSSIAN:
        return shares
    peaks = beside(shares, components.peak_scales)[:, None]
    return shares * peaks * namespace(shares).exp(-distances)


def scatter(centred: Array, shares: Array, dense: bool) -> tuple[Array, Array]:
    """Σ s y, and Σ s y yᵀ or its diagonal."""
    xp = namespace(centred)
    weighted = centred * shares[:, None, :]
    second = weighted @ centred.mT if dense else xp.vecdot(weighted, centred)
    return xp.sum(weighted, axis=2), second
