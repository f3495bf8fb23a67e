"""Inputs on which other libraries go wrong, under default settings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import FORMS, groups, start
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import tightbound as tb

BOTH = [tb.GaussianMixture, tb.BayesianGaussianMixture]
ALL = [*BOTH, tb.MixtureClustering]


def test_the_bound_chooses_the_true_number():
    rows = groups(400, 2, 4)[0]
    bounds = [
        tb.BayesianGaussianMixture(k, random_state=0).fit(rows).lower_bound_ for k in range(1, 9)
    ]
    assert np.argmax(bounds) + 1 == 4


@pytest.mark.parametrize("estimator", BOTH)
@pytest.mark.parametrize("apart", [100, 1e7])
def test_distant_groups_keep_their_own_variance(estimator, apart):
    noise = stats.zscore(np.random.default_rng(0).normal(size=(50, 2)))
    rows = (noise + np.array([0, apart])).reshape(-1, 1)
    np.testing.assert_allclose(estimator(2, random_state=0).fit(rows).covariances_, 1, atol=0.1)


@pytest.mark.parametrize(
    ("centres", "n_rows"), [([0], 30_000), ([0, 6, 15], 30_000), ([0, 6], 2000)]
)
def test_one_column_with_spare_components_converges(centres, n_rows):
    rng = np.random.default_rng(0)
    rows = rng.normal(rng.choice(centres, n_rows))[:, None]
    model = tb.BayesianGaussianMixture(
        10,
        weight_concentration_prior_type="dirichlet_process",
        weight_concentration_prior=0.001,
        random_state=0,
    ).fit(rows)
    assert model.converged_
    assert (len(model.weights_), model.n_components_) == (10, len(centres))


@pytest.mark.parametrize("estimator", BOTH)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1.7e9)])
@pytest.mark.parametrize("strategy", ["auto", "plain"])
def test_an_offset_changes_nothing(estimator, form, dtype, offset, strategy):
    far = (groups(2000)[0] + offset).astype(dtype)
    near = far - dtype(offset)
    a, b = (
        estimator(3, covariance_type=form, strategy=strategy, random_state=0).fit(x)
        for x in (near, far)
    )
    np.testing.assert_allclose(b.covariances_, a.covariances_, atol=1e-3)
    np.testing.assert_allclose(b.score_samples(far), a.score_samples(near), atol=1e-2)


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize("form", ["full", "tied", "diag", "tied_diag", "auto"])
def test_units_change_no_label(estimator, form):
    rows = groups(200, apart=4)[0].round(1)
    labels = [
        estimator("auto", covariance_type=form, random_state=0).fit_predict(rows * units)
        for units in (1, [1e-5, 1, 1e6])
    ]
    np.testing.assert_array_equal(*labels)


@pytest.mark.parametrize("estimator", BOTH)
@pytest.mark.parametrize(("n_rows", "n_columns"), [(40, 1), (60, 2), (100, 3), (500, 2), (200, 10)])
def test_one_blob_is_one_component(estimator, n_rows, n_columns):
    blobs = (groups(n_rows, n_columns, 1, seed=seed)[0] for seed in range(5))
    assert {estimator("auto", random_state=0).fit(rows).n_components_ for rows in blobs} == {1}


def awkward_tables():
    rng = np.random.default_rng(0)
    rows = groups(90)[0]
    return {
        "wide": rng.normal(size=(30, 40)),
        "very wide": rng.normal(size=(20, 100)),
        "identical rows": np.r_[rows, np.full((30, 3), 50.0)],
        "all identical": np.full((20, 2), 0.1),
        "constant column": np.c_[rows, np.full(90, 7.0)],
        "zero column": np.c_[np.zeros(90), rows],
        "copied column": np.c_[rows, rows[:, 0]],
        "one-hot": np.c_[rows, np.eye(3)[np.arange(90) % 3]],
        "sentinel": np.r_[rows, [[1e30, 1e30, 0]]],
        "three rows": rows[:3],
        "integers": rng.integers(3, size=(60, 2)),
    }


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize("size", ["auto", 3])
@pytest.mark.parametrize("name", awkward_tables())
@pytest.mark.filterwarnings("ignore:Only 1 of the 3 groups")
def test_awkward_tables_get_a_finite_fit(estimator, size, name):
    rows = awkward_tables()[name]
    model = estimator(size, covariance_type="auto", random_state=0).fit(rows)
    assert np.isfinite(model.score_samples(rows)).all()
    np.testing.assert_allclose(model.predict_proba(rows).sum(1), 1)
    assert size == "auto" or len(getattr(model, "mixture_", model).weights_) == size


@given(
    st.integers(0, 10**6),
    st.sampled_from(ALL),
    st.sampled_from(FORMS),
    st.integers(1, 60),
    st.integers(1, 6),
    st.sampled_from([1e-60, 1e-3, 1, 1e60]),
    st.sampled_from([0, 8]),
    st.sampled_from([1e-3, 1, 50]),
)
def test_any_shape_scale_ties_and_weights(
    seed, estimator, form, n_rows, n_columns, scale, digits, weight
):
    rng = np.random.default_rng(seed)
    rows = rng.standard_t(3, (n_rows, n_columns)).round(digits) * scale
    model = estimator("auto", covariance_type=form, random_state=0)
    model.fit(rows, sample_weight=weight * rng.uniform(0.5, 2, n_rows))
    assert np.isfinite(model.score_samples(rows)).all()
    np.testing.assert_allclose(model.predict_proba(rows).sum(1), 1)


@pytest.mark.parametrize("estimator", ALL)
def test_one_wild_value_does_not_hide_the_groups(estimator):
    rows, labels = groups()
    rows[0, 0] = 1e9
    found = estimator("auto", random_state=0).fit_predict(rows)
    assert adjusted_rand_score(labels[1:], found[1:]) > 0.98


@pytest.mark.parametrize("estimator", BOTH)
@pytest.mark.parametrize("init", ["random", "random_from_data", "k-means++"])
def test_a_random_start_on_many_rows_separates_the_groups(estimator, init):
    rows, labels = groups(80_000, 2, 3)
    found = estimator(3, init_params=init, random_state=0).fit_predict(rows)
    assert adjusted_rand_score(labels, found) > 0.99


def test_weighted_moments():
    model = tb.GaussianMixture().fit([[0], [1], [6]], sample_weight=[3, 4, 1])
    assert (model.means_.item(), model.covariances_.item()) == pytest.approx((1.25, 3.4375))


def test_a_component_does_not_collapse_onto_one_count():
    rows = np.random.default_rng(0).poisson(2, (500, 1))
    assert tb.GaussianMixture(5, random_state=0).fit(rows).covariances_.min() >= 1 / 12 - 1e-12


@pytest.mark.parametrize("estimator", BOTH)
def test_samples_are_seeded_and_in_random_order(estimator):
    model = estimator(3).fit(groups()[0])
    rows, labels = model.sample(200, random_state=1)
    np.testing.assert_array_equal(model.sample(200, random_state=1)[0], rows)
    assert not np.array_equal(model.sample(200)[0], model.sample(200)[0])
    assert (np.diff(labels) != 0).sum() > 100
    assert (model.predict(rows) == labels).mean() > 0.98


@pytest.mark.parametrize("estimator", BOTH)
@pytest.mark.parametrize("form", FORMS)
def test_from_parameters_gives_the_same_mixture(estimator, form):
    rows = groups(n_columns=4)[0]
    fitted = tb.GaussianMixture(3, covariance_type=form, random_state=0).fit(rows)
    made = estimator.from_parameters(fitted.weights_, fitted.means_, fitted.covariances_)
    assert made.covariance_type == form
    np.testing.assert_allclose(made.score_samples(rows), fitted.score_samples(rows))
    assert made.bic(rows) == pytest.approx(fitted.bic(rows))


def test_tied_diag_pools_the_variances():
    rows, labels = groups(600, apart=20)
    within = rows - np.array([rows[labels == k].mean(0) for k in range(3)])[labels]
    model = tb.GaussianMixture(3, covariance_type="tied_diag", random_state=0).fit(rows)
    np.testing.assert_allclose(model.covariances_, within.var(0), rtol=1e-6)


@pytest.mark.parametrize("estimator", BOTH)
def test_a_given_start_keeps_its_order(estimator):
    rows, labels = groups()
    centres = np.array([rows[labels == k].mean(0) for k in (2, 0, 1)])
    np.testing.assert_allclose(estimator(3, means_init=centres).fit(rows).means_, centres, atol=0.1)


@pytest.mark.parametrize("estimator", BOTH)
def test_warm_starts_continue_the_ascent(estimator):
    rows = groups(apart=3)[0]
    arguments = {**start(rows, 3), "strategy": "plain", "tol": 0}
    stepwise = estimator(**arguments, max_iter=4, warm_start=True).fit(rows).fit(rows)
    at_once = estimator(**arguments, max_iter=8).fit(rows)
    np.testing.assert_allclose(stepwise.means_, at_once.means_, rtol=1e-9)


def test_verbose_shows_progress(capsys):
    tb.GaussianMixture(2).fit(groups()[0])
    assert capsys.readouterr().err == ""
    tb.GaussianMixture(2, verbose=1).fit(groups()[0])
    assert "components on 300 rows" in capsys.readouterr().err
