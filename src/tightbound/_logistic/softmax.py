"""Many classes: what a row contributes when its logits are a ~ N(means, Σ).

Rows run along the last axis. Σ is classes × classes × rows or, for independent logits, classes ×
rows.
"""

import numpy as np

from tightbound._typing import Floats, Indices, Mask

TILT_STEPS, TILT_TOLERANCE = 8, 1e-5
_LARGEST_GAP = 690.0  # whose exponential is finite


def tilted_bound(
    means: Floats, covariances: Floats, targets: Indices
) -> tuple[Floats, Floats, Floats]:
    """A lower bound on E[ln softmax(a)_t], the shares p in its gradient e_t − p, and the tilt π.

    For any π, Jensen's inequality gives E[lse(a)] ≤ lse_k(μ_k + ½ Var(a_k − πᵀa)). That is least
    at π = p, the softmax of those terms, and is then exact to first order in Σ.
    """
    dense = covariances.ndim == 3
    variances = covariances.diagonal().T if dense else covariances
    tilt, log_tilt = _softmax(means)
    for step in range(TILT_STEPS):
        pulled = np.einsum("cdn,dn->cn", covariances, tilt) if dense else covariances * tilt
        spreads = variances - 2 * pulled + (tilt * pulled).sum(0)
        shares, log_shares = _softmax(means + 0.5 * spreads)
        if step == TILT_STEPS - 1 or np.abs(shares - tilt).max() < TILT_TOLERANCE:
            break
        # Setting π = p would overshoot where Σ is large; this is about Newton's step.
        stiffness = (np.maximum(tilt, shares) * spreads).sum(0)
        tilt, log_tilt = _softmax(log_tilt + (log_shares - log_tilt) / (1 + stiffness))
    own = targets.astype(np.intp), np.arange(len(targets))
    return log_shares[own] - 0.5 * spreads[own], shares, tilt


def curvatures(shares: Floats, tilt: Floats, c: Indices, d: Indices) -> Floats:
    """These entries of Σ_k p_k (e_k − π)(e_k − π)ᵀ."""
    entries = tilt[c] * (tilt - shares)[d] - shares[c] * tilt[d]
    entries[c == d] += shares
    return entries


def probabilities(means: Floats, covariances: Floats) -> Floats:
    """Close to E[softmax(a)]: each gap between two logits is shrunk as a sigmoid's would be."""
    variances, gaps = covariances.diagonal().T, means - means[:, None]
    gaps /= _shrinkage(variances[:, None] + variances - 2 * covariances)
    shares = 1 / _sum_of_exponentials(gaps)
    return shares / shares.sum(0)


def has_sure_leader(means: Floats, widest: Floats) -> Mask:
    """Whether the highest mean must win in `probabilities`, if no gap's variance is larger."""
    behind, shrinkage = means - means.max(0), _shrinkage(widest)
    second = np.where(behind < 0, behind, -_LARGEST_GAP).max(0)
    rival = _sum_of_exponentials(np.minimum(behind - second, (behind - second) / shrinkage))
    return (_sum_of_exponentials(behind / shrinkage) < rival) & ((behind == 0).sum(0) == 1)


def _shrinkage(variance: Floats) -> Floats:
    return np.sqrt(1 + np.pi / 8 * np.maximum(variance, 0))


def _sum_of_exponentials(gaps: Floats) -> Floats:
    """Over the classes. It overwrites the gaps."""
    return np.exp(gaps.clip(-_LARGEST_GAP, _LARGEST_GAP, out=gaps), out=gaps).sum(-2)


def _softmax(logits: Floats) -> tuple[Floats, Floats]:
    """The shares, and their logarithms."""
    gaps = logits - logits.max(0)
    shares = np.exp(np.maximum(gaps, -_LARGEST_GAP / 4))  # so that products are never subnormal
    mass = shares.sum(0)
    return shares / mass, gaps - np.log(mass)
