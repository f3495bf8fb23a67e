"""Cutting every component in two at once, each where its rows look most like two groups."""

import numpy as np

from tightbound._mixture.components import Components
from tightbound._mixture.density import drawn
from tightbound._mixture.moves import Memberships
from tightbound._mixture.tally import Tally
from tightbound._typing import Floats, Mask
from tightbound.variational import Moments


def halve(
    memberships: Memberships, variances: Floats, attempt: int, rng: np.random.Generator
) -> Tally:
    """The 2K halves, with those of component k at k and K + k. Attempts differ in how they cut."""
    fit = memberships.fit
    rows = _representatives(memberships, rng)
    origin = rows.mean(1)
    rows = rows - origin[:, None]
    whiteners = fit.state.components.whiteners
    whitened = rows @ whiteners.mT if fit.model.form.dense else rows * whiteners[:, None]
    if attempt % 3 == 2 and not fit.model.form.tied:  # a core and a halo
        radii = np.vecdot(whitened, whitened)
        side = radii > np.quantile(radii, rng.uniform(0.3, 0.8), axis=1, keepdims=True)
    else:
        views = _views(rows / np.sqrt(variances), whitened, rng)
        side = _best_cut(views, rng, noise=0.1 * min(attempt, 3))

    halves = []
    for member in (side, ~side):
        # Every row counts a little on both sides, so neither is empty or singular.
        weights = (member + 0.01) / 1.02 * (fit.tally.counts / side.shape[1])[:, None]
        weighted = rows * weights[..., None]
        second = weighted.mT @ rows if fit.model.form.dense else (weighted * rows).sum(1)
        counts = weights.sum(1)
        halves.append(Tally(counts, Moments.from_sums(counts, origin, weighted.sum(1), second)))
    return Tally.join(*halves)


def _representatives(memberships: Memberships, rng: np.random.Generator) -> Floats:
    """The same number of rows for each component, evenly drawn by their shares: (K, M, D)."""
    sample = memberships.sample
    size = min(192 + 4 * sample.n_columns, 1024)
    marks = (np.arange(size) + rng.random()) / size
    cumulatives = ((shares * sample.weights).cumsum() for shares in memberships.shares)
    chosen = [each[:-1].searchsorted(marks * each[-1]) for each in cumulatives]
    if not sample.gaps:
        return sample.values[np.array(chosen)]
    components, whiteners = memberships.fit.state.components, memberships.fit.state.whiteners
    gaussians = Components.gaussian(components.means, whiteners, components.offsets)
    return np.array(
        [drawn(sample.take(rows), gaussians[k : k + 1], rng) for k, rows in enumerate(chosen)]
    )


def _views(standardised: Floats, whitened: Floats, rng: np.random.Generator) -> Floats:
    """The rows along promising directions: (K, directions, M)."""
    n_components, size, n_columns = whitened.shape
    if n_columns == 1:
        return whitened.mT
    standardised = standardised / (np.abs(standardised).max() + 1e-300)  # its powers stay finite
    longest = rng.standard_normal((n_components, size, 1))
    for _ in range(6):  # the power method
        longest = _unit(standardised @ (standardised.mT @ longest))
    flattest = _unit(whitened @ rng.standard_normal((n_components, n_columns, 4)))
    for _ in range(6):  # two groups show as a direction of low kurtosis
        flattest = _unit(whitened @ (whitened.mT @ np.tanh(2 * flattest)))
    skewed = whitened @ (whitened.mT @ np.vecdot(whitened, whitened)[..., None])
    axes = standardised[..., rng.permutation(n_columns)[:12]]
    return np.concatenate([longest, flattest, skewed, axes], axis=2).mT


def _unit(views: Floats) -> Floats:
    """Scaled to a mean square of 1 along the rows."""
    return views / (np.sqrt((views * views).mean(1, keepdims=True)) + 1e-300)


def _best_cut(views: Floats, rng: np.random.Generator, noise: float) -> Mask:
    """The threshold and view that leave the most variance between the two sides."""
    n_components, _, size = views.shape
    # Far outliers are for births to find; here they would hide every other cut.
    views = np.clip(_unit(views.mT), -3, 3)
    views = _unit(views - views.mean(1, keepdims=True)).mT
    ordered = np.sort(views, axis=2)
    below = np.arange(1, size)
    between = ordered.cumsum(2)[..., :-1] ** 2 / (below * (size - below))
    between += noise * rng.random((*between.shape[:2], 1))
    view, cut = np.divmod(np.round(between, 9).reshape(n_components, -1).argmax(1), size - 1)
    each = np.arange(n_components)
    return views[each, view] > ordered[each, view, cut][:, None] + 1e-9
