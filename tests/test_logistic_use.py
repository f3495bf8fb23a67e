"""The estimator as people use it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from making import labelled
from scipy import sparse
from scipy.special import expit, logit

import tightbound as tb

Regression = tb.BayesianLogisticRegression
ROWS, LABELS = labelled()


def test_the_best_gaussian_on_separable_data():
    model = Regression(prior_variance=100, fit_intercept=False).fit(
        [[-2], [-1], [1], [2]], [0, 0, 1, 1]
    )
    assert (model.coef_.item(), model.coef_std_.item()) == pytest.approx((9.02, 3.95), abs=0.01)


@pytest.mark.parametrize("prior", ["auto", "ard"])
@pytest.mark.parametrize("method", ["quadrature", "bound"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_rows_with_constant_and_copied_columns(prior, method, n_classes):
    labels = np.digitize(ROWS[:, 0], [-0.3, 0.5][: n_classes - 1])
    rows = np.c_[ROWS, ROWS[:, 1], np.full(len(ROWS), 0.1), np.zeros(len(ROWS))]
    model = Regression(method, prior).fit(rows, labels)
    assert model.score(rows, labels) > 0.97
    assert np.isfinite(model.coef_std_).all()
    np.testing.assert_allclose(model.coef_[:, -2:], 0, atol=1e-6)
    np.testing.assert_allclose(model.coef_[:, 1], model.coef_[:, -3], atol=1e-6)


def test_rare_positives_keep_their_share():
    labels = np.arange(200) < 4
    assert Regression().fit(ROWS, labels).predict_proba(ROWS)[:, 1].mean() == pytest.approx(
        0.02, abs=0.001
    )


@pytest.mark.parametrize("prior", ["auto", "ard"])
@pytest.mark.parametrize("n_rows", [200, 4000])
def test_units_and_offsets_change_no_prediction(prior, n_rows):
    rows, labels = labelled(n_rows)
    other = rows * [1e-6, 1, 1e9, 60] + [0, 0, 0, 1.7e9]
    a, b = (Regression(prior_variance=prior).fit(x, labels).predict_proba(x) for x in (rows, other))
    np.testing.assert_allclose(a, b, atol=1e-6)


def test_weights_count_repeats_and_classes_can_be_weighed():
    weights = np.arange(200) % 3
    weighted = Regression().fit(ROWS, LABELS, weights)
    repeated = Regression().fit(ROWS.repeat(weights, axis=0), LABELS.repeat(weights))
    np.testing.assert_allclose(weighted.covariance_, repeated.covariance_, atol=1e-9)
    by_class = Regression(class_weight={1: 3}).fit(ROWS, LABELS)
    np.testing.assert_allclose(by_class.coef_, Regression().fit(ROWS, LABELS, 1 + 2 * LABELS).coef_)
    balanced = Regression(class_weight="balanced").fit(np.zeros((200, 1)), np.arange(200) < 20)
    assert balanced.predict_proba([[0]])[0, 1] == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(
    "names", [["no", "yes"], [False, True], [-1.0, 7.0], pd.Categorical(["b", "a", "c"])]
)
def test_labels_of_any_type(names):
    rows, numbers = labelled(n_classes=len(names))
    labels = pd.Series(names).iloc[numbers]
    expected = pd.Series(names).iloc[Regression().fit(rows, numbers).predict(rows)]
    assert Regression().fit(rows, labels).predict(rows).tolist() == expected.tolist()


def test_ard_finds_the_columns_that_matter():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 40))
    model = Regression(prior_variance="ard").fit(
        rows, rng.random(600) < expit(rows[:, :3] @ [1.5, -1, 1])
    )
    assert np.flatnonzero(model.support_).tolist() == [0, 1, 2]


@pytest.mark.parametrize("shape", [(60, 3), (20, 30)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_draws_intervals_and_probabilities_agree(shape, n_classes):
    rows, labels = labelled(*shape, n_classes)
    model = Regression(prior_variance=0.1, fit_intercept=False).fit(rows, labels)
    draws = model.sample_coef(20_000, random_state=0).reshape(20_000, *model.coef_.shape)
    np.testing.assert_allclose(draws.mean(0), model.coef_, atol=0.015)
    np.testing.assert_allclose(draws.std(0), model.coef_std_, rtol=0.03)
    np.testing.assert_allclose(np.sqrt(model.covariance_.diagonal()), model.coef_std_.ravel())
    new = rows[:5] + rows[5:10].mean(0) * 0.5 + 0.1
    logits = (draws @ new.T).mT
    chances = (
        expit(logits[..., 0])
        if n_classes == 2
        else np.exp(logits) / np.exp(logits).sum(2, keepdims=True)
    )
    found = model.predict_proba(new)
    np.testing.assert_allclose(
        found[:, 1] if n_classes == 2 else found, chances.mean(0), atol=0.012
    )
    expected = np.moveaxis(np.quantile(chances, [0.05, 0.95], axis=0), 0, -1)
    np.testing.assert_allclose(model.predict_interval(new, 0.9), expected, atol=0.04)


def test_the_decision_function_is_the_log_odds():
    model = Regression().fit(ROWS, LABELS)
    np.testing.assert_allclose(
        model.decision_function(ROWS), logit(model.predict_proba(ROWS)[:, 1])
    )


def test_the_summary_names_its_terms_and_keeps_them_as_text():
    frame = pd.DataFrame(ROWS, columns=["age", "<b>dose</b>", "c", "d"])
    model = Regression().fit(frame, np.array(["well", "ill"])[LABELS])
    summary = model.summary(level=0.9)
    table = summary.to_pandas().set_index("term")
    assert table.index.tolist() == [*frame.columns, "intercept"]
    np.testing.assert_allclose(table["odds_ratio"][:4], np.exp(model.coef_[0]))
    np.testing.assert_allclose(table["upper"] - table["mean"], 1.644854 * table["sd"], rtol=1e-6)
    assert ((table["prob_positive"] > 0.95) == (table["lower"] > 0)).all()
    assert "well against ill" in repr(summary)
    assert "&lt;b&gt;dose" in summary._repr_html_()
    assert summary.to_polars().shape == pd.DataFrame(summary).shape == (5, 7)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(200, 100_000), (8000, 20_000)])
def test_sparse_rows_are_never_made_dense(n_rows, n_columns):
    rng = np.random.default_rng(0)
    labels = np.arange(n_rows) % 2
    rows = sparse.random_array((n_rows, n_columns - 1), density=20 / n_columns, rng=rng)
    rows = sparse.hstack([rows, sparse.csr_array(labels[:, None])], format="csr")
    tracemalloc.start()
    model = Regression().fit(rows, labels)
    accuracy = model.score(rows, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.95
    assert peak < 2 * n_rows * n_columns  # a quarter of a dense copy


@pytest.mark.parametrize(
    ("rows", "labels", "arguments", "message"),
    [
        (ROWS, np.ones(200), {}, "only one class"),
        (ROWS, [*LABELS[1:], np.nan], {}, "missing label .* row 199"),
        (ROWS, ["a", "b"] * 99 + [np.nan, "a"], {}, "missing label .* row 198"),
        (ROWS, pd.Series(["a", None] * 100, dtype="string"), {}, "missing label .* row 1"),
        (ROWS, ["a", 1] * 100, {}, "cannot be compared"),
        (ROWS, ROWS[:, 0], {}, "continuous"),
        (ROWS, LABELS[:9], {}, "y has 9 labels"),
        (np.r_[ROWS[1:], [[0, 0, np.inf, 0]]], LABELS, {}, "infinity at row 199, column 2"),
        (
            sparse.csr_array(np.r_[ROWS[1:], [[0, np.nan, 0, 0]]]),
            LABELS,
            {},
            "NaN at row 199, column 1",
        ),
        (ROWS, LABELS, {"prior_variance": [1, 2]}, "prior_variance must have the shape"),
        (ROWS, LABELS, {"prior_variance": np.ones((4, 4))}, "positive definite"),
        (ROWS, LABELS, {"prior_variance": 0}, "must be positive"),
        (ROWS, LABELS, {"prior_mean": [1, 2]}, "prior_mean must have the shape"),
        (ROWS, LABELS, {"method": "laplace"}, "method must be one of"),
        (ROWS, LABELS, {"class_weight": {"yes": 2}}, "not a class"),
    ],
)
def test_bad_input(rows, labels, arguments, message):
    with pytest.raises(ValueError, match=message):
        Regression(**arguments).fit(rows, labels)


@pytest.mark.parametrize(("shape", "most_dense"), [((200, 4), 99), ((30, 60), 99), ((200, 4), 2)])
def test_an_offset_changes_nothing_in_sparse_rows(monkeypatch, shape, most_dense):
    monkeypatch.setattr("tightbound._logistic.fitting._MOST_DENSE", most_dense)
    rows, labels = labelled(*shape, strength=3)
    far = sparse.csr_array(rows + np.eye(shape[1])[0] * 1.7e9)
    expected = Regression().fit(rows, labels).predict_proba(rows)
    np.testing.assert_allclose(
        Regression().fit(far, labels).predict_proba(far), expected, atol=1e-4
    )
