"""Against scikit-learn and published fits."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from making import groups, start
from scipy import stats
from scipy.special import softmax
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import tightbound as tb

SKLEARN_FORMS = ["full", "tied", "diag", "spherical"]


def quietly(model, rows):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(rows)


def fitted_names(model):
    return [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize("form", SKLEARN_FORMS)
@pytest.mark.parametrize("n_rows", [200, 6000])
@pytest.mark.parametrize("n_steps", [1, 2, 25])
def test_plain_em_is_scikit_learns(form, n_rows, n_steps):
    rows = groups(n_rows, 5, 4, apart=3)[0]
    arguments = {**start(rows, 4, form), "tol": 0, "max_iter": n_steps}
    ours = tb.GaussianMixture(strategy="plain", **arguments).fit(rows)
    theirs = quietly(mixture.GaussianMixture(**arguments), rows)
    for name in fitted_names(theirs):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), 1e-8, 1e-10, err_msg=name
        )
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        np.testing.assert_allclose(
            getattr(ours, method)(rows), getattr(theirs, method)(rows), 1e-8, 1e-10
        )


def test_a_given_tol_stops_plain_em_where_scikit_learn_stops():
    rows = groups(apart=3)[0]
    arguments = {**start(rows, 3), "tol": 1e-4}
    ours = tb.GaussianMixture(strategy="plain", **arguments).fit(rows)
    assert ours.converged_
    assert ours.n_iter_ == mixture.GaussianMixture(**arguments).fit(rows).n_iter_


@pytest.mark.parametrize("kind", ["dirichlet_distribution", "dirichlet_process"])
@pytest.mark.parametrize("n_rows", [200, 6000])
def test_plain_variational_bayes_is_scikit_learns(kind, n_rows):
    rows = groups(n_rows, 3, 3, apart=3)[0]
    begin = start(rows, 4)
    shares = softmax([stats.norm(mean, rows.std(0)).logpdf(rows).sum(1) for mean in rows[:4]], 0).T

    class FromTheSameStart(mixture.BayesianGaussianMixture):
        def _initialize_parameters(self, X, *args, **kwargs):
            self._initialize(X, shares)

    arguments = {
        "weight_concentration_prior_type": kind,
        "weight_concentration_prior": 0.4,
        "mean_prior": np.array([1.0, 0, -1]),
        "mean_precision_prior": 0.2,
        "covariance_prior": np.eye(3) + 0.3,
        "degrees_of_freedom_prior": 4,
        "reg_covar": 0,
        "tol": 0,
        "max_iter": 15,
    }
    ours = tb.BayesianGaussianMixture(strategy="plain", **begin, **arguments).fit(rows)
    theirs = quietly(FromTheSameStart(n_components=4, **arguments), rows)
    for name in set(fitted_names(theirs)) - {"lower_bound_", "lower_bounds_"}:
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), 1e-8, 1e-10, err_msg=name
        )
    np.testing.assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-8)


@pytest.mark.parametrize("name", ["GaussianMixture", "BayesianGaussianMixture"])
@pytest.mark.parametrize("form", SKLEARN_FORMS)
def test_scikit_learns_arguments_and_attributes_carry_over(name, form):
    rows = groups(n_columns=4)[0]
    theirs = quietly(
        getattr(mixture, name)(n_components=5, covariance_type=form, random_state=0), rows
    )
    ours = getattr(tb, name)(**theirs.get_params()).fit(rows)
    for attribute in set(fitted_names(theirs)) - {"lower_bound_", "lower_bounds_"}:
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute)), attribute


@pytest.mark.parametrize(
    ("name", "size", "form"),
    [
        ("gmm_faithful", 3, "tied"),
        ("gmm_faithful_waiting", 2, "tied"),
        ("gmm_diabetes", 3, "full"),
        ("gmm_acidity", 2, "tied"),
        ("gmm_galaxies", 3, "full"),
    ],
)
def test_published_maxima_are_reached_on_any_seed(data_folder, table, name, size, form):
    entries = json.loads((data_folder / "published.json").read_text())
    entry = next(entry for entry in entries if entry["id"] == name)
    rows = table(entry["table"])[entry["columns"]] / (1000 if name == "gmm_galaxies" else 1)
    published = entry["values"].get("loglik_converged", entry["values"]["loglik"])
    for seed in range(25):
        model = tb.GaussianMixture(size, covariance_type=form, random_state=seed).fit(rows)
        assert model.score(rows) * len(rows) == pytest.approx(published, abs=0.05)


@parametrize_with_checks(
    [
        tb.GaussianMixture(),
        tb.GaussianMixture(2, strategy="plain"),
        tb.BayesianGaussianMixture(),
        tb.MixtureClustering(),
        tb.BayesianLogisticRegression(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("estimator", [tb.BayesianGaussianMixture, tb.MixtureClustering])
def test_data_frames_keep_their_names(frame, estimator):
    rows = groups()[0]
    named = frame(dict(zip("abc", rows.T, strict=True)))
    model = pickle.loads(pickle.dumps(estimator(random_state=0).fit(named)))
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    np.testing.assert_array_equal(model.predict(named), estimator(random_state=0).fit_predict(rows))
    with pytest.raises(ValueError, match="feature names"):
        model.score_samples(named[["c", "b", "a"]])


def test_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), tb.GaussianMixture(random_state=0))
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2, 3]}).fit(groups()[0])
    assert search.best_params_ == {"gaussianmixture__n_components": 3}
