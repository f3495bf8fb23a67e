"""TableEncoder, MixtureClassifier and FewerFeatures, alone and together."""

from datetime import date, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from making import groups, with_gaps
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import tightbound as tb
from tightbound._mixture.classes import Classes, PartlyLabelled

LOGISTIC = tb.BayesianLogisticRegression()
COLUMNS = {
    "size": [1.0, 2.0, None, 4.0],
    "colour": ["red", "blue", "red", None],
    "born": [date(1970, 1, 2), date(1970, 1, 11), date(1970, 1, 1), date(1970, 2, 1)],
    "owner": [True, False, True, True],
    "nothing": [None] * 4,
}


@parametrize_with_checks(
    [
        tb.Scaler(),
        tb.Scaler("volume"),
        tb.PCA(),
        tb.TableEncoder(),
        tb.MixtureClassifier(),
        tb.FewerFeatures(LogisticRegression(solver="newton-cholesky", tol=1e-10), n_features=1),
    ],
    expected_failed_checks=lambda estimator: (
        {"check_classifiers_train": "one of two columns cannot tell three blobs apart"}
        if isinstance(estimator, tb.FewerFeatures)
        else {}
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("library", [pd, pl])
def test_each_kind_of_column(library):
    encoder = tb.TableEncoder(gaps="keep").set_output(transform="pandas")
    expected = {
        "size": [1, 2, np.nan, 4],
        "colour=(missing)": [0, 0, 0, 1],
        "colour=blue": [0, 1, 0, 0],
        "born": [1, 10, 0, 31],
        "owner": [1, 0, 1, 1],
    }
    encoded = encoder.fit_transform(library.DataFrame(COLUMNS))
    pd.testing.assert_frame_equal(encoded, pd.DataFrame(expected, dtype=float))
    assert encoder.references_ == {"colour": "red"}


def test_later_tables_are_matched_by_name_and_a_new_level_is_the_average():
    encoder = tb.TableEncoder(["colour", "born"], reference={"colour": "blue"})
    encoder.fit(pl.DataFrame(COLUMNS))
    later = pd.DataFrame({"born": ["1970-01-03"], "extra": [0], "colour": ["green"]})
    np.testing.assert_allclose(encoder.transform(later), [[0.25, 0.5, 2]])
    assert encoder.unseen_levels(later) == {"colour": ["green"]}
    with pytest.raises(ValueError, match=r"no column colour\. Did you mean Color"):
        encoder.transform(later.rename(columns={"colour": "Color"}))
    with pytest.raises(ValueError, match="born must hold dates, but has 'soon' in row 1"):
        encoder.transform(later.assign(born="soon"))


def test_rare_levels_among_many_are_pooled():
    table = pl.DataFrame({"town": ["a"] * 9 + ["b"] * 5 + [f"c{n}" for n in range(30)]})
    encoder = tb.TableEncoder().fit(table)
    assert list(encoder.get_feature_names_out()) == ["town=b", "town=(other)"]
    assert encoder.transform(table).sum(0).tolist() == [5, 30]


def test_gaps_are_filled_from_the_other_columns_and_flagged():
    rng = np.random.default_rng(0)
    whole = rng.standard_normal((300, 1)) + rng.normal(0, 0.05, (300, 2))
    rows = whole.copy()
    rows[:50, 1] = np.nan
    encoded = tb.TableEncoder().fit_transform(rows)
    np.testing.assert_allclose(encoded[:, :2], whole, atol=0.25)
    np.testing.assert_array_equal(encoded[:, 2], np.isnan(rows[:, 1]))


def chequerboard(n_rows, seed=0):
    """Two classes of two groups each, which no single Gaussians part."""
    rng = np.random.default_rng(seed)
    places = rng.integers(4, size=n_rows)
    return rng.standard_normal((n_rows, 2)) + 6 * places[:, None], places % 2


def test_each_class_gets_the_components_that_it_needs():
    model = tb.MixtureClassifier().fit(*chequerboard(600))
    assert model.n_components_.tolist() == [2, 2]
    rows, labels = chequerboard(500, seed=1)
    assert model.score(rows, labels) > 0.99
    assert model.score(with_gaps(rows, 0.1), labels) > 0.97
    joint = (
        np.exp([mixture.score_samples(rows) for mixture in model.mixtures_]).T * model.class_prior_
    )
    model.trust_ = np.inf
    np.testing.assert_allclose(model.predict_proba(rows), joint / joint.sum(1, keepdims=True))
    np.testing.assert_allclose(model.predict_proba([[np.nan] * 2])[0], model.class_prior_)


@pytest.mark.parametrize(("mark", "named"), [(-1, -1), (np.nan, None), (None, None)])
def test_unlabelled_rows_help(mark, named):
    rng = np.random.default_rng(0)
    labels = np.arange(2000) % 2
    rows = rng.standard_normal((2000, 10)) + 1.2 * labels[:, None]
    partial = [*labels[:8], *[mark] * 992]
    alone = tb.MixtureClassifier().fit(rows[:8], labels[:8]).score(rows[1000:], labels[1000:])
    helped = tb.MixtureClassifier(unlabelled=named).fit(rows[:1000], partial)
    assert helped.classes_.tolist() == [0, 1]
    assert helped.score(rows[1000:], labels[1000:]) > max(alone + 0.02, 0.95)


def test_no_step_with_unlabelled_rows_lowers_the_bound(monkeypatch):
    rows, labels = groups(300, apart=2)
    runs, bound = {}, PartlyLabelled.bound

    def recording(self, state: Classes, summary):
        runs.setdefault(id(self), (self, []))[1].append(value := bound(self, state, summary))
        return value

    monkeypatch.setattr(PartlyLabelled, "bound", recording)
    tb.MixtureClassifier(unlabelled=-1).fit(with_gaps(rows, 0.1), np.r_[labels[:30], [-1] * 270])
    assert min(np.diff(bounds).min() for _, bounds in runs.values()) > -1e-8


def test_units_change_nothing_and_a_column_may_be_constant_in_one_class():
    rows, labels = load_wine(return_X_y=True)
    labels[-1] = 3  # and a class may have one row
    shares = [tb.MixtureClassifier().fit(x, labels).predict_proba(x) for x in (rows, rows * 1e-4)]
    np.testing.assert_allclose(*shares, atol=1e-4)
    rows[labels == 0, 2] = 2.0
    assert tb.MixtureClassifier().fit(rows * 1e-4, labels).score(rows * 1e-4, labels) > 0.98


def test_a_whole_pipeline_with_gaps():
    rows, labels = load_wine(return_X_y=True)
    for steps in ([tb.TableEncoder(), LOGISTIC], [tb.Scaler(), tb.PCA(5), tb.MixtureClassifier()]):
        assert cross_val_score(make_pipeline(*steps), with_gaps(rows, 0.15), labels).mean() > 0.9


def few_telling_columns(n_rows=120, n_columns=200):
    rng = np.random.default_rng(0)
    labels = np.arange(n_rows) % 2
    rows = rng.standard_normal((n_rows, n_columns))
    rows[:, [3, 50, 77]] += 1.8 * labels[:, None]
    return rows, labels


def test_selection_finds_the_columns_and_shows_the_error_rising_again():
    model = tb.FewerFeatures(LOGISTIC).fit(*few_telling_columns())
    assert np.flatnonzero(model.support_).tolist() == [3, 50, 77]
    assert list(model.get_feature_names_out()) == ["x3", "x50", "x77"]
    errors = {row["n_features"]: row["error"] for row in model.errors_}
    assert errors[1] > errors[3] < errors[200]


def test_reduction_serves_the_mixture_classifier():
    rows, labels = groups(90, 12, apart=12)
    model = tb.FewerFeatures(tb.MixtureClassifier(1), "reduce").fit(with_gaps(rows, 0.05), labels)
    assert model.n_features_ <= 4
    assert model.score(rows, labels) > 0.97


def test_a_text_column_is_selected_whole():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"noise": rng.random(90), "kind": list("abc") * 30, "more": rng.random(90)}
    )
    model = tb.FewerFeatures(LOGISTIC, n_features=1, encoder=tb.TableEncoder())
    model.fit(table, table["kind"] == "b")
    assert model.support_.tolist() == [False, True, False]
    assert list(model.get_feature_names_out()) == ["kind=b", "kind=c"]


def test_pandas_other_kinds_of_date():
    table = pd.DataFrame(
        {
            "day": pd.array([date(1970, 1, 2), None], "date32[pyarrow]"),
            "month": pd.period_range("1970-01", periods=2, freq="M"),
            "hour": [time(6), time(12)],
        }
    )
    encoded = tb.TableEncoder(gaps="keep").fit_transform(table)
    np.testing.assert_array_equal(encoded, [[1, 0, 0.25], [np.nan, 31, 0.5]])


def test_the_mixture_classifier_doubts_only_where_it_should():
    rng = np.random.default_rng(0)
    labels = np.arange(6000) % 2
    gaussian = rng.normal(size=(6000, 2)) + np.outer(labels, [2, 0])
    found = tb.MixtureClassifier().fit(gaussian, labels).predict_proba(gaussian)[:, 1]
    assert np.abs(found - expit(2 * gaussian[:, 0] - 2)).mean() < 0.01

    X, y = load_breast_cancer(return_X_y=True)
    model = tb.MixtureClassifier().fit(X[::2], y[::2])
    tempered, guesses = model.predict_proba(X[1::2]), model.predict(X[1::2])
    model.trust_ = np.inf
    assert log_loss(y[1::2], tempered) < 0.7 * log_loss(y[1::2], model.predict_proba(X[1::2]))
    np.testing.assert_array_equal(model.predict(X[1::2]), guesses)
