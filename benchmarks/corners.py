"""Every method, through every interface, from one row to ten million, beside the fastest peer.

python benchmarks/corners.py [methods commands]
"""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import command, groups, main, seconds
from sklearn import compose, decomposition, discriminant_analysis, impute, linear_model, mixture
from sklearn.base import clone
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearnex import decomposition as intel_decomposition
from sklearnex import linear_model as intel_linear

import tightbound as tb

warnings.simplefilter("ignore")  # the peers' own

SIZES = 1, 100, 10_000, 1_000_000, 10_000_000
NAMES = [f"c{j}" for j in range(11)]
STEPS = {"n_components": 4, "max_iter": 5, "tol": 0, "random_state": 0}
LOGISTIC = linear_model.LogisticRegression(), intel_linear.LogisticRegression()
ENCODER = compose.make_column_transformer(
    (OneHotEncoder(drop="first", sparse_output=False), [0]), remainder=impute.SimpleImputer()
)

# The name, ours, the peers, the number of classes, and the methods that do equal work.
FEATURES = [
    ("`Scaler`", tb.Scaler(), [StandardScaler()], 0, "fit transform inverse_transform"),
    (
        "`PCA`",
        tb.PCA(3),
        [decomposition.PCA(3), intel_decomposition.PCA(3)],
        0,
        "fit transform fit_transform",
    ),
    ("`TableEncoder`", tb.TableEncoder(reference={"c0": "0"}), [ENCODER], 0, "fit transform"),
    (
        "`GaussianMixture`, plain",
        tb.GaussianMixture(strategy="plain", **STEPS),
        [mixture.GaussianMixture(**STEPS)],
        0,
        "fit predict score_samples sample",
    ),
    (
        "`BayesianGaussianMixture`, plain",
        tb.BayesianGaussianMixture(strategy="plain", **STEPS),
        [mixture.BayesianGaussianMixture(**STEPS)],
        0,
        "fit predict_proba",
    ),
    ("`MixtureClustering`", tb.MixtureClustering(4), [mixture.GaussianMixture(4)], 0, "predict"),
    (
        "`MixtureClassifier`",
        tb.MixtureClassifier(1, covariance_type="full"),
        [discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=0.01)],
        4,
        "predict predict_proba",
    ),
    ("Logistic, 2 classes", tb.BayesianLogisticRegression(), LOGISTIC, 2, "predict predict_proba"),
    ("Logistic, 4 classes", tb.BayesianLogisticRegression(), LOGISTIC, 4, "predict predict_proba"),
]
INTERFACES = list(product(["array", "pandas", "polars"], [np.float64, np.float32]))


def held_as(rows, library, dtype):
    rows = rows.astype(dtype, copy=False)
    if library == "array":
        return rows
    return pd.DataFrame(rows, columns=NAMES) if library == "pandas" else pl.DataFrame(rows, NAMES)


def ratios(models, method, rows, labels, interfaces):
    """How many times as long the fastest peer takes, through each interface."""
    for interface in interfaces:
        X = held_as(rows[0], *interface)
        if "fit" in method:
            jobs = [partial(getattr(clone(model), method), X) for model in models]
        else:
            fitted = (clone(m).fit(held_as(rows[1], *interface), labels) for m in models)
            argument = len(X) if method == "sample" else X
            jobs = [partial(getattr(model, method), argument) for model in fitted]
        us, *peers = seconds(*jobs, repeats=2, patience=0.6, pause=0.02)[0]
        yield min(peers) / us


def shown(ratio):
    return f"{ratio:.{int(ratio < 10)}f}"


def methods(report):
    title = (
        "× the fastest peer: the least and the most over arrays, pandas and polars, in both types"
    )
    report.heading(title, "estimator", "method", *(f"{n:,}" for n in SIZES))
    numbers, labels = groups(SIZES[-1], len(NAMES), 4, apart=0.6)
    for name, ours, peers, n_classes, wanted in FEATURES:
        encodes = isinstance(ours, tb.TableEncoder)  # its first column holds levels
        rows = np.c_[labels, numbers[:, 1:]] if encodes else numbers
        for method in wanted.split():
            cells, least = [], np.inf
            for size in SIZES:
                if size == 1 and "fit" in method:
                    cells.append("")
                    continue
                slow = method == "fit" and "Mixture" in name and size > 10_000
                chosen = INTERFACES[:1] if slow else INTERFACES[:: 1 + 2 * (size == SIZES[-1])]
                chosen = INTERFACES[2::3] if encodes else chosen
                targets = labels[:5000] % n_classes if n_classes else None
                parts = rows[:size], rows[:5000]
                found = list(ratios([ours, *peers], method, parts, targets, chosen))
                cells.append("–".join(dict.fromkeys(shown(f(found)) for f in (min, max))))
                least = min(least, *found)
            # Averaging over a posterior is allowed twice the time of a point estimate.
            allowed = 0.5 if "Logistic" in name and method == "predict_proba" else 1
            report.row(name, f"`{method}`", *cells, met=least >= allowed)


SCRIPT = """
import sys, polars as pl
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
table = pl.read_csv(sys.argv[1])
X, y = table.drop("label").to_numpy(), table["label"].to_numpy()
{}
table.hstack(pl.DataFrame(results)).write_csv(sys.argv[2])
"""
BY_HAND = {
    "reduce -d 3 --ignore label": """
from sklearn.decomposition import PCA
results = make_pipeline(StandardScaler(), PCA(3)).fit_transform(X)
""",
    "cluster -k 4 --covariance full --ignore label": """
from sklearn.mixture import GaussianMixture
model = GaussianMixture(4, random_state=0).fit(X)
results = [model.predict(X), model.predict_proba(X).max(1), model.score_samples(X)]
""",
    "classify --target label": """
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
model = make_pipeline(StandardScaler(), LogisticRegression())
cross_val_predict(model, X, y, method="predict_proba")
results = model.fit(X, y).predict_proba(X)
""",
}


def commands(report):
    sizes = 100, 10_000, 1_000_000
    title = "From CSV to CSV: seconds, and × a script on polars and scikit-learn"
    report.heading(title, "command", *(f"{n:,}" for n in sizes))
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            rows, labels = groups(size, len(NAMES), 4, apart=0.6)
            frame = pl.DataFrame(rows.round(4), NAMES).with_columns(label=labels)
            frame.write_csv(Path(folder, f"{size}.csv"))
        for line, code in BY_HAND.items():
            (name, *options), cells = line.split(), []
            for size in sizes:
                file, out = Path(folder, f"{size}.csv"), Path(folder, "out.csv")
                script = [sys.executable, "-c", SCRIPT.format(code), file, out]
                jobs = (
                    partial(command, name, file, *options, "--out", out),
                    partial(subprocess.check_call, script),
                )
                us, them = seconds(*jobs, repeats=3)[0]
                cells.append(f"{us:.1f}, {them / us:.1f}×")
            report.row(f"`{line.removesuffix(' --ignore label')}`", *cells)


if __name__ == "__main__":
    main(methods, commands)
