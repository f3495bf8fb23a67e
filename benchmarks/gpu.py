"""An EM step on an NVIDIA GPU, beside torchgmm.

python benchmarks/gpu.py
"""

import logging
import warnings

import numpy as np
import torch
from common import groups, main, seconds
from torchgmm.bayes import GaussianMixture as TorchMixture

import tightbound as tb

SHAPES = [(4_000_000, 2, 10), (2_000_000, 8, 16), (1_000_000, 16, 32), (500_000, 64, 16)]
SHAPES += [(100_000, 128, 10)]
FEW, MANY = 2, 22


def step_seconds(fit):
    """The difference between a long fit and a short one leaves out what each does only once."""

    def finished(n_steps):
        fit(n_steps)
        torch.cuda.synchronize()

    finished(FEW)
    (few, many), _ = seconds(lambda: finished(FEW), lambda: finished(MANY), repeats=2)
    return (many - few) / (MANY - FEW)


def compare(X, size, form):
    means, n_columns = X[:size].cpu(), X.shape[1]
    start = {"means_init": means.numpy(), "weights_init": np.full(size, 1 / size)}
    start["precisions_init"] = [np.eye(n_columns) if form == "full" else np.ones(n_columns)] * size
    quiet = {"enable_progress_bar": False, "precision": 8 * X.element_size(), "accelerator": "gpu"}

    def ours(n_steps):
        options = {"covariance_type": form, "strategy": "plain", "tol": 0, "max_iter": n_steps}
        tb.GaussianMixture(size, **options, **start).fit(X)

    def theirs(n_steps):
        options = {"init_means": means, "convergence_tolerance": 0, "covariance_type": form}
        TorchMixture(size, **options, trainer_params=quiet | {"max_epochs": n_steps}).fit(X)

    return step_seconds(ours), step_seconds(theirs)


def steps(report):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    title = f"An EM step on {torch.cuda.get_device_name()}"
    report.heading(title, "N, D, K", "form", "type", "ours, ms", "torchgmm, ms", "ratio")
    for shape in SHAPES:
        rows = groups(*shape, apart=2.0)[0]
        for form, dtype in [("full", "float32"), ("full", "float64"), ("diag", "float32")]:
            ours, theirs = compare(torch.tensor(rows.astype(dtype), device="cuda"), shape[2], form)
            figures = f"{ours * 1e3:.2f}", f"{theirs * 1e3:.1f}", f"{theirs / ours:.1f}"
            report.row(
                ", ".join(f"{n:,}" for n in shape), form, dtype, *figures, met=theirs > 2 * ours
            )


if __name__ == "__main__":
    main(steps)
