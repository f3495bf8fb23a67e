"""Scaler and PCA: the laws of normalising and expanding, outside references, and hard input."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import with_gaps
from scipy import optimize, sparse
from sklearn import decomposition, preprocessing

import tightbound as tb
from tightbound._features import expansion


def low_rank(n_rows, n_columns, rank, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal((n_rows, rank)) * np.linspace(3, 1, rank)
    rows = signal @ rng.standard_normal((rank, n_columns)) + rng.normal(0, 2, n_columns)
    return rows + noise * rng.standard_normal((n_rows, n_columns))


def same_axes(ours, theirs, atol=1e-8):
    np.testing.assert_allclose(np.abs(np.sum(ours * theirs, axis=1)), 1, atol=atol)


@pytest.fixture(scope="module")
def published(data_folder):
    return {
        entry["id"]: entry for entry in json.loads((data_folder / "published.json").read_text())
    }


@given(st.integers(0, 999), st.sampled_from([2, 40, 3000]), st.sampled_from([0, 0.3]))
def test_scaler_equals_scikit_learns(seed, n_rows, share):
    rows = with_gaps(low_rank(n_rows, 5, 2, seed=seed), share * (n_rows > 2), seed)
    weights = np.random.default_rng(seed).random(n_rows)
    ours = tb.Scaler().fit(rows, sample_weight=weights)
    theirs = preprocessing.StandardScaler().fit(rows, sample_weight=weights)
    np.testing.assert_allclose(ours.transform(rows), theirs.transform(rows), atol=1e-9)
    np.testing.assert_allclose(ours.inverse_transform(ours.transform(rows)), rows)


def test_volume_scaling_is_the_constrained_optimum():
    rows = np.c_[low_rank(50, 3, 3) * [1, 5, 0.2], np.full(50, 0.1)]
    variances = rows[:, :3].var(0, ddof=1)
    best = optimize.minimize(
        lambda a: 2 * a**2 @ variances,
        np.ones(3),
        constraints={"type": "eq", "fun": lambda a: a.prod() - 1},
        bounds=[(1e-3, None)] * 3,
        tol=1e-14,
    )
    factors = 1 / tb.Scaler("volume").fit(rows).scale_
    np.testing.assert_allclose(factors, [*best.x, 1], rtol=1e-4)
    # At a stationary point of the Lagrangian, every column's term is the same.
    assert np.ptp(factors[:3] ** 2 * variances) < 1e-12


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("number", "1234")
def test_nist(number, repeats, published, table):
    entry = published[f"nist_numacc{number}"]
    rows = pd.concat([table(entry["table"])[entry["columns"]]] * repeats)
    scaler = tb.Scaler(ddof=repeats).fit(rows)
    assert scaler.mean_[0] == pytest.approx(entry["values"]["mean"], rel=1e-15)
    assert scaler.scale_[0] == pytest.approx(entry["values"]["sd_of_float64_values"], rel=1e-12)


@pytest.mark.parametrize("n_rows", [50, 4000])
@pytest.mark.parametrize("unit", [1e306, 1e-300])
def test_scaler_takes_any_size_of_value(unit, n_rows):
    rows = low_rank(n_rows, 2, 2)
    scaler = tb.Scaler().fit(rows * [unit, 1])
    np.testing.assert_allclose(scaler.scale_ / [unit, 1], rows.std(0))
    np.testing.assert_allclose(scaler.transform(rows * [unit, 1]).std(0), 1)


def test_a_batch_with_an_empty_column_does_no_harm():
    rows = low_rank(60, 2, 2) + 1e9
    rows[:20, 0] = rows[40:, 1] = np.nan
    scaler = tb.Scaler()
    for batch in np.split(rows, 3):
        scaler.partial_fit(batch)
    np.testing.assert_allclose(scaler.scale_, np.nanstd(rows, 0), rtol=1e-7)
    np.testing.assert_array_equal(scaler.n_samples_seen_, [40, 40])


def test_sparse_rows_can_stay_sparse():
    rows = sparse.random_array((40, 6), density=0.3, rng=0).tocsr()
    scaled = tb.Scaler(with_mean=False).fit_transform(rows)
    assert sparse.issparse(scaled)
    np.testing.assert_allclose(scaled.toarray().std(0), 1)
    np.testing.assert_allclose(tb.Scaler().fit_transform(rows).mean(0), 0, atol=1e-12)


@pytest.mark.parametrize("kind", [tb.Scaler, tb.PCA])
@pytest.mark.parametrize("n_rows", [30, 3000])
def test_infinity_is_named(kind, n_rows):
    rows = low_rank(n_rows, 3, 2)
    rows[7, 1] = np.inf
    with pytest.raises(ValueError, match="infinity at row 7, column 1"):
        kind().fit(rows)


SHAPES = [(40, 6), (3000, 9), (2000, 70), (12, 30), (30, 400)]


@pytest.mark.parametrize("shape", SHAPES)
def test_pca_equals_scikit_learns(shape):
    rows = low_rank(*shape, 4)
    ours = tb.PCA(4, whiten=True).fit(rows)
    theirs = decomposition.PCA(4, whiten=True, svd_solver="full").fit(rows)
    for name in ("components_", "explained_variance_", "explained_variance_ratio_", "mean_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    np.testing.assert_allclose(ours.singular_values_, theirs.singular_values_)
    np.testing.assert_allclose(ours.noise_variance_, theirs.noise_variance_)
    np.testing.assert_allclose(ours.transform(rows), theirs.transform(rows), atol=1e-8)
    np.testing.assert_array_equal(ours.fit_transform(rows), ours.transform(rows))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("center", [True, False])
def test_the_error_is_that_measured_on_the_rows(center, shape):
    rows = low_rank(*shape, 4)
    weights = np.random.default_rng(0).integers(0, 3, len(rows))
    pca = tb.PCA(2, center=center, whiten=True).fit(rows, sample_weight=weights)
    errors = ((pca.inverse_transform(pca.transform(rows)) - rows) ** 2).sum(1)
    assert pca.reconstruction_error_ == pytest.approx(np.average(errors, weights=weights))
    repeated = tb.PCA(2, center=center).fit(rows.repeat(weights, axis=0))
    np.testing.assert_allclose(pca.components_, repeated.components_, atol=1e-9)
    every = tb.PCA(center=center).fit(rows).components_
    np.testing.assert_allclose(every @ every.T, np.eye(min(shape)), atol=1e-9)


@pytest.mark.parametrize("center", [True, False])
def test_the_first_axis_is_the_constrained_optimum(center):
    rows = low_rank(60, 3, 3)

    def error(point):
        moved = rows - center * point[3:]
        return ((moved - np.outer(moved @ point[:3], point[:3])) ** 2).sum(1).mean()

    unit = {"type": "eq", "fun": lambda point: point[:3] @ point[:3] - 1}
    best = optimize.minimize(error, np.ones(6) / 2, constraints=unit, tol=1e-12)
    pca = tb.PCA(1, center=center).fit(rows)
    assert pca.reconstruction_error_ == pytest.approx(best.fun)
    same_axes(pca.components_, best.x[None, :3], 1e-6)
    moved, axis = rows - pca.mean_, pca.components_[0]
    np.testing.assert_allclose(moved.T @ moved @ axis, pca.singular_values_**2 * axis)


def test_us_arrests(published, table):
    entry = published["pca_usarrests"]
    pca = tb.PCA().fit(tb.Scaler(ddof=1).fit_transform(table(entry["table"])[entry["columns"]]))
    np.testing.assert_allclose(pca.explained_variance_**0.5, entry["values"]["sdev"], rtol=1e-11)
    same_axes(pca.components_, np.array(entry["values"]["components"]), 1e-11)


@pytest.mark.parametrize("name", ["mvn_missing_apple", "mvn_missing_missvals"])
def test_with_gaps_the_axes_are_those_of_the_likeliest_gaussian(name, published, table):
    entry = published[name]
    pca = tb.PCA().fit(table(entry["table"])[entry["columns"]])
    covariance = pca.components_.T * pca.singular_values_**2 @ pca.components_ / pca.n_samples_
    np.testing.assert_allclose(covariance, entry["values"]["covariance"], rtol=1e-3)


@pytest.mark.parametrize("shape", [(500, 12), (25, 40), (80, 400)])
def test_gaps_barely_move_the_scores(shape):
    rows = low_rank(*shape, 2)
    whole, gappy = tb.PCA(2).fit(rows), tb.PCA(2).fit(with_gaps(rows, 0.15))
    np.testing.assert_allclose(gappy.explained_variance_, whole.explained_variance_, rtol=0.1)
    scores = whole.transform(rows)
    for pca in (whole, gappy):
        assert np.std(pca.transform(with_gaps(rows, 0.15)) - scores) < 0.08 * scores.std()


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e9), (np.float32, 1e4)])
@pytest.mark.parametrize("shape", [(200, 2), (5000, 2), (5000, 60), (50, 400)])
def test_an_offset_changes_nothing(shape, dtype, offset):
    moved = (low_rank(*shape, 2) + offset).astype(dtype)
    expected = tb.PCA(2).fit(moved.astype(np.float64) - offset).explained_variance_
    np.testing.assert_allclose(tb.PCA(2).fit(moved).explained_variance_, expected, rtol=1e-5)


def test_columns_in_very_different_units_keep_their_small_variances():
    rows = low_rank(100, 3, 3) * [1e9, 1, 1e-3]
    expected = np.linalg.svd(rows - rows.mean(0), compute_uv=False)
    np.testing.assert_allclose(tb.PCA().fit(rows).singular_values_, expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(100, 8), (8, 20), (8, 400)])
def test_whitening_gives_0_in_null_directions(shape, dtype):
    pca = tb.PCA(whiten=True).fit((low_rank(*shape, 3, noise=0) + 100).astype(dtype))
    scores = pca.transform(low_rank(5, shape[1], 3, seed=1))
    assert scores[:, :3].all()
    assert not scores[:, 3:].any()


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("shape", [(300, 10), (2000, 80), (60, 500)])
def test_the_automatic_dimension_is_the_rank(shape, noise):
    assert tb.PCA("auto").fit(low_rank(*shape, 5, noise)).n_components_ == 5


@given(st.integers(0, 999))
def test_the_automatic_dimension_agrees_with_scikit_learns(seed):
    rows = low_rank(100, 12, 5, noise=2.0, seed=seed)
    expected = decomposition.PCA("mle").fit(rows).n_components_
    assert abs(tb.PCA("auto").fit(rows).n_components_ - expected) <= 1


def test_a_share_keeps_the_fewest_axes_that_reach_it():
    ratios = tb.PCA(0.9).fit(low_rank(100, 10, 6)).explained_variance_ratio_
    assert ratios[:-1].sum() < 0.9 <= ratios.sum()


@pytest.mark.parametrize("shape", [(90, 7), (30, 4100)])
@pytest.mark.parametrize("batch", [1, 7, 29])
def test_batches_of_any_size_give_the_whole_fit(batch, shape):
    rows, pca = low_rank(*shape, 4), tb.PCA(3)
    for at in range(0, len(rows), batch):
        pca.partial_fit(rows[at : at + batch])
    whole = tb.PCA(3).fit(rows)
    np.testing.assert_allclose(pca.components_, whole.components_, atol=1e-8)
    assert pca.reconstruction_error_ == pytest.approx(whole.reconstruction_error_)


@pytest.mark.parametrize("size", [3, 0.6, "auto"])
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("shape", [(500, 400), (400, 500)])
def test_iteration_gives_the_exact_answer(shape, is_sparse, size, monkeypatch):
    rows = low_rank(*shape, 6, noise=1.0)
    rows = np.where(np.abs(rows) > 3, rows, 0)
    exact = tb.PCA(size).fit(rows)
    monkeypatch.setattr(expansion, "_AFFORDABLE", 100)
    monkeypatch.setattr(expansion, "_TOLERABLE", 100)
    found = tb.PCA(size).fit(sparse.csr_array(rows) if is_sparse else rows)
    np.testing.assert_allclose(found.explained_variance_[:6], exact.explained_variance_[:6])
    np.testing.assert_allclose(found.components_[:6], exact.components_[:6], atol=1e-5)
    scores = found.transform(sparse.csr_array(rows))
    np.testing.assert_allclose(scores, found.transform(rows), atol=1e-9)


@pytest.mark.parametrize("size", [0, -1, 1.5, "all", True, 7])
def test_a_bad_count_is_refused(size):
    with pytest.raises(ValueError, match="n_components"):
        tb.PCA(size).fit(low_rank(20, 6, 2))


def test_weights_that_sum_to_1_still_scale():
    rows = low_rank(50, 2, 2)
    scaler = tb.Scaler(ddof=1).fit(rows, sample_weight=np.full(50, 0.02))
    np.testing.assert_allclose(scaler.scale_, rows.std(0))
