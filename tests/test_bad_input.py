import numpy as np
import pandas as pd
import pytest
from making import groups
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import tightbound as tb

ALL = [tb.GaussianMixture, tb.BayesianGaussianMixture, tb.MixtureClustering]
ROWS = groups(30, 2)[0]


def spoiled(value):
    frame = pd.DataFrame(ROWS.copy(), columns=["height", "mass"])
    frame.loc[7, "mass"] = value
    return frame


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        (spoiled(np.inf), None, "infinity at row 7, column 'mass'"),
        (spoiled(1e200), None, r"1e\+200 at row 7"),
        (spoiled(1.0).assign(town="Leeds"), None, "Column 'town' of X holds text"),
        (spoiled(1.0).assign(day=pd.Timestamp(0)), None, "Column 'day' of X holds text or dates"),
        (ROWS * 1e-155, None, "Column 0 varies by under"),
        (ROWS[:0], None, "0 sample"),
        (ROWS[:2], None, r"more \w+ \(3\) than there are rows"),
        (ROWS, np.r_[1, -2, np.ones(28)], "negative at row 1"),
        (ROWS, np.ones(5), "one value for each of the 30 rows"),
        (ROWS, np.zeros(30), "weight is zero"),
        (ROWS, np.full(30, np.nan), "sample_weight contains NaN"),
    ],
)
def test_bad_rows(estimator, rows, weights, message):
    model = estimator(3)
    with pytest.raises(ValueError, match=message):
        model.fit(rows, sample_weight=weights)
    with pytest.raises(NotFittedError):
        model.predict(ROWS)


@pytest.mark.parametrize("estimator", ALL)
def test_a_failed_fit_leaves_the_last_one_whole(estimator):
    model = estimator(3, random_state=0).fit(ROWS)
    before = model.predict_proba(ROWS)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(np.full((9, 5), np.inf))
    with pytest.raises(ValueError, match=r"X has 5 features, but \w+ is expecting 2"):
        model.predict(np.ones((9, 5)))
    np.testing.assert_array_equal(model.predict_proba(ROWS), before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_components": 0}, "n_components must be"),
        ({"n_components": 2.5}, "n_components must be"),
        ({"covariance_type": "round"}, "covariance_type must be one of"),
        ({"tol": -1}, "tol must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"covariance_prior": [[1, 2], [2, 1]]}, "covariance_prior must be positive definite"),
        ({"covariance_prior": [[1, 0], [0.5, 1]]}, "not symmetric"),
        ({"covariance_prior": [1, 0], "covariance_type": "diag"}, "positive definite"),
        ({"covariance_prior": np.eye(3)}, r"covariance_prior must have the shape \(2, 2\)"),
        ({"degrees_of_freedom_prior": 0.5}, "must exceed 1"),
        ({"mean_precision_prior": 0}, "a positive number"),
        ({"n_components": 2, "weights_init": [0.5, 0.6]}, "must sum to 1"),
        ({"n_components": 2, "means_init": [[0, 0]]}, "means_init must have the shape"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        tb.BayesianGaussianMixture(**arguments).fit(ROWS)


def test_an_ambiguous_shape_needs_its_form_named():
    with pytest.raises(ValueError, match="'tied' or 'diag'"):
        tb.GaussianMixture.from_parameters([0.5, 0.5], np.eye(2), [[2, 1], [1, 2]])


def test_a_collapse_without_any_floor_is_explained():
    with pytest.raises(ValueError, match="collapsed"):
        tb.GaussianMixture(strategy="plain", reg_covar=0).fit(np.c_[ROWS, np.zeros(30)])


def test_running_out_of_steps_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        tb.GaussianMixture(4, strategy="plain", max_iter=2, random_state=0).fit(ROWS)
