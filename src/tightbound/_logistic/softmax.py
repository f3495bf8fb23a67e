"""Many classes: what a row contributes when its logits are a ~ N(means, Σ).

Σ is rows × classes × classes or, for independent logits, rows × classes.
"""

import numpy as np

from tightbound._typing import Floats, Indices

_TILT_STEPS = 8


def tilted_bound(
    means: Floats, covariances: Floats, targets: Indices
) -> tuple[Floats, Floats, Floats]:
    """A lower bound on E[ln softmax(a)_t], the shares p in its gradient e_t − p, and the tilt π.

    For any π, Jensen's inequality gives E[lse(a)] ≤ lse_k(μ_k + ½ Var(a_k − πᵀa)). That is least
    at π = p, the softmax of those terms, and is then exact to first order in Σ.
    """
    dense = covariances.ndim == 3
    variances = covariances.diagonal(0, 1, 2) if dense else covariances
    log_tilt = _log_softmax(means)
    for step in range(_TILT_STEPS):
        tilt = np.exp(log_tilt)
        pulled = (covariances @ tilt[..., None])[..., 0] if dense else covariances * tilt
        spreads = variances - 2 * pulled + np.vecdot(tilt, pulled)[:, None]
        logits = means + 0.5 * spreads
        log_shares = _log_softmax(logits)
        shares = np.exp(log_shares)
        if step == _TILT_STEPS - 1 or np.abs(shares - tilt).max() < 1e-5:
            break
        # Setting π = p would overshoot where Σ is large; this is about Newton's step.
        stiffness = np.vecdot(np.maximum(tilt, shares), spreads)[:, None]
        log_tilt = _log_softmax(log_tilt + (log_shares - log_tilt) / (1 + stiffness))
    rows = np.arange(len(means))
    return log_shares[rows, targets] - 0.5 * spreads[rows, targets], shares, tilt


def curvatures(shares: Floats, tilt: Floats, first: int) -> Floats:
    """Row `first` of Σ_k p_k (e_k − π)(e_k − π)ᵀ, from the diagonal on."""
    p, pi = shares[:, first:], tilt[:, first:]
    row = pi[:, :1] * (pi - p) - p[:, :1] * pi
    row[:, 0] += p[:, 0]
    return row


def log_probabilities(means: Floats, covariances: Floats) -> Floats:
    """Close to ln E[softmax(a)]: each gap between two logits is shrunk as a sigmoid's would be."""
    variances = covariances.diagonal(0, 1, 2)
    spreads = np.maximum(variances[:, :, None] + variances[:, None] - 2 * covariances, 0)
    gaps = (means[:, None] - means[:, :, None]) / np.sqrt(1 + np.pi / 8 * spreads)
    return _log_softmax(-_log_sum_exp(gaps)[..., 0])


def _log_sum_exp(logits: Floats) -> Floats:
    largest = logits.max(-1, keepdims=True)
    return largest + np.log(np.exp(logits - largest).sum(-1, keepdims=True))


def _log_softmax(logits: Floats) -> Floats:
    return logits - _log_sum_exp(logits)
