"""A covariance form, a source and a model, each written whole in one place."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from commands import answer
from making import groups, with_gaps
from scipy.special import gammaln, logsumexp, softmax
from sklearn.base import clone

import tightbound as tb
from tightbound._estimator.base import Estimator
from tightbound._estimator.rows import remember_columns, rows_to_fit, rows_to_predict
from tightbound._mixture.forms import FORMS, Form
from tightbound.variational import Block, Model, Source, Summary, ascend


class Exchangeable(Form):
    """All columns have one variance, and all pairs of them one covariance."""

    dense = True

    def project(self, stack):
        size, traces = stack.shape[-1], np.trace(stack, axis1=1, axis2=2)[:, None, None]
        shared = (stack.sum((1, 2), keepdims=True) - traces) / max(size * (size - 1), 1)
        return shared + (traces / size - shared) * np.eye(size)

    def pooled(self, variances):
        return np.full_like(variances, variances.mean())

    def item_parameters(self, n_columns):
        return 2


@pytest.mark.usefixtures("in_a_scratch_folder")
def test_a_new_form_reaches_every_interface(monkeypatch):
    monkeypatch.setitem(FORMS, "exchangeable", Exchangeable("exchangeable", False, "each a cigar"))
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=(600, 1))
    rows = 12.0 * labels + (1 + labels) * (rng.normal(size=(600, 5)) + rng.normal(size=(600, 1)))
    model = tb.GaussianMixture("auto", covariance_type="auto", random_state=0).fit(rows)
    assert (model.n_components_, model.covariance_type_) == (2, "exchangeable")
    tb.save(model, "m")
    np.testing.assert_array_equal(tb.load("m").score_samples(rows), model.score_samples(rows))
    np.save("rows.npy", rows)
    assert answer("cluster", "rows.npy", "--criterion", "bic")["covariance"] == "exchangeable"
    assert tb.MixtureClustering().fit(rows).n_clusters_ == 2
    with pytest.raises(ValueError, match="only by maximum likelihood"):
        tb.BayesianGaussianMixture(covariance_type="exchangeable").fit(rows)


class Query(Source):
    def __init__(self, connection, sql):
        self.connection, self.sql = connection, sql

    @property
    def n_columns(self):
        return len(self.connection.execute(self.sql).description)

    def reduce(self, summarise):
        return reduce(add, map(summarise, self._blocks()))

    def map(self, function):
        return np.concatenate([function(block) for block in self._blocks()])

    def _blocks(self):
        cursor, start = self.connection.execute(self.sql), 0
        while rows := cursor.fetchmany(128):
            values = np.array(rows, self.dtype)
            yield Block(values, np.ones(len(rows)), start, self.compiled, gaps=self.gaps)
            start += len(rows)


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (tb.BayesianGaussianMixture(random_state=0), "impute"),
        (tb.MixtureClustering(), "predict_proba"),
        (tb.Scaler(), "transform"),
        (tb.PCA(2), "transform"),
    ],
)
def test_a_new_source_serves_the_estimators(estimator, method):
    rows = with_gaps(groups(400)[0], 0.05)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table t (a, b, c)")
        connection.executemany("insert into t values (?, ?, ?)", rows.tolist())
        query = Query(connection, "select * from t")
        found, expected = (getattr(clone(estimator).fit(X), method)(X) for X in (query, rows))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@dataclass(frozen=True)
class Totals(Summary):
    log_likelihood: float
    rows: np.ndarray
    counts: np.ndarray


class Poissons(Model):
    def logits(self, state, x):
        weights, rates = state
        return np.log(weights) + x @ np.log(rates).T - rates.sum(1) - gammaln(x + 1).sum(1)[:, None]

    def pass_for(self, state):
        def summarise(block):
            logits = self.logits(state, block.values)
            shares = softmax(logits, axis=1) * block.weights[:, None]
            height = block.weights @ logsumexp(logits, axis=1)
            return Totals(height, shares.sum(0), shares.T @ block.values)

        return summarise

    def bound(self, state, summary):
        return summary.log_likelihood

    def update(self, state, summary):
        return summary.rows / summary.rows.sum(), summary.counts / summary.rows[:, None]


class TwoPoissons(Estimator):
    takes_gaps = False

    def fit(self, X, y=None, sample_weight=None):
        rows = rows_to_fit(self, X, sample_weight)
        start = np.full(2, 0.5), 0.5 + rows.sample(100, 0).values[[0, -1]]
        self.state_ = ascend(Poissons(), rows, start).state
        remember_columns(self, X, rows)
        return self

    def predict(self, X):
        rows = rows_to_predict(self, X)
        return rows.map(lambda block: Poissons().logits(self.state_, block.values).argmax(1))


def test_a_new_model_gets_every_source_and_every_check():
    rates = np.array([[1.0, 9.0], [8.0, 2.0]])
    counts = np.random.default_rng(0).poisson(rates[np.arange(4000) % 2])
    frame = pd.DataFrame(counts, columns=["calls", "visits"])
    for X in (frame, lambda: (frame[at : at + 500] for at in range(0, 4000, 500))):
        model = TwoPoissons().fit(X)
        np.testing.assert_allclose(model.state_[1], rates, rtol=0.05)
        assert (model.predict(X) == np.arange(4000) % 2).mean() > 0.98
    with pytest.raises(ValueError, match="NaN at row 0, column 'calls'"):
        model.predict(frame.shift())
