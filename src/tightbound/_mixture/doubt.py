"""Bayes' rule on fitted densities is too sure far from the boundary, where their tails decide.

So where a class trails the likeliest by g nats more than the classes' sizes could explain, g
becomes k ln(1 + g / k). The order of the classes stays, and so do the odds near a boundary. An
infinite `trust` k changes nothing.
"""

from collections.abc import Callable

import numpy as np

from tightbound._estimator.reservoir import Reservoir
from tightbound._sources import Block, Source, in_memory
from tightbound._typing import Floats

_ROWS = 20_000
_LEAST_CEILING, _LEAST_TRUST = 3.0, 0.5


def tempered(logits: Floats, trust: float, priors: Floats) -> Floats:
    """Log probabilities, from each row's logits."""
    gaps = logits.max(1, keepdims=True) - logits
    if trust < np.inf:
        kept = np.minimum(gaps, np.log(priors.max() / priors.min()))
        gaps = kept + trust * np.log1p((gaps - kept) / trust)
    return -gaps - np.log(np.exp(-gaps).sum(1, keepdims=True))


def learn_trust(
    labelled: Source, logits_of: Callable[[Block], Floats], priors: Floats, n_means: int
) -> float:
    """The k that fits the labels best, but at most the rows for each mean that was fitted.

    Fitted rows show where the densities have the wrong shape, but not where they are overfitted.
    """
    sample = Reservoir.of(labelled, _ROWS)
    rows = in_memory(sample.rows.values, n_jobs=labelled.n_threads).knowing(gaps=labelled.gaps)
    logits, own = rows.map(logits_of), (np.arange(rows.n_rows), sample.rows.targets)
    trusts = np.geomspace(max(sample.weight / n_means, _LEAST_CEILING), _LEAST_TRUST, 16)
    losses = np.array([-tempered(logits, trust, priors)[own] @ sample.weights for trust in trusts])
    return float(trusts[np.argmax(losses <= losses.min() + 0.5)])
