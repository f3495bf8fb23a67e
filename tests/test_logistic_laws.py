"""The posterior and its bound, against integrals, samplers and published fits."""

import json

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import labelled
from scipy import sparse, stats
from scipy.special import expit, log_expit, log_softmax, logsumexp, softmax

import tightbound as tb
from tightbound._logistic import fitting, sigmoid
from tightbound._logistic.designs import Frame
from tightbound._logistic.passes import ManyClassPass, TwoClassPass
from tightbound._logistic.posterior import Posterior
from tightbound._logistic.predictions import Likeliest, Probabilities
from tightbound.variational import Block, Gaussian, MomentsPass

Regression = tb.BayesianLogisticRegression
METHODS = ["quadrature", "bound"]


@pytest.mark.parametrize("mean", [-30, -3, 0, 0.7, 12])
@pytest.mark.parametrize("sd", [0, 0.5, 3, 20])
def test_the_three_expectations(mean, sd):
    z = np.linspace(-9, 9, 20_001)
    a, weights = mean + sd * z, softmax(-z * z / 2)
    expected = [weights @ f for f in (log_expit(a), expit(-a), expit(a) * expit(-a))]
    arguments = np.array([float(mean)]), np.array([float(sd**2)])
    np.testing.assert_allclose(np.ravel(sigmoid.by_quadrature(*arguments)), expected, atol=2e-8)
    np.testing.assert_allclose(
        sigmoid.probabilities(*arguments)[0], [expected[1], weights @ expit(a)], rtol=1e-3
    )


@pytest.mark.parametrize("variance", [0.001, 0.0499, 0.0501])
def test_probabilities_are_as_exact_by_the_series_as_by_the_mixture(variance):
    z, means = np.linspace(-9, 9, 2001), np.linspace(-12, 12, 97)
    expected = expit(means[:, None] + variance**0.5 * z) @ softmax(-z * z / 2)
    found = sigmoid.probabilities(means, np.full(97, variance))[:, 1]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


@settings(max_examples=100)
@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 33, 600]),
    st.integers(1, 13),
    st.sampled_from([1e-4, 0.1, 1, 30]),
    st.booleans(),
    st.booleans(),
)
def test_the_kernels_equal_their_definitions(seed, n_rows, n_columns, size, intercept, quadrature):
    rng = np.random.default_rng(seed)
    frame = Frame(rng.normal(0, 100, n_columns), rng.uniform(0.1, 9, n_columns), intercept)
    rows = frame.origin + frame.scale * rng.normal(size=(n_rows, n_columns))
    root = np.eye(frame.size) + rng.normal(0, 0.1, (frame.size, frame.size))
    q = Gaussian(rng.normal(0, size, frame.size), root @ root.T / size**2)
    weights, targets = rng.random(n_rows), rng.integers(2, size=n_rows)
    blocks = [Block(rows, weights, 0, compiled, targets) for compiled in (False, True)]
    summarise = TwoClassPass(frame, q, quadrature)
    close = {"rtol": 1e-8, "atol": 1e-9 * n_rows}
    defined, compiled = map(summarise, blocks)
    np.testing.assert_allclose(compiled.value, defined.value, **close)
    np.testing.assert_allclose(compiled.gradient, defined.gradient, **close)
    np.testing.assert_allclose(np.tril(compiled.curvature), np.tril(defined.curvature), **close)
    predict = Probabilities(Posterior(frame, q.mean[None], summarise))
    np.testing.assert_allclose(*map(predict, blocks), rtol=1e-8, atol=1e-290)
    defined, compiled = map(MomentsPass(diagonal=True), blocks)
    np.testing.assert_allclose(compiled.mean, defined.mean, **close)
    np.testing.assert_allclose(compiled.scatter, defined.scatter, **close)


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 33, 256, 600]),
    st.sampled_from([1, 2, 7, 20]),
    st.integers(3, 7),
    st.sampled_from([0.05, 1.0, 20.0]),
    st.booleans(),
)
def test_the_many_class_kernels_equal_their_definitions(
    seed, n_rows, n_columns, n_classes, size, intercept
):
    rng = np.random.default_rng(seed)
    frame = Frame(rng.normal(0, 100, n_columns), rng.uniform(0.1, 9, n_columns), intercept)
    rows, width = frame.origin + frame.scale * rng.normal(size=(n_rows, n_columns)), frame.size
    root = np.eye(n_classes * width) + rng.normal(0, 0.03, (n_classes * width,) * 2)
    q = Gaussian(rng.normal(0, size, len(root)), root @ root.T * width / size)
    weights, targets = rng.random(n_rows), rng.integers(n_classes, size=n_rows)
    blocks = [Block(rows, weights, 0, compiled, targets) for compiled in (False, True)]
    summarise = ManyClassPass(frame, q)
    defined, compiled = map(summarise, blocks)
    close = {"rtol": 1e-4, "atol": 1e-4 * n_rows}  # each stops tilting within 1e-5
    np.testing.assert_allclose(compiled.value, defined.value, rtol=1e-7)
    np.testing.assert_allclose(compiled.gradient, defined.gradient, **close)
    np.testing.assert_allclose(compiled.curvature, defined.curvature, **close)
    posterior = Posterior(frame, q.mean.reshape(n_classes, -1), summarise)
    shares = [Probabilities(posterior)(block) for block in blocks]
    np.testing.assert_allclose(*shares, rtol=1e-8, atol=1e-290)
    for block in blocks:
        np.testing.assert_array_equal(Likeliest(posterior)(block), shares[0].argmax(1))


@pytest.mark.parametrize("change", [np.asarray, sparse.csr_array, lambda rows: 5 - 3 * rows])
def test_a_rare_flag_gets_a_modest_coefficient_in_any_coding(change):
    rows, labels = labelled(5000, 3)
    flag = np.zeros(5000)
    flag[np.flatnonzero(labels == 0)[-3:]] = 1
    rows = np.c_[rows, flag]
    plain, changed = (Regression().fit(each, labels) for each in (rows, change(rows)))
    assert -4 < plain.coef_[0, -1] < 0
    assert not plain.support_[-1]
    np.testing.assert_allclose(changed.predict_proba(change(rows)), plain.predict_proba(rows), 1e-4)


def test_a_rare_amount_is_scaled_alike_in_any_order_of_rows():
    rows, labels = labelled(5000, 3)
    rows[:, 0] = np.where(np.arange(5000) < 70, np.exp(rows[:, 0]), 0)
    order = np.random.default_rng(0).permutation(5000)
    first, second = (Regression().fit(rows[each], labels[each]) for each in (slice(None), order))
    np.testing.assert_allclose(first.coef_, second.coef_, rtol=1e-6)


def test_the_definition_uses_only_the_array_api():
    rows, labels = labelled(30, 2)
    summarise = TwoClassPass(
        Frame(np.zeros(2), np.ones(2), True), Gaussian(np.ones(3), np.eye(3)), False
    )
    strict = [array_api_strict.asarray(a) for a in (rows, np.ones(30), labels)]
    found = summarise(Block(*strict[:2], targets=strict[2]))
    np.testing.assert_allclose(
        found.curvature, summarise(Block(rows, np.ones(30), targets=labels)).curvature
    )


@given(
    st.integers(0, 10**6),
    st.sampled_from(METHODS),
    st.sampled_from(["auto", "ard", 30.0]),
    st.integers(2, 4),
)
def test_no_step_lowers_the_bound(seed, method, prior, n_classes):
    model = Regression(method, prior).fit(*labelled(60, 4, n_classes, strength=3, seed=seed))
    assert np.diff(model.lower_bounds_).min() > -1e-9


@pytest.mark.parametrize("seed", range(4))
def test_the_bounds_lie_in_order_below_the_evidence(seed):
    rows, labels = labelled(40, 1, strength=2, seed=seed)
    rows += 1.5
    axis = np.linspace(-15, 15, 500)
    w, b = (a.ravel() for a in np.meshgrid(axis, axis))
    joint = log_expit((2 * labels[:, None] - 1) * (rows * w + b)).sum(0)
    joint += stats.norm(0.5, 2).logpdf(w) + stats.norm(0, 3).logpdf(b)
    evidence = logsumexp(joint) + 2 * np.log(axis[1] - axis[0])
    tight, loose = (Regression(method, 4.0, 0.5, 9.0).fit(rows, labels) for method in METHODS)
    assert loose.lower_bound_ < tight.lower_bound_ < evidence < tight.lower_bound_ + 0.1
    masses = softmax(joint)
    np.testing.assert_allclose(
        [tight.coef_.item(), tight.intercept_.item()], np.array([w, b]) @ masses, atol=0.03
    )
    np.testing.assert_allclose(
        tight.covariance_, np.cov([w, b], aweights=masses, ddof=0), rtol=0.15
    )


def test_a_learned_prior_bounds_the_evidence_of_its_hierarchy():
    rows, labels = labelled(80, 1, strength=1.5)
    w = np.linspace(-20, 20, 4001)
    joint = log_expit((2 * labels[:, None] - 1) * rows / rows.std() * w).sum(
        0
    ) + stats.cauchy.logpdf(w)
    evidence = logsumexp(joint) + np.log(w[1] - w[0])
    assert (
        evidence - 0.2 < Regression(fit_intercept=False).fit(rows, labels).lower_bound_ < evidence
    )


def test_many_classes_against_importance_sampling():
    rows, labels = labelled(200, 2, 3)
    model = Regression(prior_variance=2.0, intercept_variance=2.0).fit(rows, labels)
    # Only contrasts between the classes matter, and the prior on them is again N(0, 2).
    contrasts = np.kron(np.linalg.svd(np.ones((1, 3)))[2][1:], np.eye(3))
    mean = contrasts @ np.c_[model.coef_, model.intercept_].ravel()
    proposal = stats.multivariate_t(
        mean, contrasts @ model.covariance_ @ contrasts.T, df=10, seed=0
    )
    draws = proposal.rvs(20_000)
    coefficients = (draws @ contrasts).reshape(-1, 3, 3)
    logs = log_softmax(coefficients @ np.c_[rows, np.ones(200)].T, axis=1)
    ratios = (
        logs[:, labels, np.arange(200)].sum(1)
        + stats.norm(0, 2**0.5).logpdf(draws).sum(1)
        - proposal.logpdf(draws)
    )
    evidence, masses = logsumexp(ratios) - np.log(len(draws)), softmax(ratios)
    assert evidence - 0.2 < model.lower_bound_ < evidence + 0.02
    centre = np.tensordot(masses, coefficients, 1)
    sd = np.sqrt(np.tensordot(masses, (coefficients - centre) ** 2, 1))
    np.testing.assert_allclose(np.c_[model.coef_, model.intercept_], centre, atol=0.02)
    np.testing.assert_allclose(np.c_[model.coef_std_, model.intercept_std_], sd, rtol=0.05)
    np.testing.assert_allclose(
        model.predict_proba(rows), np.tensordot(masses, np.exp(logs), 1).T, atol=0.008
    )


@pytest.fixture(scope="module")
def published(data_folder):
    return {
        entry["id"]: entry for entry in json.loads((data_folder / "published.json").read_text())
    }


@pytest.mark.parametrize("model", [1, 2])
@pytest.mark.parametrize("variance", [1, 100])
def test_published_evidence(published, table, model, variance):
    entry, pima = published[f"evidence_pima_model{model}_var{variance}"], table("pima")
    rows = stats.zscore(pima[entry["columns"]].to_numpy(), ddof=1)
    bound = (
        Regression(prior_variance=variance, intercept_variance=variance)
        .fit(rows, pima["label"])
        .lower_bound_
    )
    evidence, error = (
        entry["values"][key]
        for key in ("log_evidence_importance_sampling", "importance_sampling_se")
    )
    assert evidence - 0.02 < bound < evidence + error


@pytest.mark.parametrize(
    "name", ["default", "default_balance", "pima_tr", "wells", "wells_distance_arsenic"]
)
def test_a_flat_prior_gives_the_published_regressions(published, table, name):
    entry = published[f"glm_{name}"]
    frame = table(entry["table"])[: 200 if name == "pima_tr" else None]
    rows = pd.get_dummies(frame.drop(columns="label"), prefix_sep="", dtype=float)
    rows["I(distance/100)"] = rows.get("distance", 0) / 100
    estimates, errors = (
        pd.Series(entry["values"][key]) for key in ("coefficients", "standard_errors")
    )
    model = Regression(prior_variance=1e6, intercept_variance=1e6).fit(
        rows[estimates.index[1:]], frame["label"]
    )
    assert (np.abs(np.r_[model.intercept_, model.coef_[0]] - estimates) < 0.35 * errors).all()
    np.testing.assert_allclose(np.r_[model.intercept_std_, model.coef_std_[0]], errors, rtol=0.05)


def test_intervals_cover_one_real_effect_among_nulls():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        effect, rows = (
            rng.uniform(0.5, 1),
            rng.normal(size=(rng.integers(150, 301), rng.integers(13, 17))),
        )
        model = Regression().fit(rows, rng.random(len(rows)) < expit(effect * rows[:, 0]))
        covered += abs(model.coef_[0, 0] - effect) < 1.96 * model.coef_std_[0, 0]
    assert 920 <= covered <= 980


def assert_same_posterior(a, b, rows, tolerance=1e-6):
    for name in (
        "coef_",
        "coef_std_",
        "intercept_",
        "intercept_std_",
        "covariance_",
        "lower_bound_",
    ):
        np.testing.assert_allclose(getattr(a, name), getattr(b, name), atol=tolerance, err_msg=name)
    np.testing.assert_allclose(a.predict_proba(rows), b.predict_proba(rows), atol=tolerance)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("intercept", [False, True])
def test_working_in_the_rows_span_is_exact(n_classes, intercept):
    rows, labels = labelled(25, 40, n_classes)
    variances = np.linspace(0.02, 0.1, 40)
    arguments = {
        "prior_mean": np.linspace(-0.1, 0.1, 40),
        "fit_intercept": intercept,
        "intercept_variance": 2,
        "tol": 1e-12,
    }
    spanned, direct = (
        Regression(prior_variance=v, **arguments).fit(rows + 1, labels)
        for v in (variances, np.diag(variances))
    )
    assert_same_posterior(spanned, direct, rows[::-1] * 2, 1e-3 if n_classes > 2 else 1e-5)


@pytest.mark.parametrize("shape", [(200, 12), (30, 80), (2000, 6)])
@pytest.mark.parametrize("prior", ["auto", "ard", 0.5])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparse_rows_give_the_dense_answer(shape, prior, n_classes):
    rows, labels = labelled(*shape, n_classes)
    rows[rows < 0.5] = 0
    dense, packed = (
        Regression(prior_variance=prior).fit(x, labels) for x in (rows, sparse.csc_matrix(rows))
    )
    assert_same_posterior(dense, packed, sparse.csr_array(rows), 1e-4)
    np.testing.assert_allclose(packed.predict_proba(rows), dense.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_diagonal_covariance_keeps_the_mean_and_says_so(monkeypatch, n_classes, form):
    rows, labels = labelled(3000, 10, n_classes)
    rows[rows < 0] = 0
    exact = Regression().fit(rows, labels)
    monkeypatch.setattr(fitting, "_MOST_DENSE", 5)
    monkeypatch.setattr(fitting, "_MOST_DENSE_OTHERWISE", 5)
    rough = Regression().fit(form(rows), labels)
    assert "diagonal plus low rank" in repr(rough.summary())
    assert rough.lower_bound_ < exact.lower_bound_
    np.testing.assert_allclose(
        rough.predict_proba(form(rows)), exact.predict_proba(rows), atol=0.02
    )


def test_starting_on_a_sample_reaches_the_same_posterior_in_few_passes():
    rows, labels = labelled(200_000, 6)
    quick, patient = Regression().fit(rows, labels), Regression(tol=1e-8).fit(rows, labels)
    assert quick.n_iter_ <= 3
    np.testing.assert_allclose(quick.coef_, patient.coef_, atol=0.01 * patient.coef_std_.min())
    np.testing.assert_allclose(quick.coef_std_, patient.coef_std_, rtol=1e-3)
    assert quick.lower_bound_ == pytest.approx(patient.lower_bound_, abs=0.02)
    np.testing.assert_array_equal(Regression(n_jobs=1).fit(rows, labels).coef_, quick.coef_)
