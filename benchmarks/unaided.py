"""The whole default fit: how long it takes beside the peers, and whether it finds what is there.

python benchmarks/unaided.py [sweep mclust synthesiser small large blobs hidden]
"""

import warnings
from functools import partial

import numpy as np
import peers
from common import groups, main, seconds, table
from sklearn import mixture
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import tightbound as tb

warnings.simplefilter("ignore", ConvergenceWarning)


def bayesian(rows, **arguments):
    return tb.BayesianGaussianMixture(random_state=0, **arguments).fit(rows)


def race(report, name, rows, ours, theirs, least_ratio):
    """Both fit three quarters of the rows, and score the rest."""
    train, test = peers.split(rows)
    (us, them), (our_fit, their_fit) = seconds(partial(ours, train), partial(theirs, train))
    them = getattr(their_fit, "seconds", them)
    our_density, their_density = our_fit.score(test), their_fit.score(test)
    met = them / us >= least_ratio and our_density > their_density - 1e-3
    times = f"{us:.3f}", f"{them:.1f}", f"{them / us:.0f}"
    report.row(name, *times, f"{our_density:.4f}", f"{their_density:.4f}", met=met)


RACE = "ours, s", "peer, s", "ratio", "our test density", "peer's"


def sweep(report):
    report.heading("Against scikit-learn's BIC sweep over K = 1 to 20", "table", *RACE)
    for n, d, k, apart in [
        (100_000, 2, 5, 6),
        (100_000, 8, 10, 3),
        (150_000, 5, 12, 1.5),
        (300_000, 16, 15, 2),
        (1_000_000, 4, 8, 4),
    ]:
        rows = groups(n * 4 // 3, d, k, apart)[0]
        peer = partial(peers.sklearn_bic, largest=20)
        race(report, f"{n:,} × {d}, {k} groups", rows, bayesian, peer, 100)


def mclust(report):
    report.heading("Against mclust", "table", *RACE)
    for name, largest in [("s1", 20), ("d31", 40), ("a3", 60), ("gvhd", 20)]:
        race(
            report,
            f"`{name}`",
            table(name)[0],
            bayesian,
            partial(peers.Mclust, largest=largest),
            10,
        )


def synthesiser(report):
    report.heading("One column of 30k rows, 10 components, concentration 0.001", "column", *RACE)
    arguments = {
        "n_components": 10,
        "weight_concentration_prior_type": "dirichlet_process",
        "weight_concentration_prior": 0.001,
    }
    rng = np.random.default_rng(0)
    columns = {
        "three groups": groups(40_000, 1, 3)[0][:, 0],
        "log-normal": rng.lognormal(size=40_000),
        "`adult` age": table("adult")[0][:40_000, 0],
        "`adult` fnlwgt": table("adult")[0][:40_000, 1],
        "`diamonds` price": rng.permutation(table("diamonds")[0][:, 3])[:40_000],
    }
    for name, column in columns.items():
        peer = mixture.BayesianGaussianMixture(random_state=0, **arguments).fit
        race(report, name, column[:, None], partial(bayesian, **arguments), peer, 50)


def limits(report, names, limit):
    for name in names:
        rows, labels = table(name)
        jobs = partial(bayesian, rows), partial(tb.MixtureClustering().fit, rows)
        times, (_, clustering) = seconds(*jobs, repeats=2)
        cells, met = [f"{each:.2f}" for each in times], max(times) < limit
        if limit > 1 and labels is not None:
            k_means = KMeans(len(set(labels)), n_init=10, random_state=0).fit(rows)
            ours, theirs = (adjusted_rand_score(labels, m.labels_) for m in (clustering, k_means))
            cells, met = [*cells, f"{ours:.2f} against {theirs:.2f}"], met and ours >= theirs
        report.row(
            f"`{name}`, {len(rows):,} × {rows.shape[1]}", clustering.n_clusters_, *cells, met=met
        )


TIMES = "table", "groups", "`BayesianGaussianMixture`, s", "`MixtureClustering`, s"


def small(report):
    report.heading("Small tables", *TIMES)
    limits(report, ["faithful", "diabetes", "banknote", "penguins", "pima", "olive"], 1)


def large(report):
    report.heading("Large real tables", *TIMES, "ARI, against k-means given the true K")
    limits(report, ["letter", "mnist_5k", "diamonds"], 30)


def blobs(report):
    sizes = 100, 1_000, 10_000, 100_000, 1_000_000
    report.heading(
        "Groups found in one blob of 1, 3 and 8 columns", "blob", *(f"{n:,} rows" for n in sizes)
    )
    rng = np.random.default_rng(0)
    for name, draw in {
        "Gaussian": lambda n, d: groups(n, d, 1, seed=n)[0],
        "Student-t, 3 dof": lambda n, d: (
            groups(n, d, 1, 0, n)[0] / np.sqrt(rng.chisquare(3, (n, 1)))
        ),
        "Student-t in each column": lambda n, d: rng.standard_t(3, (n, d)),
        "log-normal": lambda n, d: np.exp(groups(n, d, 1, seed=n)[0]),
    }.items():
        found = [
            [tb.MixtureClustering().fit(draw(n, d)).n_clusters_ for d in (1, 3, 8)] for n in sizes
        ]
        report.row(name, *(", ".join(map(str, each)) for each in found), met=np.max(found) == 1)


def hidden(report):
    report.heading(
        "A group of 100 rows among 1M", "other groups", "groups", "rows recovered", "seconds"
    )
    for n_columns, n_groups in [(2, 1), (4, 3), (8, 5)]:
        rows = groups(1_000_000, n_columns, n_groups)[0]
        rows[:100] = rows.max(0) + np.random.default_rng(0).standard_normal((100, n_columns))
        (taken,), (model,) = seconds(partial(tb.MixtureClustering().fit, rows), repeats=1)
        rarest = model.labels_ == model.n_clusters_ - 1
        met = model.n_clusters_ == n_groups + 1 and rarest[:100].sum() >= 0.95 * max(
            100, rarest.sum()
        )
        report.row(
            f"{n_groups} in {n_columns} columns",
            model.n_clusters_,
            rarest[:100].sum(),
            f"{taken:.1f}",
            met=met,
        )


if __name__ == "__main__":
    main(sweep, mclust, synthesiser, small, large, blobs, hidden)
