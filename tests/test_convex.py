import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_expit, xlogy

from tightbound.variational import (
    conjugate,
    jaakkola_jordan_lambda,
    log_sigmoid_bound,
    tangent_bound,
)

REALS = st.floats(-1e6, 1e6)


def test_known_conjugates():
    slopes = np.array([0.1, 0.5, 0.9])
    np.testing.assert_allclose(conjugate(np.exp, (-20, 20))(slopes), xlogy(slopes, slopes) - slopes)
    entropy = -xlogy(slopes, slopes) - xlogy(1 - slopes, 1 - slopes)
    np.testing.assert_allclose(conjugate(log_expit, (-30, 30), concave=True)(slopes), entropy)


@pytest.mark.parametrize(("f", "concave"), [(np.cosh, False), (log_expit, True)])
def test_the_conjugate_of_the_conjugate_is_the_function(f, concave):
    x = np.linspace(-2, 2, 9)
    twice = conjugate(conjugate(f, (-20, 20), concave=concave), (-10, 10), concave=concave)
    np.testing.assert_allclose(twice(x), f(x), atol=1e-8)


def test_a_tangent_touches_from_one_side():
    x = np.linspace(-3, 3, 601)
    assert (np.exp(x) - tangent_bound(np.exp, np.e, (-20, 20))(x)).min() == pytest.approx(
        0, abs=1e-12
    )
    above = tangent_bound(log_expit, 0.5, (-20, 20), concave=True)(x) - log_expit(x)
    assert above.min() == pytest.approx(0, abs=1e-12)


@given(REALS, REALS)
def test_the_sigmoid_bound_holds_everywhere_and_is_tight_at_xi(x, xi):
    assert log_sigmoid_bound(x, xi) <= log_expit(x) + 1e-9
    np.testing.assert_allclose(log_sigmoid_bound([xi, -xi], xi), log_expit([xi, -xi]), atol=1e-9)


def test_the_sigmoid_bound_is_the_tangent_in_x_squared():
    def f(square):
        return log_expit(np.sqrt(square)) - np.sqrt(square) / 2

    x = np.linspace(-6, 6, 25)
    for xi in (0.3, 2.0, 9.0):
        tangent = tangent_bound(f, -jaakkola_jordan_lambda(xi), (0, 400))
        np.testing.assert_allclose(tangent(x**2) + x / 2, log_sigmoid_bound(x, xi), atol=1e-9)


def test_lambda_is_stable_at_both_ends():
    found = jaakkola_jordan_lambda(np.array([0, 1e-300, -1e-9, 1e300]))
    np.testing.assert_allclose(found, [0.125, 0.125, 0.125, 0.25e-300])
