"""How many axes stand out from the noise: Minka's Laplace approximation to the evidence."""

import numpy as np
from scipy.special import gammaln

from tightbound._features.spectra import Spectrum
from tightbound._typing import Floats


def likeliest_dimension(spectrum: Spectrum, center: bool) -> int:
    """At least 1. Rows that lie exactly in a subspace have its dimension."""
    variances = spectrum.variances[spectrum.variances > 0]
    # A wide table is judged by its transpose, which has the same spectrum.
    short, long = sorted([max(spectrum.weight - center, 1.0), float(spectrum.n_varying)])
    n_axes, rest = max(round(short), len(variances)), spectrum.total - variances.sum()
    if len(variances) < 2 or (len(variances) < n_axes and rest < 1e-12 * spectrum.total):
        return max(len(variances), 1)
    unknown = n_axes - len(variances)
    padded = np.append(variances, np.full(unknown, max(rest, 0) / max(unknown, 1)))
    return 1 + int(log_evidence(padded, long, min(len(variances), n_axes - 1)).argmax())


def log_evidence(variances: Floats, n_rows: float, most: int) -> Floats:
    """For 1 … `most` axes of signal, the others sharing one variance v."""
    size, k = len(variances), np.arange(1, most + 1)
    signal, noise = variances[:most], variances[::-1].cumsum()[::-1][k] / (size - k)
    halves = (size - k + 1) / 2
    prior = (gammaln(halves) - halves * np.log(np.pi) - np.log(2)).cumsum()
    fit = -n_rows / 2 * (np.log(signal).cumsum() + (size - k) * np.log(noise))
    n_angles = size * k - k * (k + 1) / 2

    def log_gaps(larger: Floats, smaller: Floats) -> Floats:
        """Rows cannot tell closer variances apart, and a tie would make the evidence infinite."""
        return np.log(np.maximum(larger - smaller, larger / n_rows))

    # ln |Hessian| = Σ_{i ≤ k} Σ_{j > i} ln n (λ_i − λ_j)(1/λ̂_j − 1/λ̂_i), with λ̂_j = v past k.
    apart = np.triu(log_gaps(signal[:, None], variances), 1).sum(1).cumsum()
    within = np.tril(log_gaps(1 / signal[:, None], 1 / signal), -1).sum(1).cumsum()
    across = (size - k) * np.tril(log_gaps(1 / noise[:, None], 1 / signal)).sum(1)
    return (
        prior
        + fit
        + (n_angles + k) / 2 * np.log(2 * np.pi / n_rows)
        - (apart + within + across) / 2
    )
