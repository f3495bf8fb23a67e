"""What programs written for scikit-learn do with an estimator."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from making import groups
from sklearn import decomposition, mixture
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import tightbound as tb

ROWS, LABELS = groups(120, 3, apart=4.0)
FRAME = pd.DataFrame(ROWS, columns=list("abc"), index=range(500, 620))
WEIGHTS = np.arange(120) % 3.0
BOTH = [tb.GaussianMixture, tb.BayesianGaussianMixture]
SHARED_FORMS = ["full", "tied", "diag", "spherical"]

# Each with an argument to search over.
ESTIMATORS = [
    (tb.GaussianMixture(random_state=0), "n_components", [1, 3]),
    (tb.BayesianGaussianMixture(random_state=0), "covariance_type", ["full", "diag"]),
    (tb.MixtureClustering(), "n_clusters", [1, 3]),
    (tb.MixtureClassifier(), "covariance_type", ["full", "diag"]),
    (tb.BayesianLogisticRegression(), "prior_variance", ["auto", 1e-4]),
    (tb.FewerFeatures(tb.BayesianLogisticRegression()), "n_features", [1, 3]),
    (tb.Scaler(), "method", ["standard", "volume"]),
    (tb.PCA(), "n_components", [1, 3]),
    (tb.TableEncoder(), "gaps", ["fill", "keep"]),
]
each_estimator = pytest.mark.parametrize(
    ("estimator", "name", "values"), ESTIMATORS, ids=[type(e[0]).__name__ for e in ESTIMATORS]
)


def answer(model):
    method = "predict_proba" if hasattr(model, "predict_proba") else "transform"
    return getattr(model, method)(FRAME)


def scorable(estimator, name):
    if hasattr(estimator, "predict"):
        return clone(estimator), name
    model = make_pipeline(clone(estimator), tb.BayesianLogisticRegression())
    return model, f"{model.steps[0][0]}__{name}"


@each_estimator
def test_a_pickle_and_a_refitted_clone_answer_alike(estimator, name, values):
    model = clone(estimator).fit(FRAME, LABELS)
    expected = answer(model)
    np.testing.assert_array_equal(answer(pickle.loads(pickle.dumps(model))), expected)
    np.testing.assert_array_equal(answer(clone(model).fit(FRAME, LABELS)), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_model_pickles_after_its_kernels_have_run(n_classes):
    rows, labels = groups(2000, 3, n_classes, apart=2.0)
    for model in (tb.BayesianLogisticRegression(), tb.MixtureClassifier(1)):
        expected = model.fit(rows, labels).predict_proba(rows)
        pickled = pickle.dumps(model)
        assert b"_kernels" not in pickled  # they suit one processor
        again = pickle.loads(pickled)
        np.testing.assert_array_equal(again.predict_proba(rows), expected)


@each_estimator
def test_a_grid_search_is_the_same_in_processes(estimator, name, values):
    model, name = scorable(estimator, name)
    one, two = (
        GridSearchCV(model, {name: values}, cv=KFold(2), n_jobs=n, error_score="raise")
        .fit(FRAME, LABELS)
        .cv_results_["mean_test_score"]
        for n in (1, 2)
    )
    np.testing.assert_allclose(one, two)


@each_estimator
def test_weights_are_routed_to_fit_and_score(estimator, name, values):
    with sklearn.config_context(enable_metadata_routing=True):
        model, name = scorable(estimator, name)
        for step in [step for _, step in getattr(model, "steps", [("", model)])]:
            step.set_fit_request(sample_weight=True)
            if hasattr(step, "score"):
                step.set_score_request(sample_weight=True)
        search = GridSearchCV(model, {name: values}, cv=KFold(2), error_score="raise")
        search.fit(FRAME, LABELS, sample_weight=WEIGHTS)
        best = search.best_estimator_
        direct, unweighted = (
            clone(best).fit(FRAME, LABELS, sample_weight=each) for each in (WEIGHTS, np.ones(120))
        )
    np.testing.assert_array_equal(answer(best), answer(direct))
    assert not np.array_equal(answer(best), answer(unweighted)) or not is_classifier(best)


@pytest.mark.parametrize("estimator", [e[0] for e in ESTIMATORS if hasattr(e[0], "transform")])
@pytest.mark.parametrize(("output", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(estimator, output, kind):
    plain = clone(estimator).fit(FRAME, LABELS)
    own = clone(estimator).set_output(transform=output)
    with sklearn.config_context(transform_output=output):
        everywhere = clone(estimator).fit(FRAME, LABELS).transform(FRAME)
    for found in (own.fit_transform(FRAME, LABELS), own.transform(FRAME), everywhere):
        assert isinstance(found, kind)
        assert list(found.columns) == list(plain.get_feature_names_out())
        assert output == "polars" or found.index.equals(FRAME.index)
        np.testing.assert_allclose(found.to_numpy(), plain.transform(FRAME))


@each_estimator
def test_a_global_choice_of_output_changes_no_answer(estimator, name, values):
    expected = answer(clone(estimator).fit(FRAME, LABELS))
    with sklearn.config_context(transform_output="pandas"):
        np.testing.assert_allclose(answer(clone(estimator).fit(FRAME, LABELS)), expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", BOTH)
def test_single_steps_under_warm_start_climb_and_converge(estimator):
    model = estimator(3, means_init=ROWS[:3], warm_start=True, max_iter=1, tol=1e-6)
    bounds = [model.fit(ROWS).lower_bound_]
    while not model.converged_ and len(bounds) < 500:
        bounds.append(model.fit(ROWS).lower_bound_)
    assert 5 < len(bounds) < 500
    assert np.diff(bounds).min() > -1e-9


@pytest.mark.parametrize("form", SHARED_FORMS)
@pytest.mark.parametrize("spread", ["covariances_", "precisions_cholesky_"])
def test_assigned_parameters_make_a_mixture(form, spread):
    theirs = mixture.GaussianMixture(3, covariance_type=form, random_state=0).fit(ROWS)
    ours = tb.GaussianMixture(3, covariance_type=form)
    for name in ("weights_", "means_", spread):
        setattr(ours, name, getattr(theirs, name))
    np.testing.assert_allclose(ours.score_samples(ROWS), theirs.score_samples(ROWS))
    assert ours._n_parameters() == theirs._n_parameters()


@pytest.mark.parametrize("estimator", BOTH)
@pytest.mark.parametrize("form", ["full", "diag", "spherical"])
def test_components_can_be_sorted_moved_and_narrowed(estimator, form):
    model = estimator(3, covariance_type=form, random_state=0).fit(ROWS)
    labels = model.predict(ROWS)
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_"):
        setattr(model, name, getattr(model, name)[::-1])
    assert (model.predict(ROWS) == 2 - labels).mean() > 0.97
    model.means_[:, 1] += 100
    model.covariances_ *= 1e-8
    rows, components = model.sample(50)
    np.testing.assert_allclose(rows, model.means_[components], atol=0.01)


@pytest.mark.parametrize(
    ("before", "after"),
    [([[1.0, 1.0]], [[1.5, 0.5]]), ([np.eye(2)], [[[1.0, 0.5], [0.5, 1.0]]])],
)
def test_an_edit_that_keeps_the_trace_is_seen(before, after):
    model, expected = (
        tb.GaussianMixture.from_parameters([1], [[0, 0]], c) for c in (before, after)
    )
    model.covariances_[:] = after
    assert model.score(ROWS[:, :2]) == expected.score(ROWS[:, :2])


def test_assigned_parameters_are_checked():
    model = tb.GaussianMixture(3, random_state=0).fit(ROWS)
    model.weights_ = model.weights_[:2]
    with pytest.raises(ValueError, match=r"weights must have the shape \(3,\)"):
        model.predict(ROWS)


def test_a_subclass_is_told_that_its_step_would_not_run():
    class FixedWeights(tb.GaussianMixture):
        def _m_step(self, X, log_resp):
            self.weights_ = np.full(2, 0.5)

    with pytest.raises(TypeError, match="_m_step would never be called"):
        FixedWeights(2).fit(ROWS)


@pytest.mark.parametrize("sizes", [[900, 100], [900, 90, 10], [334, 333, 333]])
def test_the_flat_colours_of_an_image_get_a_component_each(sizes):
    palette = np.array([[0, 0, 0], [255, 255, 255], [255, 0, 40]], np.uint8)
    pixels = palette[: len(sizes)].repeat(sizes, axis=0)
    labels = tb.GaussianMixture(len(sizes), random_state=0).fit_predict(pixels)
    assert sorted(np.bincount(labels), reverse=True) == sizes


def test_pca_has_scikit_learns_density():
    ours, theirs = tb.PCA(2).fit(FRAME), decomposition.PCA(2).fit(FRAME)
    np.testing.assert_allclose(ours.get_covariance(), theirs.get_covariance())
    np.testing.assert_allclose(ours.get_precision(), theirs.get_precision())
    np.testing.assert_allclose(ours.score_samples(FRAME), theirs.score_samples(FRAME))
    assert ours.score(FRAME) == pytest.approx(theirs.score(FRAME))


@pytest.mark.parametrize("whiten", [False, True])
def test_principal_axes_can_be_flipped_and_dropped(whiten):
    model = tb.PCA(whiten=whiten).fit(ROWS)
    scores = model.transform(ROWS)
    model.components_ = -model.components_[:2]
    np.testing.assert_allclose(model.transform(ROWS), -scores[:, :2])
