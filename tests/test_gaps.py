"""Missing values: the pass integrates them out exactly, and the estimators use the rest."""

import json
import warnings
from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import FORMS, groups, start, with_gaps
from scipy import stats
from scipy.special import logsumexp
from sklearn import impute
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from test_kernels import problem, problems

import tightbound as tb
from tightbound._mixture.columns import Columns
from tightbound._mixture.components import Tails
from tightbound._mixture.forms import FORMS as FORM_OF
from tightbound._mixture.passes import Expected, Labels, LogDensities, MixturePass, Probabilities
from tightbound._mixture.posterior import Prior
from tightbound._mixture.starts import nearest
from tightbound._mixture.student import StudentBayes
from tightbound.variational import Block, ColumnsPass, as_source, ascend

MIXTURES = [tb.GaussianMixture, tb.BayesianGaussianMixture]
SHARES = st.sampled_from([0.0, 0.05, 0.3, 0.9])


def both_ways(function, rows, weights):
    return (function(Block(rows, weights, 0, compiled, gaps=True)) for compiled in (False, True))


@settings(max_examples=100)
@given(problems([Tails.GAUSSIAN, Tails.STUDENT]), SHARES)
def test_kernel_sums_equal_the_definition(case, share):
    components, rows, weights, _ = case
    components = replace(components, blur=np.full(rows.shape[1], 0.01))
    defined, compiled = both_ways(MixturePass(components), with_gaps(rows, share), weights)
    close = {"rtol": 1e-7, "atol": 1e-6}
    for name in ("log_likelihood", "entropy", "counts", "weights", "first", "unseen_scales"):
        np.testing.assert_allclose(getattr(compiled, name), getattr(defined, name), **close)
    np.testing.assert_allclose(
        compiled.tally.moments.scatter, defined.tally.moments.scatter, **close
    )


@settings(max_examples=100)
@given(problems(list(Tails)), SHARES)
def test_kernel_predictions_equal_the_definition(case, share):
    components, rows, weights, _ = case
    components = replace(components, prior=np.arange(1.0, 1 + len(components.means)))
    for kind in (LogDensities, Probabilities, Expected, Labels):
        results = both_ways(kind(components), with_gaps(rows, share), weights)
        np.testing.assert_allclose(*results, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("tails", [Tails.GAUSSIAN, Tails.STUDENT])
def test_density_is_scipys_on_the_observed_columns(tails):
    components, rows, weights, whiteners = problem(1, 20, 5, 3, True, tails, dof=4.0)
    rows, covariances = with_gaps(rows, 0.3), np.linalg.inv(whiteners.mT @ whiteners)
    family = stats.multivariate_normal if tails is Tails.GAUSSIAN else stats.multivariate_t
    extra = {} if tails is Tails.GAUSSIAN else {"df": 4}
    expected = []
    for row in rows:
        seen = ~np.isnan(row)
        pairs = zip(components.means, covariances, strict=True)
        logs = [family(m[seen], c[seen][:, seen], **extra).logpdf(row[seen]) for m, c in pairs]
        expected.append(logsumexp(logs) - np.log(3))
    for heights in both_ways(LogDensities(components), rows, weights):
        np.testing.assert_allclose(heights, expected, rtol=1e-10)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", MIXTURES)
def test_no_step_lowers_the_bound(kind, form):
    rows, _ = groups(120, apart=3)
    arguments = start(rows, 3, form) | {"strategy": "plain", "tol": 0, "max_iter": 30}
    bounds = kind(**arguments, reg_covar=0).fit(with_gaps(rows, 0.25)).lower_bounds_
    assert np.diff(bounds).min() > -1e-9


@pytest.mark.parametrize("form", ["full", "diag"])
def test_no_step_lowers_the_bound_of_blurred_student_components(form):
    rng = np.random.default_rng(0)
    rows = groups(600)[0] + rng.standard_t(3, (600, 3))
    source = replace(as_source(with_gaps(rows.round(), 0.3)), gaps=True)
    columns = Columns.of(source.reduce(ColumnsPass()), source)
    model = StudentBayes(FORM_OF[form], Prior(), columns, columns.grouping_blur)
    first = model.state_for(nearest(source, rows[:3], np.ones(3), form == "full"))
    ascent = ascend(model, source, first, max_iter=400, tol=1e-9)
    assert np.diff(ascent.bounds).min() > -1e-8
    for factor in (0.97, 1.03):  # and the weight of tail that it reaches is the best one
        moved = replace(ascent.state, tail_dof=factor * ascent.state.tail_dof)
        other = ascend(model, source, model.state_for(ascent.last.summary.tally, moved), max_iter=1)
        assert other.bound < ascent.bound


@pytest.mark.parametrize("name", ["mvn_missing_apple", "mvn_missing_missvals"])
def test_published_gaussians(name, data_folder, table):
    entries = json.loads((data_folder / "published.json").read_text())
    entry = next(entry for entry in entries if entry["id"] == name)
    rows, values = table(entry["table"])[entry["columns"]], entry["values"]
    model = tb.GaussianMixture().fit(rows)
    np.testing.assert_allclose(model.means_[0], values["mean"], rtol=1e-3)
    np.testing.assert_allclose(model.covariances_[0], values["covariance"], rtol=3e-3)
    assert model.score_samples(rows).sum() == pytest.approx(values["loglik"], abs=1e-3)


@pytest.mark.parametrize("n_rows", [150, 3000])
@pytest.mark.parametrize(
    "model", [tb.GaussianMixture(3), tb.BayesianGaussianMixture(), tb.MixtureClustering()]
)
def test_groups_are_found_in_any_units(model, n_rows):
    rows, labels = groups(n_rows, 5, apart=10)
    rows = with_gaps(rows, 0.2)
    found = model.set_params(random_state=0).fit_predict(rows)
    assert adjusted_rand_score(labels, found) > 0.9
    rescaled = model.fit_predict(rows * [1e-5, 1, 1e4, 1, 1] + [0, 1e6, 0, 0, 0])
    assert adjusted_rand_score(found, rescaled) > 0.99


def test_gaps_invent_no_groups():
    rows = with_gaps(groups(2000, 4, n_groups=1)[0], 0.3)
    assert tb.MixtureClustering().fit(rows).n_clusters_ == 1


def test_a_wide_table_with_gaps():
    rows, labels = groups(400, 90, apart=4)
    model = tb.MixtureClustering().fit(with_gaps(rows, 0.15))
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert np.isfinite(model.score_samples(with_gaps(rows, 0.6))).all()
    with pytest.raises(ValueError, match="principal axes"):
        model.marginal([0])


@pytest.mark.parametrize("kind", [*MIXTURES, tb.MixtureClustering])
def test_a_blank_row_gets_the_mixing_weights_and_changes_nothing(kind):
    rows = groups(200)[0][:170]
    blank = np.full((2, 3), np.nan)
    model, padded = (kind(3, random_state=0).fit(x) for x in (rows, np.r_[rows, blank]))
    weights = getattr(model, "mixture_", model).weights_
    np.testing.assert_allclose(model.predict_proba(blank), [weights] * 2)
    assert model.predict(blank)[0] == weights.argmax()
    np.testing.assert_allclose(model.score_samples(blank), 0, atol=1e-9)
    np.testing.assert_allclose(model.tail_probability(blank), 1)
    np.testing.assert_allclose(padded.score_samples(rows), model.score_samples(rows))


def test_an_empty_column_is_named():
    frame = pd.DataFrame({"a": [1.0, 2, 4], "b": np.nan})
    with pytest.raises(ValueError, match="Column 'b' of X is empty"):
        tb.GaussianMixture().fit(frame)


@pytest.fixture(
    scope="module",
    params=[*((kind, form) for kind in MIXTURES for form in FORMS), (tb.MixtureClustering, "full")],
)
def fitted(request):
    kind, form = request.param
    rows = groups(150, 4, apart=3)[0].round(1)
    if kind is tb.MixtureClustering:
        rows[:, 1] = np.exp(rows[:, 1] / 2)
    return kind(3, covariance_type=form, random_state=0).fit(rows), rows


def test_a_marginal_is_the_density_with_the_other_columns_missing(fitted):
    model, rows = fitted
    masked, part = rows * [np.nan, 1, np.nan, 1], model.marginal([3, 1])
    np.testing.assert_allclose(part.score_samples(rows[:, [3, 1]]), model.score_samples(masked))
    whole = getattr(model, "mixture_", model)
    shares = part.predict_proba(rows[:, [3, 1]])
    np.testing.assert_allclose(shares, whole.predict_proba(masked), atol=1e-10)
    np.testing.assert_allclose(part.means_, whole.means_[:, [3, 1]])
    tails = part.tail_probability(rows[:, [3, 1]])
    np.testing.assert_allclose(tails, model.tail_probability(masked), atol=0.02)


def test_a_condition_is_the_joint_density_over_the_marginal(fitted):
    model, rows = fitted
    rows = rows * [0, 1, 0, 1] + [2, 0, -1, 0]
    part, masked = model.condition({0: 2.0, 2: -1.0}), rows * [1, np.nan, 1, np.nan]
    expected = model.score_samples(rows) - model.score_samples(masked)
    np.testing.assert_allclose(part.score_samples(rows[:, [1, 3]]), expected)
    draws = part.sample(40_000, random_state=0)[0]
    assert draws[:, 1].mean() == pytest.approx(model.impute(masked)[0, 3], abs=0.05)


def test_a_condition_on_a_known_gaussian():
    model = tb.GaussianMixture.from_parameters([1.0], [[0, 0]], [[[1, 0.8], [0.8, 1]]])
    part = model.condition({0: 2.0})
    assert (part.means_.item(), part.covariances_.item()) == pytest.approx((1.6, 0.36))


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names_and_their_values(library):
    rows = with_gaps(groups(100)[0], 0.1)
    frame = library.DataFrame(dict(zip("abc", rows.T, strict=True)))
    model = tb.BayesianGaussianMixture(random_state=0).fit(frame)
    filled = model.impute(frame)
    assert (type(filled), list(filled.columns)) == (type(frame), list("abc"))
    assert np.isfinite(filled.to_numpy()).all()
    np.testing.assert_array_equal(filled.to_numpy()[~np.isnan(rows)], rows[~np.isnan(rows)])
    assert list(model.condition({"b": 1}).feature_names_in_) == ["a", "c"]
    with pytest.raises(ValueError, match=r"no column 'A'\. Did you mean a"):
        model.marginal(["A"])
    with pytest.raises(ValueError, match="none is left"):
        model.condition(dict.fromkeys("abc", 0))


def test_imputing_real_tables_beats_the_neighbours_and_the_chained_regressions(table):
    if "IterativeImputer" not in impute.__all__:  # before scikit-learn 1.10
        import_module("sklearn.experimental.enable_iterative_imputer")
    errors = []
    for name in ("banknote", "diabetes", "faithful", "olive", "usarrests"):
        whole = scale(table(name).drop(columns="label", errors="ignore").select_dtypes("number"))
        rows = with_gaps(whole, 0.2)
        filled = [tb.BayesianGaussianMixture(random_state=0).fit(rows).impute(rows)]
        with warnings.catch_warnings(action="ignore"):
            filled += [
                peer.fit_transform(rows)
                for peer in (impute.KNNImputer(), impute.IterativeImputer())
            ]
        errors.append([np.mean((each - whole)[np.isnan(rows)] ** 2) for each in filled])
    ours, neighbours, chained = np.array(errors).T
    assert (ours < neighbours).all()
    assert ours.mean() <= chained.mean()
