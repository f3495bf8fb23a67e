"""Expectations and divergences, against SciPy's densities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tightbound import variational as v

DRAWS = 20_000


def assert_mean(draws, expected):
    error = draws.std(0) / np.sqrt(len(draws))
    assert np.all(np.abs(draws.mean(0) - expected) < 4.5 * error + 1e-12)


def test_dirichlet():
    prior = v.Dirichlet.prior(0.7, 3)
    q = prior.updated(np.array([4.0, 0.5, 9.0]))
    draws = stats.dirichlet(q.concentration).rvs(DRAWS, random_state=0)
    assert_mean(draws, q.mean)
    assert_mean(np.log(draws), q.expected_log)
    ratios = [stats.dirichlet(each.concentration).logpdf(draws.T) for each in (q, prior)]
    assert_mean(ratios[0] - ratios[1], q.kl(prior))


def test_stick_breaking():
    prior = v.StickBreaking.prior(2.0, 3)
    q = prior.updated(np.array([4.0, 0.5, 9.0]))
    np.testing.assert_allclose(q.concentration, [[5, 1.5, 10], [11.5, 11, 2]])
    sticks = stats.beta(*q.concentration).rvs((DRAWS, 3), random_state=0)
    weights = sticks * np.c_[np.ones(DRAWS), (1 - sticks).cumprod(1)[:, :-1]]
    assert_mean(np.log(weights), q.expected_log)
    np.testing.assert_allclose(q.mean, weights.mean(0) / weights.mean(0).sum(), atol=0.005)
    ratios = stats.beta(*q.concentration).logpdf(sticks) - stats.beta(1, 2).logpdf(sticks)
    assert_mean(ratios.sum(1), q.kl(prior))


def test_gamma():
    q, reference = v.Gamma(3.0, 2.0), stats.gamma(3, scale=0.5)
    other = stats.gamma(1.5, scale=4)
    assert q.mean == pytest.approx(reference.mean())
    assert q.expected_log == pytest.approx(reference.expect(np.log))
    assert q.kl(v.Gamma(1.5, 0.25)) == pytest.approx(
        -reference.entropy() - reference.expect(other.logpdf)
    )


def test_gauss_wishart():
    rng = np.random.default_rng(0)
    scale = np.array([[[2.0, 0.3], [0.3, 1.0]]])
    prior = v.GaussWishart(np.zeros((1, 2)), np.array([0.5]), v.Wishart(np.array([3.0]), scale))
    q = prior.updated(v.as_source(rng.normal(1, 1, (6, 2))).reduce(v.MomentsPass())[None])
    wisharts = [
        stats.wishart(p.precision.dof[0], np.linalg.inv(p.precision.inverse_scale[0]))
        for p in (q, prior)
    ]
    precisions = wisharts[0].rvs(4000, random_state=0)
    assert_mean(precisions, q.precision.mean[0])
    assert_mean(np.linalg.slogdet(precisions)[1], q.precision.expected_log_det[0])

    roots = np.linalg.cholesky(np.linalg.inv(precisions * q.mean_precision))
    means = q.mean + np.einsum("nij,nj->ni", roots, rng.standard_normal((4000, 2)))
    logs = [
        wishart.logpdf(precisions.T)
        + np.log(p.mean_precision)
        - 0.5
        * p.mean_precision
        * np.einsum("ni,nij,nj->n", means - p.mean, precisions, means - p.mean)
        for p, wishart in zip((q, prior), wisharts, strict=True)
    ]
    assert_mean(logs[0] - logs[1], q.kl(prior))


@given(st.integers(0, 10**6), st.integers(1, 39), st.sampled_from([0, 1e9]), st.booleans())
def test_moments_add_at_any_offset(seed, cut, offset, diagonal):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(40, 3)) + offset, rng.random(40)
    summarise = v.MomentsPass(diagonal)
    total = summarise(v.Block(rows[:cut], weights[:cut])) + summarise(
        v.Block(rows[cut:], weights[cut:])
    )
    total += summarise(v.Block(rows[:3], np.zeros(3)))
    expected = np.cov((rows - offset).T, aweights=weights, ddof=0)
    np.testing.assert_allclose(
        total.mean - offset, np.average(rows - offset, 0, weights), atol=1e-6
    )
    np.testing.assert_allclose(
        total.covariance, expected.diagonal() if diagonal else expected, atol=1e-6
    )
