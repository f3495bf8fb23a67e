"""On any table, each estimator gives a finite result that obeys its laws, or a clear refusal."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import FORMS

import tightbound as tb

REFUSALS = (
    "than there are rows|is empty; leave|only one class|have no values|Every sample weight|"
    "collapsed onto|more than these|anything to encode|Cross-validation needs|is unlabelled"
    "|beyond the precision"
)
# An ascent may run out of steps on such tables, and says so.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@dataclass(repr=False)
class Table:
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    recipe: tuple

    def __repr__(self):
        return f"table{self.recipe}"

    @property
    def counts(self):
        return np.ones(len(self.rows)) if self.weights is None else self.weights


def table(*recipe):
    seed, n_rows, n_columns, scale, offset, ties, oddity, gaps, weighing, dtype = recipe
    rng = np.random.default_rng(seed)
    labels = rng.integers(rng.integers(2, 5), size=n_rows)
    rows = rng.normal(0, 3, (4, n_columns))[labels] + rng.standard_normal((n_rows, n_columns))
    if ties == "rounded":
        rows = rows.round()
    elif ties == "flags":
        rows = (rows > 3) * 1.0
    elif ties == "repeats":
        rows = rows[rng.integers(1 + n_rows // 8, size=n_rows)]
    if oddity == "constant":
        rows[:, 0] = 7
    elif oddity == "copy":
        rows[:, -1] = -2 * rows[:, 0]
    elif oddity == "outlier":
        rows[0] = 1e7
    elif oddity == "skew":
        rows = np.exp(rows)
    reach = min(scale, 12) if dtype is np.float32 else scale
    rows = ((rows + offset) * 10 ** rng.uniform(-reach, reach, n_columns)).astype(dtype)
    rows[rng.random(rows.shape) < gaps] = np.nan
    weights = {
        "none": None,
        "counts": rng.integers(4, size=n_rows) * 1.0,
        "shares": np.full(n_rows, 1 / n_rows),
        "wild": 10 ** rng.uniform(-6, 6, n_rows),
    }
    return Table(rows, labels, weights[weighing], recipe)


def tables(gaps=(0, 0, 0.1, 0.6)):
    return st.builds(
        table,
        st.integers(0, 10**6),
        st.sampled_from([1, 2, 3, 7, 30, 120, 1600]),
        st.sampled_from([1, 2, 3, 9]),
        st.sampled_from([0, 5, 100]),
        st.sampled_from([0, 1e3, 1e10]),
        st.sampled_from(["none", "rounded", "flags", "repeats"]),
        st.sampled_from(["none", "constant", "copy", "outlier", "skew"]),
        st.sampled_from(gaps),
        st.sampled_from(["none", "counts", "shares", "wild"]),
        st.sampled_from([np.float64, np.float64, np.float32]),
    )


def fits(model, table):
    """False if the table is refused, for one of the reasons that we give."""
    refusal = None
    try:
        model.fit(table.rows, table.labels, sample_weight=table.weights)
    except ValueError as error:
        refusal = error
    if refusal is not None:
        with pytest.raises(ValueError, match=REFUSALS):
            raise refusal
    return refusal is None


def check_finite(*arrays):
    for array in arrays:
        assert np.isfinite(array).all()


def check_shares(model, rows, classes):
    shares = model.predict_proba(rows)
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(1), 1, atol=1e-5)
    chosen = shares[np.arange(len(rows)), np.searchsorted(classes, model.predict(rows))]
    np.testing.assert_allclose(chosen, shares.max(1), atol=1e-3)


def check_density(model, rows):
    filled, seen, tails = model.impute(rows), ~np.isnan(rows), model.tail_probability(rows[:20])
    check_finite(model.score_samples(rows), filled)
    np.testing.assert_array_equal(filled[seen], rows[seen])
    assert ((tails >= 0) & (tails <= 1)).all()


@given(
    tables(),
    st.sampled_from([tb.GaussianMixture, tb.BayesianGaussianMixture]),
    st.sampled_from([1, 3, "auto"]),
    st.sampled_from([*FORMS, "auto"]),
)
def test_a_mixture(table, estimator, size, form):
    if fits(model := estimator(size, covariance_type=form, random_state=0), table):
        check_finite(model.means_, model.covariances_, model.lower_bounds_, model.sample(5)[0])
        assert model.weights_.sum() == pytest.approx(1)
        assert model.lower_bounds_[-1] >= model.lower_bounds_[0] - 1e-4 * abs(model.lower_bound_)
        fitted = model._density
        check_shares(model, table.rows, np.arange(len(model.weights_)))
        check_density(model, table.rows)
        assert model._density is fitted  # rounding is never taken for an edit


@given(tables(), st.sampled_from([2, "auto"]), st.sampled_from(["groups", "bic"]))
def test_clustering(table, size, criterion):
    if fits(model := tb.MixtureClustering(size, criterion=criterion), table):
        check_finite(model.cluster_centers_)
        check_shares(model, table.rows, np.arange(model.n_clusters_))
        check_density(model, table.rows)
        np.testing.assert_array_equal(model.labels_, model.predict(table.rows))


@given(tables(), st.sampled_from([None, 0]))
def test_the_mixture_classifier(table, unlabelled):
    if fits(model := tb.MixtureClassifier(unlabelled=unlabelled), table):
        check_shares(model, table.rows, model.classes_)
        assert model.class_prior_.sum() == pytest.approx(1)


@given(tables([0]), st.sampled_from(["quadrature", "bound"]), st.sampled_from(["auto", "ard"]))
def test_logistic_regression(table, method, prior):
    if fits(model := tb.BayesianLogisticRegression(method, prior), table):
        check_finite(model.coef_, model.coef_std_, model.intercept_, model.intercept_std_)
        assert model.lower_bound_ <= 1e-6
        check_shares(model, table.rows, model.classes_)
        assert (np.diff(model.predict_interval(table.rows[:5])) >= 0).all()


@given(tables([0]), st.sampled_from(["select", "reduce"]))
def test_fewer_features(table, method):
    if fits(model := tb.FewerFeatures(tb.BayesianLogisticRegression(), method, n_folds=2), table):
        check_shares(model, table.rows, model.classes_)
        assert model.transform(table.rows).shape[1] == model.n_features_


@given(tables(), st.sampled_from(["standard", "volume"]))
def test_the_scaler(table, method):
    if fits(model := tb.Scaler(method), table):
        scaled = model.transform(table.rows.astype(np.float64))
        np.testing.assert_array_equal(np.isfinite(scaled), ~np.isnan(table.rows))
        error = np.nan_to_num(model.inverse_transform(scaled) - table.rows)
        assert (np.abs(error) <= 1e-12 * np.fmax.reduce(np.abs(table.rows), initial=0)).all()
        assert method == "standard" or np.log(model.scale_).sum() == pytest.approx(0, abs=1e-9)


@given(tables(), st.sampled_from([None, 1, 0.9, "auto"]), st.booleans(), st.booleans())
def test_pca(table, size, center, whiten):
    if fits(model := tb.PCA(size, center=center, whiten=whiten), table):
        axes, variances = model.components_, model.explained_variance_
        check_finite(model.inverse_transform(model.transform(table.rows)), variances)
        np.testing.assert_allclose(axes @ axes.T, np.eye(len(axes)), atol=1e-5)
        assert (np.diff(variances) <= 1e-6 * variances[:-1]).all()
        assert 0 <= model.explained_variance_ratio_.sum() <= 1 + 1e-5


@given(tables())
def test_the_encoder(table):
    if fits(model := tb.TableEncoder(), table):
        encoded = model.transform(table.rows)
        check_finite(encoded)
        kept = table.rows[:, [int(name[1:]) for name in model.columns_]]
        seen = ~np.isnan(kept)
        np.testing.assert_array_equal(encoded[:, : kept.shape[1]][seen], kept[seen])


@given(
    tables(),
    st.sampled_from(
        [tb.GaussianMixture, tb.BayesianGaussianMixture, tb.MixtureClustering, tb.Scaler, tb.PCA]
    ),
)
def test_later_batches(table, estimator):
    if fits(model := estimator(), table):
        for rows, weights in zip(
            *(np.array_split(a, 3) for a in (table.rows, table.counts)), strict=True
        ):
            if weights.any() and not np.isnan(rows[weights > 0]).all():
                model.partial_fit(rows, sample_weight=weights)
        found = (model.score_samples if hasattr(model, "predict") else model.transform)(table.rows)
        check_finite(found[~np.isnan(table.rows)] if estimator is tb.Scaler else found)
