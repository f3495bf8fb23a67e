"""Bayesian logistic regression: error bars, log loss, coverage and speed.

python benchmarks/regression.py [error_bars log_loss coverage tall cross_validated prediction]
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import main, seconds, table, table_path
from scipy import sparse, stats
from scipy.special import expit
from sklearn import datasets, metrics
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tightbound import BayesianLogisticRegression as Regression

warnings.simplefilter("ignore")  # the peers' own


def labelled(name):
    """With text columns as indicators."""
    if name in ("iris", "wine", "digits", "breast_cancer"):
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    frame = pd.read_csv(table_path(name)).dropna()
    rows = pd.get_dummies(frame.drop(columns="label"), drop_first=True)
    return rows.to_numpy(float), pd.factorize(frame["label"], sort=True)[0]


def tuned(scale=True):
    search = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    return make_pipeline(StandardScaler(), search) if scale else search


def sampled_sds(rows, labels):
    import jax
    import numpyro
    from numpyro import distributions, infer

    def model():
        slopes = numpyro.sample("slopes", distributions.Normal(0, 2.5).expand([rows.shape[1]]))
        intercept = numpyro.sample("intercept", distributions.Normal(0, 10))
        numpyro.sample(
            "labels", distributions.Bernoulli(logits=rows @ slopes + intercept), obs=labels
        )

    sampler = infer.MCMC(
        infer.NUTS(model, dense_mass=True), num_warmup=1500, num_samples=10_000, progress_bar=False
    )
    sampler.run(jax.random.PRNGKey(0))
    draws = sampler.get_samples()
    return np.r_[draws["slopes"].std(0), draws["intercept"].std()]


def error_bars(report):
    report.heading(
        "Posterior sd over NUTS's: worst / median coefficient", "table", "quadrature", "bound"
    )
    for name, least in {
        "pima": 0.97,
        "default": 0.96,
        "endometrial": 0.84,
        "sonar": 0.93,
        "spambase": 0.93,
    }.items():
        rows, labels = labelled(name)
        rows = stats.zscore(rows)
        truth = sampled_sds(rows, labels)
        fits = (Regression(method, 2.5**2).fit(rows, labels) for method in ("quadrature", "bound"))
        ratios = [np.r_[fit.coef_std_[0], fit.intercept_std_] / truth for fit in fits]
        cells = (f"{each.min():.2f} / {np.median(each):.2f}" for each in ratios)
        report.row(f"`{name}`", *cells, met=np.median(ratios[0]) >= least)


def log_loss(report):
    report.heading(
        "Log loss under five-fold cross-validation",
        "table",
        "ours",
        "`LogisticRegressionCV`",
        "ratio",
    )
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for kind, names in {
        "two classes": "pima default wells spambase sonar endometrial banknote breast_cancer",
        "many classes": "iris wine diabetes penguins olive vehicle digits",
    }.items():
        losses = []
        for name in names.split():
            rows, labels = labelled(name)
            guesses = (
                cross_val_predict(m, rows, labels, cv=folds, method="predict_proba")
                for m in (Regression(), tuned())
            )
            ours, theirs = (metrics.log_loss(labels, each) for each in guesses)
            losses.append((ours, theirs, ours / theirs))
            report.row(f"`{name}`", *(f"{loss:.3f}" for loss in losses[-1]))
        means = np.mean(losses, axis=0)
        report.row(
            f"**mean, {kind}**", *(f"**{mean:.3f}**" for mean in means), met=means[0] <= means[1]
        )


def coverage(report):
    report.heading(
        "One real effect of 0.5 to 1 among nulls",
        "setting",
        "draws",
        "95% interval covers",
        "estimate / truth",
    )
    for name, prior, n_classes, n_rows, n_columns, n_draws in [
        ("default", "auto", 2, (150, 301), (13, 17), 1000),
        ('"ard"', "ard", 2, (150, 301), (13, 17), 1000),
        ("three classes", "auto", 3, (150, 301), (13, 17), 500),
        ("200 rows, 100 columns", "auto", 2, (200, 201), (100, 101), 200),
        ("100 rows, 300 columns", "auto", 2, (100, 101), (300, 301), 200),
        ('100 rows, 300 columns, "ard"', "ard", 2, (100, 101), (300, 301), 100),
    ]:
        rng, results = np.random.default_rng(0), []
        for _ in range(n_draws):
            effect, rows = (
                rng.uniform(0.5, 1),
                rng.normal(size=(rng.integers(*n_rows), rng.integers(*n_columns))),
            )
            logits = rng.gumbel(size=(len(rows), n_classes))
            logits[:, -1] += effect * rows[:, 0]
            fit = Regression(prior_variance=prior).fit(rows, logits.argmax(1))
            truth = effect if n_classes == 2 else effect * (1 - 1 / n_classes)
            results.append(
                (
                    abs(fit.coef_[-1, 0] - truth) < 1.96 * fit.coef_std_[-1, 0],
                    fit.coef_[-1, 0] / truth,
                )
            )
        covered, ratio = np.mean(results, axis=0)
        report.row(
            name,
            n_draws,
            f"{covered:.1%}",
            f"{ratio:.2f}",
            met=name != "default" or 0.92 <= covered <= 0.98,
        )


def correlated(n_rows, n_columns):
    """Neighbouring columns have a correlation of 0.7."""
    rng = np.random.default_rng(0)
    lags = np.abs(np.subtract.outer(np.arange(n_columns), np.arange(n_columns)))
    rows = rng.standard_normal((n_rows, n_columns)) @ np.linalg.cholesky(0.7**lags).T
    chances = expit(rows @ rng.normal(0, 2 / n_columns**0.5, n_columns) - 0.5)
    return rows, (rng.random(n_rows) < chances).astype(int)


def tall(report):
    from glum import GeneralizedLinearRegressor
    from sklearnex.linear_model import LogisticRegression as IntelRegression

    peers = {
        "lbfgs": lambda tol: LogisticRegression(tol=tol, max_iter=1000),
        "newton-cholesky": lambda tol: LogisticRegression(solver="newton-cholesky", tol=tol),
        "intelex": lambda tol: IntelRegression(tol=tol, max_iter=1000),
        "glum": lambda tol: GeneralizedLinearRegressor(
            family="binomial", alpha=0, gradient_tol=tol
        ),
    }
    report.heading(
        "The whole posterior, and times faster than a point estimate",
        "rows × columns",
        "ours, ms",
        *peers,
    )
    for shape in [(1_000_000, 20), (500_001, 47), (300_000, 101), (200_000, 200), (100_000, 10)]:
        rows, labels = correlated(*shape)
        fit = Regression().fit(rows, labels)

        def converged(peer, rows=rows, labels=labels, fit=fit):
            """At the loosest tolerance that comes within half an sd of the answer."""
            for tol in (1e-3, 1e-4, 1e-5, 1e-6, 1e-8):
                if (
                    np.abs(peer(tol).fit(rows, labels).coef_ - fit.coef_) < 0.5 * fit.coef_std_
                ).all():
                    break
            return peer(tol)

        models = Regression(), *map(converged, peers.values())
        us, *them = seconds(*(partial(model.fit, rows, labels) for model in models), patience=2)[0]
        cells = (f"{each / us:.1f}" for each in them)
        report.row(f"{shape[0]:,} × {shape[1]}", f"{us * 1e3:.0f}", *cells, met=min(them) >= 2 * us)


def large_cases():
    for name in ("pima", "spambase", "letter"):
        yield f"`{name}`", *table(name)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(260, 10)) @ rng.normal(size=(10, 20_000)) + rng.normal(
        0, 3, (260, 20_000)
    )
    yield "200 × 20,000", rows, rng.random(260) < expit(rows[:, :200].mean(1) * 8)
    n_rows, n_columns = 130_000, 50_000
    words = rng.choice(
        n_columns, (n_rows, 40), p=(odds := 1 / np.arange(10, n_columns + 10)) / odds.sum()
    )
    rows = sparse.csr_array((np.ones(words.size), (np.arange(n_rows).repeat(40), words.ravel())))
    yield (
        "sparse 100,000 × 50,000",
        rows,
        rng.random(n_rows) < expit(rows @ rng.normal(0, 0.4, rows.shape[1])),
    )


def cross_validated(report):
    report.heading(
        "Against `LogisticRegressionCV`",
        "table",
        "ours, s",
        "peer, s",
        "our test log loss",
        "peer's",
    )
    for name, rows, labels in large_cases():
        order = np.random.default_rng(0).permutation(len(labels))
        train, test = np.split(order, [len(labels) * 10 // 13])
        models = Regression(), tuned(scale=not sparse.issparse(rows))
        times = seconds(
            *(partial(model.fit, rows[train], labels[train]) for model in models), patience=3
        )[0]
        losses = (
            metrics.log_loss(labels[test], model.predict_proba(rows[test])) for model in models
        )
        report.row(
            name, *(f"{figure:.3f}" for figure in (*times, *losses)), met=times[0] < times[1]
        )


def prediction(report):
    report.heading("`predict_proba`, 20 columns", "rows", "ours, ms", "scikit-learn, ms")
    rows, labels = correlated(1_000_000, 20)
    models = [
        model.fit(rows[:5000], labels[:5000]) for model in (Regression(), LogisticRegression())
    ]
    for n_rows in (1_000_000, 1):
        us, them = seconds(*(partial(model.predict_proba, rows[:n_rows]) for model in models))[0]
        report.row(f"{n_rows:,}", f"{us * 1e3:.3g}", f"{them * 1e3:.3g}", met=us < 2 * them)


if __name__ == "__main__":
    main(error_bars, log_loss, coverage, tall, cross_validated, prediction)
