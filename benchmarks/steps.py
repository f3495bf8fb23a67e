"""Equal work: the same start and the same steps as oneDAL and scikit-learn, with answers compared.

python benchmarks/steps.py [grid small full diagonal variational single prediction memory first_call
                            command]
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import daal4py
import numpy as np
from common import groups, main, seconds, table, table_path
from peak import multiply_adds_a_second
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning

import tightbound as tb

STEPS = 10
APART = [
    (1_000_000, 1, 10),
    (1_000_000, 2, 10),
    (500_000, 8, 16),
    (200_000, 16, 32),
    (100_000, 64, 16),
    (20_000, 256, 10),
    (700_001, 3, 7),
    (300_007, 5, 3),
    (150_001, 11, 23),
    (100_003, 27, 5),
    (50_021, 45, 9),
]
OVERLAPPING = [(1_000_000, 2, 10), (500_000, 8, 16), (100_000, 19, 13), (50_000, 64, 8)]

warnings.simplefilter("ignore", ConvergenceWarning)


def cases(shapes=APART, overlapping=OVERLAPPING, tables=(("letter", 26), ("gvhd", 12))):
    for n, d, k in shapes:
        yield f"{n:,} × {d}, K = {k}", groups(n, d, k)[0], k
    for n, d, k in overlapping:
        yield f"{n:,} × {d}, K = {k}, overlapping", groups(n, d, k, apart=d**-0.5)[0], k
    for name, k in tables:
        rows = table(name)[0]
        yield f"`{name}`, {len(rows):,} × {rows.shape[1]}, K = {k}", rows, k


def start(rows, k, form):
    """Equal weights, means near random rows, and the columns' own variances."""
    chosen = rows[np.random.default_rng(1).choice(len(rows), k, replace=False)]
    precision = 1 / rows.var(0)
    return {
        "n_components": k,
        "covariance_type": form,
        "weights_init": np.full(k, 1 / k),
        "means_init": (chosen + rows.mean(0)) / 2,
        "precisions_init": np.array([np.diag(precision) if form == "full" else precision] * k),
        "max_iter": STEPS,
        "tol": 0,
    }


def ours(rows, arguments, estimator=tb.GaussianMixture):
    return estimator(strategy="plain", **arguments).fit(rows).means_


def scikit_learn(rows, arguments):
    return mixture.GaussianMixture(**arguments).fit(rows).means_


def onedal_fit(rows, arguments):
    full = arguments["covariance_type"] == "full"
    covariances = [np.linalg.inv(p) if full else 1 / p[None] for p in arguments["precisions_init"]]
    algorithm = daal4py.em_gmm(
        arguments["n_components"],
        maxIterations=arguments["max_iter"],
        accuracyThreshold=0.0,
        covarianceStorage="full" if full else "diagonal",
    )
    return algorithm.compute(
        rows, arguments["weights_init"][None], arguments["means_init"], covariances
    )


def onedal(rows, arguments):
    try:
        return onedal_fit(rows, arguments).means
    except RuntimeError:
        return None


def equal_work(rows, k, form, labels=None):
    """oneDAL adds nothing to the variances, and stops once the likelihood stands still.

    With `labels`, each group starts with a component like itself, so that none collapses.
    """
    arguments = start(rows, k, form)
    if labels is not None:
        arguments["means_init"] = np.array([rows[labels == n].mean(0) for n in range(k)])
        arguments["precisions_init"] = np.array([np.eye(rows.shape[1])] * k)
    try:
        n_steps = int(onedal_fit(rows, arguments).nIterations[0, 0])
        exact = {**arguments, "reg_covar": 0, "max_iter": n_steps}
        ours(rows, exact)
    except (RuntimeError, ValueError):  # a component collapses
        return arguments
    return exact


def compare(report, title, form, chosen_cases):
    report.heading(
        title, "rows × columns", "ours, ms", "× oneDAL", "× scikit-learn", "means differ by"
    )
    for name, rows, k in chosen_cases:
        arguments = equal_work(rows, k, form)
        jobs = (partial(fit, rows, arguments) for fit in (ours, onedal, scikit_learn))
        (us, dal, sk), (means, *others) = seconds(*jobs, patience=3)
        failed = others[0] is None
        # Once a component collapses oneDAL mends it in its own way, and the paths part.
        alike = others if not failed and "reg_covar" in arguments else others[1:]
        gap = max(np.abs((means - other) / rows.std(0)).max() for other in alike)
        met = gap < 1e-6 and (sk / us >= 4 if failed else dal / us >= 2)
        ratio = "fails" if failed else f"{dal / us:.1f}"
        report.row(name, f"{us * 1e3:.3g}", ratio, f"{sk / us:.0f}", f"{gap:.0e}", met=met)


def full(report):
    compare(report, "Ten EM steps, full covariance", "full", cases())


def against_onedal(n, d, k, apart):
    """Our seconds for a step, and how many times as long oneDAL takes."""
    rows = groups(n, d, k, apart=apart)[0]
    if "reg_covar" not in (arguments := equal_work(rows, k, "full")):
        arguments = equal_work(rows, k, "full", groups(n, d, k, apart=apart)[1])
    jobs = (partial(fit, rows, arguments) for fit in (ours, onedal))
    (us, dal), (means, theirs) = seconds(*jobs, repeats=3, patience=0.8, pause=0.03)
    assert np.abs((means - theirs) / rows.std(0)).max() < 1e-6
    return us / arguments["max_iter"], dal / us


def grid(report):
    """A row costs a component two triangles, four operations a column, and an exponential."""
    sizes, ratios, peak = (2, 3, 8, 30, 100), [], multiply_adds_a_second()
    title = (
        f"× oneDAL, apart / overlapping, and the share of {peak / 1e9:.0f}G multiply-adds a second"
    )
    report.heading(title, "columns", *(f"K = {k}" for k in sizes))
    for d in (1, 2, 3, 6, 9, 16, 30, 55, 100):
        cells = []
        for k in sizes:
            n = int(np.clip(4e8 / (k * (d * d + 30)), max(20_000, 4 * k * d), 1e6))
            steps, both = zip(*(against_onedal(n, d, k, a) for a in (4, d**-0.5)), strict=True)
            shares = (n * k * (d * (d + 1) + 4 * d + 20) / step / peak for step in steps)
            cells.append("{:.1f} / {:.1f}, {:.0%} / {:.0%}".format(*both, *shares))
            ratios += both
        report.row(d, *cells, met=min(ratios[-2 * len(sizes) :]) >= 2)
    mean = np.exp(np.log(ratios).mean())
    report.row("all", f"geometric mean {mean:.2f}", f"least {min(ratios):.2f}", met=mean >= 3)


def small(report):
    shapes = (1, 2), (2, 3), (4, 12), (20, 4)
    report.heading("Ten steps: ms, and × oneDAL", "rows", *(f"D = {d}, K = {k}" for d, k in shapes))
    for n in (1000, 10_000, 100_000, 10_000_000):
        found = (against_onedal(n, d, k, 2 * d**-0.5) for d, k in shapes)
        report.row(f"{n:,}", *(f"{step * 1e4:.3g}, {ratio:.1f}×" for step, ratio in found))


def diagonal(report):
    chosen = cases(APART[1:5] + APART[8:9], OVERLAPPING[1:3], [("gvhd", 12)])
    compare(report, "Ten EM steps, diagonal", "diag", chosen)


def variational(report):
    report.heading("One more step", "rows × columns", "EM, ms", "variational, ms", "ratio")
    for name, rows, k in cases(APART[1:5], OVERLAPPING[1:2], ()):
        jobs = [
            partial(ours, rows, {**start(rows, k, "full"), "max_iter": steps}, estimator)
            for estimator in (tb.GaussianMixture, tb.BayesianGaussianMixture)
            for steps in (10, 50)
        ]
        times = seconds(*jobs)[0]
        em, bayes = (times[1] - times[0]) / 40, (times[3] - times[2]) / 40
        report.row(
            name, f"{em * 1e3:.1f}", f"{bayes * 1e3:.1f}", f"{bayes / em:.2f}", met=bayes < 1.1 * em
        )


def single(report):
    report.heading("Ten EM steps in float32", "rows × columns", "ours, ms", "× float64")
    for name, rows, k in cases(APART[1:5], (), ()):
        arguments = start(rows, k, "full")
        jobs = (partial(ours, x, arguments) for x in (rows.astype(np.float32), rows))
        narrow, wide = seconds(*jobs)[0]
        report.row(name, f"{narrow * 1e3:.0f}", f"{wide / narrow:.1f}")


def prediction(report):
    methods = "predict", "score_samples", "predict_proba"
    report.heading("1M rows: ms, and × scikit-learn", "model", *(f"`{m}`" for m in methods))
    for name, form, d, k in [
        ("GaussianMixture", "full", 2, 3),
        ("GaussianMixture", "full", 8, 16),
        ("GaussianMixture", "full", 32, 8),
        ("GaussianMixture", "diag", 8, 16),
        ("BayesianGaussianMixture", "full", 8, 16),
        ("BayesianGaussianMixture", "diag", 8, 16),
    ]:
        rows = groups(1_000_000, d, k)[0]
        models = [
            getattr(library, name)(n_components=k, covariance_type=form, random_state=0).fit(
                rows[:5000]
            )
            for library in (tb, mixture)
        ]
        times = [
            seconds(*(partial(getattr(m, method), rows) for m in models), patience=2)[0]
            for method in methods
        ]
        cells = (f"{us * 1e3:.0f}, {sk / us:.0f}×" for us, sk in times)
        met = all(sk / us >= 10 for us, sk in times[:2])
        report.row(f"`{name}`, {form}, D = {d}, K = {k}", *cells, met=met)


MEASURE_MEMORY = """
import sys, numpy as np, tightbound as tb
def megabytes(key):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if key in line) / 1024
order, name, strategy = sys.argv[1:]
rng = np.random.default_rng(0)
rows, centres = np.empty((10_000_000, 8), order=order), rng.normal(0, 4, (32, 8))
for part in np.split(rows, 1000):
    part[:] = centres[rng.integers(32, size=len(part))] + rng.standard_normal(part.shape)
plain = {"max_iter": 10, "tol": 0} if strategy == "plain" else {}
model = getattr(tb, name)(32, strategy=strategy, random_state=0, **plain)
model.fit(rows[:2000])  # loads the libraries and the kernels
before = megabytes("VmRSS")
open("/proc/self/clear_refs", "w").write("5")  # resets the peak
model.fit(rows)
print(megabytes("VmHWM") - before)
"""


def memory(report):
    report.heading("10M × 8, K = 32: peak MB beyond the input", "fit", "C order", "Fortran order")
    for name, strategy in [("GaussianMixture", "plain"), ("BayesianGaussianMixture", "auto")]:
        extra = [
            float(
                subprocess.check_output(
                    [sys.executable, "-c", MEASURE_MEMORY, order, name, strategy]
                )
            )
            for order in "CF"
        ]
        report.row(f"`{name}`, {strategy}", *(f"{mb:.0f}" for mb in extra), met=max(extra) < 100)


FIRST_CALL = """
import sys, time, numpy as np
rng = np.random.default_rng(0)
X = rng.normal(size=(100_000, 4)) + 4 * rng.integers(3, size=(100_000, 1))
y = np.digitize(X[:, 0], [2, 6])
began = time.perf_counter()
import tightbound as tb
exec(sys.argv[1])
print(time.perf_counter() - began)
"""


def first_call(report):
    report.heading("A new process, 100,000 × 4", "job", "cache warm, s", "compiling adds, s")
    cluster = "tb.MixtureClustering().fit(X).tail_probability(X[:2000])"
    classify = "tb.BayesianLogisticRegression().fit(X, {}).predict_proba(X)"
    for name, code in {
        "The imports alone": "tb.GaussianMixture",
        "`PCA`": "tb.PCA().fit(X)",
        "`GaussianMixture`": "tb.GaussianMixture(3).fit(X).predict(X)",
        "`MixtureClustering`": cluster,
        "The same in float32": f"X = X.astype('f4'); {cluster}",
        "The same with gaps": f"X[::7, 0] = np.nan; {cluster}",
        "Logistic, two classes": classify.format("y > 0"),
        "Logistic, three classes": classify.format("y"),
    }.items():
        with tempfile.TemporaryDirectory() as cache:
            words, environment = (
                [sys.executable, "-c", FIRST_CALL, code],
                {"NUMBA_CACHE_DIR": cache},
            )
            cold, *warm = (
                float(subprocess.check_output(words, env=os.environ | environment))
                for _ in range(3)
            )
        report.row(name, f"{min(warm):.1f}", f"{cold - min(warm):.1f}", met=cold - min(warm) < 6)


def command(report):
    report.heading("The command line, with Numba's cache empty", "command", "seconds")
    program = Path(sys.executable).with_name("tightbound")
    for shown, words, limit in [
        ("--help", ["--help"], 0.3),
        ("cluster faithful.csv", ["cluster", table_path("faithful")], 3),
    ]:

        def run(words=words):
            with tempfile.TemporaryDirectory() as cache:
                environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
                subprocess.run([program, *words], env=environment, check=True, capture_output=True)

        taken = seconds(run)[0][0]
        report.row(f"`tightbound {shown}`", f"{taken:.2f}", met=taken < limit)


if __name__ == "__main__":
    main(grid, small, full, diagonal, variational, single, prediction, memory, first_call, command)
