"""The search, and what counts as a group."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from making import FORMS, groups
from scipy import stats
from scipy.integrate import trapezoid
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import tightbound as tb

ALL = [tb.GaussianMixture, tb.BayesianGaussianMixture, tb.MixtureClustering]


def cluster(rows, *args, **arguments):
    return tb.MixtureClustering(*args, **arguments).fit(rows)


@pytest.mark.parametrize(("name", "size"), [("s1", 15), ("a3", 50), ("d31", 31), ("unbalance", 8)])
def test_benchmark_sets_give_their_true_number(table, name, size):
    frame = table(name)
    model = cluster(frame.drop(columns="label"))
    assert model.n_clusters_ == size
    assert adjusted_rand_score(frame["label"], model.labels_) > 0.94


@pytest.mark.parametrize("estimator", ALL)
def test_a_grid_of_many_groups(estimator):
    centres = 8.0 * np.array(list(product(range(12), range(11))))
    rows = np.random.default_rng(0).normal(centres.repeat(60, axis=0))
    assert len(set(estimator("auto", random_state=0).fit_predict(rows))) == 132


@pytest.mark.parametrize("n_rows", [100, 3000, 80_000])
@pytest.mark.parametrize("kind", ["gaussian", "heavy", "heavy in each column", "log-normal"])
def test_one_blob_is_one_group(n_rows, kind):
    rng = np.random.default_rng(n_rows)
    normal = groups(n_rows, 3, 1)[0]
    rows = {
        "gaussian": normal,
        "heavy": (normal - normal.mean(0)) / np.sqrt(rng.chisquare(2, (n_rows, 1))),
        "heavy in each column": rng.standard_t(2, (n_rows, 3)),
        "log-normal": np.exp(normal),
    }[kind]
    assert cluster(rows).n_clusters_ == 1


def test_skewed_groups_are_found_with_centres_in_the_datas_units():
    logs, labels = groups(1500, 3, 3, apart=6)
    logs *= 0.5
    model = cluster(np.exp(logs))
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(labels, model.labels_) > 0.97
    medians = [np.exp(logs[model.labels_ == k].mean(0)) for k in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, medians, rtol=0.1)


def test_close_groups_with_a_valley_between_them_stay_apart():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 2))
    rows[:2000, 0] += 3
    assert cluster(rows).n_clusters_ == 2
    assert cluster(rng.random((4000, 2))).n_clusters_ == 1


@pytest.mark.parametrize("estimator", ALL)
def test_a_group_too_rare_for_the_sample_is_found(estimator):
    rows = groups(1_000_000, 3, 2)[0]
    rows[:20] = np.random.default_rng(0).normal([4, 14, -14], 1, (20, 3))
    labels = estimator("auto", random_state=0).fit_predict(rows)
    np.testing.assert_array_equal(np.flatnonzero(labels == 2), np.arange(20))
    assert labels.max() == 2


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize(("n_groups", "degrees"), [(2, 0), (2, 45), (3, 20), (6, 110), (12, 70)])
def test_long_thin_parallel_groups(estimator, n_groups, degrees):
    rng, angle = np.random.default_rng(0), np.radians(degrees)
    labels = np.arange(150 * n_groups) % n_groups
    rows = np.c_[rng.normal(0, 20, len(labels)), rng.normal(labels, 0.12)]
    rows = rows @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    for size in ("auto", n_groups):
        assert adjusted_rand_score(labels, estimator(size, random_state=0).fit_predict(rows)) > 0.95


def test_a_constant_or_copied_column_changes_no_label():
    rows = groups(200, apart=4)[0]
    padded = np.c_[np.full(200, 0.1), rows, 32 - 1.8 * rows[:, 1], rows[:, 0]]
    plain, model = cluster(rows), cluster(padded)
    np.testing.assert_array_equal(model.labels_, plain.labels_)
    centres = plain.cluster_centers_
    expected = np.c_[np.full(len(centres), 0.1), centres, 32 - 1.8 * centres[:, 1], centres[:, 0]]
    np.testing.assert_allclose(model.cluster_centers_, expected)


@pytest.mark.parametrize("share", [0.05, 0.2, 0.5])
@pytest.mark.parametrize("size", ["auto", 2])
def test_a_heap_on_one_value_is_not_a_group(share, size):
    rng = np.random.default_rng(0)
    rows, labels = groups(3000, 3, 2)
    rows[:, 2] = np.where(rng.random(3000) < share, 40, rng.normal(40, 12, 3000).round())
    assert adjusted_rand_score(labels, cluster(rows, size).labels_) > 0.99


def test_ties_that_make_no_group_do_not_blur_the_groups_asked_for():
    rows, species = load_iris(return_X_y=True)
    assert adjusted_rand_score(species, cluster(rows, 3).labels_) > 0.85


def test_a_top_code_is_not_a_group():
    rows, labels = groups(2000, 3, 2)
    rows[:, 2] = np.where(np.arange(2000) < 60, 999, rows[:, 2])
    model = cluster(rows)
    assert model.n_clusters_ == 2
    assert adjusted_rand_score(labels[60:], model.labels_[60:]) > 0.99


def test_adult_has_groups_and_none_is_one_tied_value(data_folder):
    rows = (
        pl.read_parquet(data_folder / "tables/adult.parquet")
        .select(pl.selectors.numeric())
        .to_numpy()
    )
    model = cluster(rows)
    assert model.n_clusters_ > 1
    for k, column in product(range(model.n_clusters_), rows.T):
        members = model.labels_ == k
        tied = column == stats.mode(column[members]).mode
        assert (members & tied).sum() < 0.9 * (members | tied).sum()


def test_a_wide_table_is_reduced_and_its_residual_counts():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 4
    rows = rng.normal(rng.normal(0, 0.7, (4, 150))[labels])
    model = cluster(rows)
    assert adjusted_rand_score(labels, model.labels_) > 0.99
    truth = -0.5 * 150 * np.log(2 * np.pi * np.e) - np.log(4)
    assert model.score(rows) == pytest.approx(truth, rel=0.05)
    noisy = rows[:20] + rng.normal(0, 1, (20, 150))
    tails = model.tail_probability(noisy)
    assert tails.max() < 0.05
    assert np.median(tails) < 1e-4


def test_the_density_of_warped_columns_integrates_to_one():
    model = cluster(np.random.default_rng(0).lognormal(size=(500, 1)))
    axis = np.sinh(np.linspace(-20, 20, 200_001)) / 1e4
    assert not np.allclose(model.mixture_.transform(axis[:, None]), axis[:, None])
    density = np.exp(model.score_samples(axis[:, None]))
    assert trapezoid(density, axis) == pytest.approx(1, abs=1e-3)
    draws = model.mixture_.sample(5000, random_state=0)[0]
    assert (draws < 1).mean() == pytest.approx(trapezoid(density * (axis < 1), axis), abs=0.02)


def test_the_tails_are_learned():
    rows = stats.multivariate_t(np.zeros(3), df=4, seed=0).rvs(5000)
    assert cluster(rows).mixture_.tail_dof_ == pytest.approx(4, abs=0.4)


def test_labels_go_from_the_largest_group_down():
    rng = np.random.default_rng(0)
    rows = rng.normal(np.repeat([0, 30, 10], [40, 200, 90]))[:, None]
    model = cluster(rows)
    assert np.bincount(model.labels_).tolist() == [200, 90, 40]
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    np.testing.assert_array_equal(model.mixture_.predict(rows), model.labels_)
    np.testing.assert_allclose(model.certainty(rows), model.predict_proba(rows).max(1))
    np.testing.assert_allclose(model.cluster_centers_[:, 0], [30, 10, 0], atol=0.3)


@pytest.mark.parametrize("criterion", ["groups", "bound", "bic"])
@pytest.mark.parametrize("size", [2, 5])
def test_the_number_asked_for_is_given(criterion, size):
    assert set(cluster(groups()[0], size, criterion=criterion).labels_) == set(range(size))


@pytest.mark.parametrize("estimator", ALL)
def test_a_range_has_a_row_for_each_number(estimator):
    rows = groups()[0]
    model = estimator(range(1, 7), covariance_type="full", random_state=0).fit(rows)
    fits = pd.DataFrame(model.selection_)
    assert fits["n_components"].tolist() == [1, 2, 3, 4, 5, 6]
    assert fits["chosen"].tolist() == (fits["score"] == fits["score"].max()).tolist()
    chosen = fits[fits["chosen"]].iloc[0]
    assert (chosen["n_components"], round(chosen["smallest_group"])) == (3, 100)
    assert chosen["log_likelihood"] == pytest.approx(model.score(rows) * len(rows))
    assert chosen["bic"] == pytest.approx(getattr(model, "mixture_", model).bic(rows))


@pytest.mark.parametrize("estimator", [tb.GaussianMixture, tb.BayesianGaussianMixture])
@pytest.mark.parametrize("form", ["full", "tied", "diag", "tied_diag"])
def test_the_form_is_chosen(estimator, form):
    rng = np.random.default_rng(0)
    shapes = rng.uniform(0.3, 2, (3, 1, 4)) * np.eye(4)
    if "diag" not in form:
        shapes = shapes @ stats.ortho_group(4, seed=0).rvs(3)
    centres = rng.normal(0, 8, (3, 1, 4))
    rows = centres + rng.normal(size=(3, 500, 4)) @ (shapes[0] if "tied" in form else shapes)
    model = estimator("auto", covariance_type="auto", random_state=0).fit(rows.reshape(-1, 4))
    assert (model.covariance_type_, model.n_components_) == (form, 3)
    assert {row["covariance_type"] for row in model.selection_} == set(FORMS)


def test_bic_finds_overlapping_classes_of_survey_answers():
    rng = np.random.default_rng(0)
    labels = np.arange(1500) % 3
    answers = rng.normal(2.0 + labels[:, None], 0.7, (1500, 6)).round().clip(1, 5)
    model = cluster(answers, range(1, 5), criterion="bic", covariance_type="tied_diag")
    assert model.n_clusters_ == 3


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize("n_columns", [1, 4, 12])
def test_tail_probabilities_are_calibrated(estimator, n_columns):
    rows = groups(24_000, n_columns, 3, apart=4)[0]
    model = estimator("auto", random_state=0).fit(rows[:6000])
    assert 0.04 < (model.tail_probability(rows[6000:]) < 0.05).mean() < 0.06


def test_the_tail_of_one_gaussian_is_chi_squared():
    model = tb.GaussianMixture.from_parameters([1], [[0, 0, 0]], [np.eye(3)])
    radii = np.array([0.5, 2, 3, 5, 7])
    found = model.tail_probability(radii[:, None] * [1, 0, 0])
    np.testing.assert_allclose(found, stats.chi2(3).sf(radii**2), rtol=0.2)


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize(("n_rows", "n_outliers"), [(200, 4), (1000, 8), (20_000, 10)])
def test_a_tight_knot_of_outliers_scores_low(estimator, n_rows, n_outliers):
    rows = groups(n_rows)[0]
    rows[:n_outliers] = np.random.default_rng(0).normal(60, 0.05, (n_outliers, 3))
    tails = estimator("auto", random_state=0).fit(rows).tail_probability(rows)
    assert tails[:n_outliers].max() < 0.005
    assert np.median(tails) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize("weights", [3, 1000, np.arange(180) % 10 + 1])
def test_copies_of_rows_do_not_become_groups(estimator, weights):
    rows, labels = groups(180, 2)
    found = estimator("auto", random_state=0).fit_predict(rows, sample_weight=weights)
    assert adjusted_rand_score(labels, found) > 0.98


@pytest.mark.parametrize(("n_groups", "angle"), [(6, 0.4), (12, 1.1)])
def test_thin_groups_of_few_rows_on_any_seed(n_groups, angle):
    labels = np.arange(n_groups).repeat(60)
    for seed in range(6):
        rng = np.random.default_rng(seed)
        rows = np.c_[rng.normal(0, 10, len(labels)), rng.normal(1.2 * labels, 0.1)]
        rows = rows @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
        assert adjusted_rand_score(labels, cluster(rows, random_state=seed).labels_) > 0.95


def test_more_groups_than_the_rows_need_are_still_given():
    assert set(cluster(groups(180, 2)[0], 10).labels_) == set(range(10))


def test_more_groups_than_distinct_rows_is_said():
    with pytest.warns(ConvergenceWarning, match="Only 3 of the 5"):
        assert cluster(10 * np.eye(3).repeat(4, axis=0), 5).n_clusters_ == 3
