"""Small tables with known structure."""

import numpy as np

FORMS = ["full", "tied", "diag", "tied_diag", "spherical", "tied_spherical"]


def groups(n_rows=300, n_columns=3, n_groups=3, apart=8.0, seed=0):
    """Gaussians of about unit size and random shape, `apart` from each other, and their labels."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n_rows) % n_groups)
    shapes = np.eye(n_columns) + rng.normal(
        0, 0.3 / n_columns**0.5, (n_groups, n_columns, n_columns)
    )
    centres = rng.normal(0, apart / 2, (n_groups, n_columns))
    centres[:, 0] = apart * np.arange(n_groups)
    noise = rng.standard_normal((n_rows, n_columns))
    return centres[labels] + np.einsum("ni,nij->nj", noise, shapes[labels]), labels


def start(rows, size, form="full"):
    """Arguments that fix where a fit begins."""
    precision = 1 / rows.var(0)
    precisions = {
        "full": [np.diag(precision)] * size,
        "tied": np.diag(precision),
        "diag": [precision] * size,
        "tied_diag": precision,
        "spherical": [precision.mean()] * size,
        "tied_spherical": precision.mean(),
    }
    return {
        "n_components": size,
        "covariance_type": form,
        "weights_init": np.full(size, 1 / size),
        "means_init": rows[:size].astype(np.float64),
        "precisions_init": np.array(precisions[form], dtype=np.float64),
    }


def labelled(n_rows=200, n_columns=4, n_classes=2, strength=1.0, seed=0):
    """Standard normal rows, and labels from a softmax whose logits have an sd near `strength`."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((n_rows, n_columns))
    logits = rows @ rng.normal(0, strength / n_columns**0.5, (n_columns, n_classes))
    return rows, (logits + rng.gumbel(size=logits.shape)).argmax(1)


def with_gaps(rows, share, seed=0):
    """A copy with this share of its cells missing at random."""
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)
