import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import FORMS, groups, start
from scipy import stats
from scipy.integrate import trapezoid
from scipy.special import gammaln, multigammaln

import tightbound as tb

BOTH = [tb.GaussianMixture, tb.BayesianGaussianMixture]


@given(
    st.integers(0, 10**6),
    st.sampled_from(BOTH),
    st.sampled_from(FORMS),
    st.sampled_from(["auto", "plain"]),
)
def test_no_step_lowers_the_bound(seed, estimator, form, strategy):
    rows = groups(120, apart=2, seed=seed)[0].round(1)
    model = estimator(**start(rows, 3, form), strategy=strategy, reg_covar=0, tol=0, max_iter=25)
    assert np.diff(model.fit(rows).lower_bounds_).min() > -1e-9


@pytest.mark.parametrize("form", FORMS)
def test_no_step_lowers_the_bound_under_stick_breaking(form):
    model = tb.BayesianGaussianMixture(
        5,
        covariance_type=form,
        weight_concentration_prior_type="dirichlet_process",
        strategy="plain",
        reg_covar=0,
        tol=0,
        max_iter=60,
        random_state=0,
    )
    assert np.diff(model.fit(groups(apart=3)[0]).lower_bounds_).min() > -1e-9


def log_evidence(model, rows, blur=0.0):
    """The closed form for one Gaussian under the fitted model's own prior."""
    n, d = rows.shape
    beta0, nu0, scale0 = (
        model.mean_precision_prior_,
        model.degrees_of_freedom_prior_,
        model.covariance_prior_,
    )
    gap = rows.mean(0) - model.mean_prior_
    scatter = n * (np.cov(rows.T, ddof=0) + blur * np.eye(d)) + beta0 * n / (beta0 + n) * np.outer(
        gap, gap
    )
    common = d / 2 * np.log(beta0 / (beta0 + n)) - n * d / 2 * np.log(np.pi)
    if np.ndim(scale0) == 2:
        dets = (
            nu0 * np.linalg.slogdet(scale0)[1] - (nu0 + n) * np.linalg.slogdet(scale0 + scatter)[1]
        )
        return common + dets / 2 + multigammaln((nu0 + n) / 2, d) - multigammaln(nu0 / 2, d)
    nu, squares = (
        (nu0 + n, scatter.diagonal()) if np.ndim(scale0) else (nu0 + n * d, scatter.trace())
    )
    logs = nu0 * np.log(scale0) - nu * np.log(scale0 + squares)
    return common + np.sum(logs / 2 + gammaln(nu / 2) - gammaln(nu0 / 2))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("learned", [False, True])
def test_one_component_gives_the_exact_evidence(form, learned):
    rows = groups(40, n_groups=1)[0] * [1, 3, 0.5]
    scale = {"full": np.eye(3) + 0.2, "diag": [1, 2, 3], "spherical": 2.0}[
        form.removeprefix("tied_").replace("tied", "full")
    ]
    prior = {
        "mean_prior": [1, 0, 2],
        "mean_precision_prior": 0.3,
        "degrees_of_freedom_prior": 4.5,
        "covariance_prior": scale,
    }
    model = tb.BayesianGaussianMixture(
        1, covariance_type=form, reg_covar=0, **({} if learned else prior)
    )
    assert model.fit(rows).lower_bound_ == pytest.approx(log_evidence(model, rows), abs=1e-8)


@pytest.mark.parametrize("form", FORMS)
def test_rounded_values_are_spread_over_their_step(form):
    rows = 0.5 * np.random.default_rng(0).integers(5, size=(200, 2))
    model = tb.BayesianGaussianMixture(1, covariance_type=form).fit(rows)
    assert model.lower_bound_ == pytest.approx(log_evidence(model, rows, 0.5**2 / 12), abs=1e-8)


def test_the_learned_prior_maximises_the_bound():
    rows = groups(90)[0]
    model = tb.BayesianGaussianMixture(3, random_state=0).fit(rows)
    for beta, scale in [(1.3, 1), (0.7, 1), (1, 1.2), (1, 0.8)]:
        other = tb.BayesianGaussianMixture(
            3,
            mean_precision_prior=beta * model.mean_precision_prior_,
            covariance_prior=scale * model.covariance_prior_,
            random_state=0,
        )
        assert model.lower_bound_ - 3 < other.fit(rows).lower_bound_ < model.lower_bound_


@pytest.mark.parametrize("estimator", BOTH)
@pytest.mark.parametrize("form", FORMS)
def test_the_density_integrates_to_one_and_sample_draws_from_it(estimator, form):
    model = estimator(2, covariance_type=form, random_state=0).fit(groups(14, 2, 2)[0])
    axis = 4 + np.sinh(np.linspace(-6, 6, 1200))
    grid = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    density = np.exp(model.score_samples(grid.reshape(-1, 2))).reshape(1200, 1200)
    assert trapezoid(trapezoid(density, axis), axis) == pytest.approx(1, abs=2e-3)

    # The law of the density at a draw tells joint tails from columnwise ones.
    masses = (density * np.outer(np.gradient(axis), np.gradient(axis))).ravel()
    draws = model.sample(20_000, random_state=0)[0]
    for on_grid, drawn in [
        (grid[..., 0], draws[:, 0]),
        (density, np.exp(model.score_samples(draws))),
    ]:
        for mark in np.quantile(drawn, [0.01, 0.1, 0.5, 0.9]):
            assert masses[on_grid.ravel() < mark].sum() == pytest.approx(
                (drawn < mark).mean(), abs=0.015
            )


@pytest.mark.parametrize(
    ("concentration", "sizes", "bound"), [(0.001, [97.1, 174.9], -443.298), (10, None, -489.259)]
)
def test_old_faithful(table, concentration, sizes, bound):
    model = tb.BayesianGaussianMixture(
        6,
        strategy="plain",
        tol=0,
        max_iter=1000,
        weight_concentration_prior=concentration,
        mean_prior=[0, 0],
        mean_precision_prior=1,
        covariance_prior=np.eye(2),
        degrees_of_freedom_prior=2,
        random_state=0,
    ).fit(stats.zscore(table("faithful").to_numpy()))
    counts = np.sort(model.weight_concentration_ - concentration)
    assert model.n_iter_ == 1000
    assert model.lower_bound_ == pytest.approx(bound, abs=2e-3)
    assert model.n_components_ == (counts > 1).sum() == (2 if sizes else 6)
    if sizes:
        np.testing.assert_allclose(counts[-2:], sizes, atol=0.05)


@pytest.mark.parametrize("estimator", [*BOTH, tb.MixtureClustering])
def test_a_weight_counts_repeats_and_order_does_not_matter(estimator):
    rng = np.random.default_rng(0)
    rows, weights = groups(150, apart=5)[0], rng.integers(0, 3, 150)
    weighted = estimator(3, random_state=0).fit(rows, sample_weight=weights)
    repeated = estimator(3, random_state=0).fit(rng.permutation(rows.repeat(weights, axis=0)))
    np.testing.assert_array_equal(weighted.predict_proba(rows), repeated.predict_proba(rows))
    assert weighted.score(rows, sample_weight=weights) == pytest.approx(
        weighted.score(rows.repeat(weights, axis=0))
    )


@pytest.mark.parametrize("estimator", [*BOTH, tb.MixtureClustering])
def test_threads_and_layout_change_nothing(estimator):
    rows = groups(90_000, apart=5)[0]
    spaced = np.zeros((90_000, 6))
    spaced[:, ::2] = rows
    spaced.flags.writeable = False
    expected = estimator(3, random_state=0, n_jobs=1).fit(rows).predict_proba(rows)
    np.testing.assert_array_equal(
        estimator(3, random_state=0, n_jobs=5).fit(rows).predict_proba(rows), expected
    )
    for layout in (np.asfortranarray(rows), spaced[:, ::2]):
        found = estimator(3, random_state=0).fit(layout).predict_proba(layout)
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("estimator", BOTH)
def test_the_default_tolerance_leaves_a_thousandth_of_the_bound(estimator):
    rows = groups(400, 2, 3, apart=2.5)[0]
    unit = len(rows) if estimator is tb.GaussianMixture else 1
    bounds = [
        estimator(**start(rows, 3), **more).fit(rows).lower_bound_
        for more in ({}, {"tol": 0, "max_iter": 3000})
    ]
    assert (bounds[1] - bounds[0]) * unit < 1e-3
