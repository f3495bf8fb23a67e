"""A mixture of some columns: with the others integrated out, or held at given values."""

from dataclasses import replace

import numpy as np

from tightbound._mixture.components import Components, Tails
from tightbound._mixture.gaps import GapTerms
from tightbound._typing import Floats, Indices
from tightbound.variational import _linalg
from tightbound.variational._summaries import per_item


def block_of(stack: Floats, kept: Indices) -> Floats:
    return stack[:, kept] if stack.ndim == 2 else stack[:, kept[:, None], kept]


def inverse(stack: Floats) -> Floats:
    return _linalg.precisions(_linalg.whiten(stack))


def marginal(components: Components, kept: Indices) -> Components:
    """Each ρ_k, integrated over the other columns."""
    terms, n_columns = GapTerms(components), components.means.shape[1]
    others = np.setdiff1d(np.arange(n_columns), kept)
    if components.whiteners.ndim == 2:
        whiteners = components.whiteners[:, kept]
    else:
        roots = np.linalg.inv(components.whiteners)[:, kept]
        whiteners = _linalg.whiten(roots @ roots.mT)
    narrowing = _linalg.half_log_det(components.whiteners) - _linalg.half_log_det(whiteners)
    integrated = replace(
        components,
        means=components.means[:, kept],
        whiteners=whiteners,
        offsets=components.offsets + terms.heights[:, len(others)] - narrowing,
        slopes=components.slopes - 0.5 * len(others) * (components.tails is Tails.STUDENT),
        blur=terms.blur[kept],
    )
    unblurred = _linalg.diagonals(terms.precisions)[:, others] @ terms.blur[others]
    return _further(integrated, -unblurred)


def conditional(components: Components, kept: Indices, row: Floats) -> Components:
    """Each ρ_k as a function of the kept columns, with the others as they are in the row."""
    terms, centred = GapTerms(components), row - components.means
    centred[:, kept] = 0
    covariances = inverse(block_of(terms.precisions, kept))
    if covariances.ndim == 3:
        centred[:, kept] = -(covariances @ (terms.precisions[:, kept] @ centred[..., None]))[..., 0]
    held = replace(
        components,
        means=components.means[:, kept] + centred[:, kept],
        whiteners=_linalg.whiten(covariances),
        blur=terms.blur[kept],
    )
    if components.tails is Tails.COLUMNWISE_STUDENT:
        distances = np.log1p((components.whiteners * centred) ** 2).sum(1)
        return replace(held, offsets=held.offsets - held.slopes * distances)
    return _further(held, _linalg.squared_lengths(components.whiteners, centred))


def _further(components: Components, extra: Floats) -> Components:
    """With `extra` added to every ‖z‖²."""
    if components.tails is not Tails.STUDENT:
        return replace(components, offsets=components.offsets - components.slopes * extra)
    return replace(
        components,
        whiteners=components.whiteners / per_item(np.sqrt(1 + extra), components.whiteners),
        offsets=components.offsets - components.slopes * np.log1p(extra),
    )
