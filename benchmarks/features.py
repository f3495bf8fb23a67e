"""Scaler, PCA, gaps and `classify`, each beside its peer.

python benchmarks/features.py [scaler] [pca] [gaps] [imputing] [classify]
"""

import warnings

import numpy as np
from common import command, groups, main, seconds, table, table_path
from scipy import sparse
from sklearn import decomposition, preprocessing
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

import tightbound as tb

IMPUTED = ["banknote", "diabetes", "faithful", "gvhd", "olive", "penguins", "pima", "sonar"]
IMPUTED += ["usarrests", "vehicle"]


def with_gaps(rows, share):
    return np.where(np.random.default_rng(0).random(rows.shape) < share, np.nan, rows)


def decaying(n_rows, n_columns, offset=0.0):
    """Fifty axes whose sds fall as 1 / rank, and noise."""
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((n_rows, 50)) / np.arange(1, 51)
    rows = signal @ rng.standard_normal((50, n_columns))
    return rows + 0.1 * rng.standard_normal(rows.shape) + offset


def word_counts(n_rows, n_columns, length):
    rng = np.random.default_rng(0)
    words = rng.zipf(1.2, n_rows * length) + rng.integers(20, size=n_rows).repeat(length) * 50
    places = np.arange(n_rows).repeat(length), words % n_columns
    return sparse.csr_array((np.ones(len(words)), places), (n_rows, n_columns)).log1p()


def scaler(report):
    report.heading("Scaler.fit", "rows", "ours, ms", "scikit-learn, ms", "ratio")
    tall = decaying(1_000_000, 20, 5.0)
    cases = {
        "1M × 20": tall,
        "1M × 20, float32": tall.astype(np.float32),
        "1M × 20, 10% gaps": with_gaps(tall, 0.1),
    }
    for name, rows in cases.items():
        jobs = (
            lambda kind=kind, x=rows: kind().fit(x)
            for kind in (tb.Scaler, preprocessing.StandardScaler)
        )
        (ours, theirs), _ = seconds(*jobs)
        report.row(
            name,
            f"{ours * 1e3:.1f}",
            f"{theirs * 1e3:.0f}",
            f"{theirs / ours:.1f}",
            met=theirs > 5 * ours,
        )


def pca(report):
    """The peer is scikit-learn's fastest solver whose variances are right to 1e-6."""
    report.heading(
        "PCA.fit",
        "rows",
        "axes",
        "ours, ms",
        "peer, ms",
        "solver",
        "ratio",
        "its default, ms",
        "XᵀX, ms",
    )
    tall, others = ["covariance_eigh"], ["randomized", "arpack"]
    cases = [
        ("1M × 20", lambda: decaying(1_000_000, 20), 5, tall),
        ("100k × 500", lambda: decaying(100_000, 500), 10, tall),
        ("100k × 500, offset 100", lambda: decaying(100_000, 500, 100.0), 10, tall),
        ("mnist_5k", lambda: table("mnist_5k")[0], 50, tall + others),
        ("mnist_5k", lambda: table("mnist_5k")[0], None, [*tall, "full"]),
        ("500 × 50,000", lambda: decaying(500, 50_000), 10, others),
        ("500 × 50,000", lambda: decaying(500, 50_000), None, ["full"]),
        ("10k × 5,000", lambda: decaying(10_000, 5000), 10, others),
        ("sparse 200k × 50,000", lambda: word_counts(200_000, 50_000, 60), 20, ["arpack"]),
    ]
    for name, make, size, solvers in cases:
        rows = make()
        models = [tb.PCA(size), *(decomposition.PCA(size, svd_solver=s) for s in solvers)]
        jobs = [lambda model=model, x=rows: model.fit(x).explained_variance_ for model in models]
        (ours, *times), (exact, *found) = seconds(*jobs, repeats=4, patience=3)
        right = [np.allclose(each, exact, rtol=1e-6, atol=1e-9 * exact[0]) for each in found]
        theirs, solver = min((t, s) for t, s, ok in zip(times, solvers, right, strict=True) if ok)
        bare = seconds(lambda x=rows: x.T @ x)[0][0] if solvers == tall else None
        usual = seconds(lambda x=rows, n=size: decomposition.PCA(n).fit(x), repeats=2)[0][0]
        met = theirs > 2 * ours or (ours < 1.3 * bare if bare else theirs > ours)
        figures = (
            f"{ours * 1e3:.0f}",
            f"{theirs * 1e3:.0f}",
            solver,
            f"{theirs / ours:.1f}",
            f"{usual * 1e3:.0f}",
        )
        report.row(name, size or "all", *figures, f"{bare * 1e3:.0f}" if bare else "", met=met)


def gaps(report):
    report.heading(
        "Twenty EM steps, 300k × 8", "components", "form", "whole, ms", "10% gaps, ms", "ratio"
    )
    tb.GaussianMixture().fit(with_gaps(groups(5000, 8, 2)[0], 0.1))  # compiles
    for size, form in [(2, "full"), (5, "full"), (16, "full"), (32, "full"), (16, "diag")]:
        rows = groups(300_000, 8, size, apart=2.0)[0]
        start = {
            "weights_init": np.full(size, 1 / size),
            "means_init": rows[:size],
            "precisions_init": [np.eye(8) if form == "full" else np.ones(8)] * size,
        }
        model = tb.GaussianMixture(
            size, covariance_type=form, strategy="plain", tol=0, max_iter=20, **start
        )
        jobs = (lambda x=x, model=model: model.fit(x) for x in (rows, with_gaps(rows, 0.1)))
        (whole, gappy), _ = seconds(*jobs)
        figures = f"{whole * 1e3:.0f}", f"{gappy * 1e3:.0f}", f"{gappy / whole:.2f}"
        report.row(size, form, *figures, met=gappy < 3 * whole)


def imputing(report):
    """The mean squared error of the filled cells, on standardised columns."""
    report.heading("20% of cells removed", "table", "ours", "KNNImputer", "IterativeImputer")
    warnings.simplefilter("ignore")
    errors = []
    for name in IMPUTED:
        whole = preprocessing.scale(table(name)[0])
        rows = with_gaps(whole, 0.2)
        filled = [tb.BayesianGaussianMixture(random_state=0).fit(rows).impute(rows)]
        filled += [peer.fit_transform(rows) for peer in (KNNImputer(), IterativeImputer())]
        errors.append([np.mean((each - whole)[np.isnan(rows)] ** 2) for each in filled])
        report.row(name, *(f"{e:.3f}" for e in errors[-1]), met=errors[-1][0] < errors[-1][1])
    means = np.mean(errors, axis=0)
    report.row("mean", *(f"{e:.3f}" for e in means), met=means[0] <= means[2])


def classify(report):
    report.heading("The command, with cross-validation", "table", "seconds")
    elapsed = min(
        command("classify", table_path("adult"), "--target", "label")[0] for _ in range(2)
    )
    report.row("adult", f"{elapsed:.1f}", met=elapsed < 10)


if __name__ == "__main__":
    main(scaler, pca, gaps, imputing, classify)
