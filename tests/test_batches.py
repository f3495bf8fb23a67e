"""partial_fit."""

import numpy as np
import pytest
from making import groups, labelled, with_gaps
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss

import tightbound as tb
from tightbound._logistic import batches
from tightbound._logistic import batches as logistic_batches
from tightbound._mixture import batches as mixture_batches

MIXTURES = [
    tb.GaussianMixture(4, random_state=0),
    tb.BayesianGaussianMixture(random_state=0),
    tb.MixtureClustering(),
]


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(mixture_batches, "_SAMPLE_ROWS", 2048)
    monkeypatch.setattr(logistic_batches, "_SAMPLE_ROWS", 4096)


@pytest.mark.parametrize("order", ["shuffled", "by group", "by value"])
@pytest.mark.parametrize("whole", MIXTURES, ids=repr)
def test_batches_come_close_to_the_whole_fit(whole, order):
    rows, labels = groups(12_000, 3, 4, apart=6)
    keys = {"shuffled": np.arange(len(rows)), "by group": labels, "by value": rows[:, 1]}[order]
    rows, model = with_gaps(rows[np.argsort(keys, kind="stable")], 0.03), clone(whole)
    for batch in np.split(rows, 24):
        model.partial_fit(batch)
    assert model.score(rows) > clone(whole).fit(rows).score(rows) - 0.03
    assert (model.n_clusters_ if hasattr(model, "n_clusters_") else model.n_components_) == 4


def test_rows_beyond_the_sample_still_count():
    rows, model = groups(60_000, 6, 1)[0], tb.GaussianMixture()
    for batch in np.split(rows, 20):
        model.partial_fit(batch)
    # The sample alone would leave errors of about 0.02.
    np.testing.assert_allclose(model.means_[0], rows.mean(0), atol=0.004)


@pytest.mark.parametrize("kind", [tb.BayesianGaussianMixture, tb.MixtureClustering])
def test_a_saved_fit_can_gain_a_group(kind, tmp_path):
    rows, labels = groups(1500, 2)
    tb.save(kind(random_state=0).fit(rows[labels < 2]), tmp_path / "m")
    model = tb.load(tmp_path / "m").partial_fit(rows[labels == 2])
    np.testing.assert_allclose(getattr(model, "mixture_", model).weights_, [1 / 3] * 3, atol=0.03)


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_logistic_batches_that_fit_in_the_sample_give_the_whole_fit(wrap):
    rows, labels = labelled(300, n_classes=3)
    model, order = tb.BayesianLogisticRegression(), np.argsort(labels)
    for batch in np.split(order, [1, 3, 100]):
        model.partial_fit(wrap(rows[batch]), labels[batch], classes=[0, 1, 2])
    whole = tb.BayesianLogisticRegression().fit(rows, labels)
    np.testing.assert_allclose(model.coef_, whole.coef_, atol=1e-4)
    with pytest.raises(ValueError, match="has the class 7"):
        model.partial_fit(rows[:1], [7])


def test_logistic_posteriors_chain():
    rows, labels = labelled(40_000)
    whole, model = (
        tb.BayesianLogisticRegression().fit(rows, labels),
        tb.BayesianLogisticRegression(),
    )
    for batch in np.split(np.arange(len(rows)), 40):
        model.partial_fit(rows[batch], labels[batch])
    np.testing.assert_allclose(model.coef_std_, whole.coef_std_, rtol=0.03)
    assert (np.abs(model.coef_ - whole.coef_) < 0.3 * whole.coef_std_).all()


def test_logistic_batches_sorted_by_class():
    rows, labels = labelled(40_000)
    model = tb.BayesianLogisticRegression()
    for batch in np.split(np.argsort(labels, kind="stable"), 40):
        model.partial_fit(rows[batch], labels[batch], classes=[0, 1])
    whole = tb.BayesianLogisticRegression().fit(rows, labels)
    assert (
        log_loss(labels, model.predict_proba(rows))
        < log_loss(labels, whole.predict_proba(rows)) + 0.01
    )


def test_logistic_intervals_allow_for_the_sample_after_sorted_batches(monkeypatch):
    monkeypatch.setattr(batches, "_SAMPLE_ROWS", 1000)
    errors = []
    for seed in range(6):
        rows, labels = labelled(20_000, seed=seed)
        model = tb.BayesianLogisticRegression()
        for batch in np.split(np.argsort(labels, kind="stable"), 20):
            model.partial_fit(rows[batch], labels[batch], classes=[0, 1])
        whole = tb.BayesianLogisticRegression().fit(rows, labels)
        errors.append((model.coef_ - whole.coef_) / model.coef_std_)
    assert 0.5 < np.sqrt(np.mean(np.square(errors))) < 1.6
