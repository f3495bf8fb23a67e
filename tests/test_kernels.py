"""Each kernel equals its definition, and the definition equals SciPy's densities."""

import os
import subprocess
import sys
from pathlib import Path

import array_api_strict
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite.binding import get_host_cpu_features
from scipy import stats
from scipy.special import logsumexp

from tightbound._mixture.components import Components, Tails
from tightbound._mixture.passes import Labels, LogDensities, MixturePass, Probabilities
from tightbound.variational import Block


def problem(seed, n_rows, n_columns, size, dense, tails, apart=3.0, dof=None):
    rng = np.random.default_rng(seed)
    means = rng.normal(0, apart / n_columns**0.5, (size, n_columns))
    whiteners = rng.uniform(0.7, 1.4, (size, n_columns))
    if dense and tails is not Tails.COLUMNWISE_STUDENT:
        lower = np.tril(rng.normal(0, 0.3 / n_columns**0.5, (size, n_columns, n_columns)), -1)
        whiteners = lower + whiteners[:, None] * np.eye(n_columns)
    components = Components.normal_density(np.full(size, 1 / size), means, whiteners)
    if tails is not Tails.GAUSSIAN:
        dof = rng.choice([2.5, 30, 1e6], size) if dof is None else np.full(size, dof)
        components = components.with_student_tails(dof, tails=tails)
    rows = means[rng.integers(size, size=n_rows)] + rng.standard_normal((n_rows, n_columns))
    return components, rows, rng.random(n_rows) * (rng.random(n_rows) > 0.1), whiteners


def problems(tails):
    return st.builds(
        problem,
        st.integers(0, 10**6),
        st.sampled_from([1, 31, 256, 257, 700]),
        st.integers(1, 21) | st.just(33),
        st.integers(1, 12),
        st.booleans(),
        st.sampled_from(tails),
        st.sampled_from([0.5, 40.0]),
    )


PRECISIONS = st.sampled_from([(np.float64, 1e-10), (np.float32, 2e-3)])


@settings(max_examples=150)
@given(problems([Tails.GAUSSIAN, Tails.STUDENT]), PRECISIONS, st.sampled_from("CF"))
def test_sums(case, precision, order):
    components, rows, weights, _ = case
    rows, tolerance = np.asarray(rows, precision[0], order), precision[1]
    defined, compiled = (MixturePass(components)(Block(rows, weights, 0, c)) for c in (False, True))
    close = {"rtol": tolerance, "atol": tolerance * len(rows) ** 0.5}
    np.testing.assert_allclose(compiled.log_likelihood, defined.log_likelihood, **close)
    np.testing.assert_allclose(compiled.entropy, defined.entropy, **close)
    np.testing.assert_allclose(compiled.counts, defined.counts, **close)
    ours, theirs = compiled.tally.moments, defined.tally.moments
    np.testing.assert_allclose(ours.weight, theirs.weight, **close)
    np.testing.assert_allclose(ours.weight[:, None] * (ours.mean - theirs.mean), 0, **close)
    np.testing.assert_allclose(ours.scatter, theirs.scatter, **close)


@settings(max_examples=150)
@given(problems(list(Tails)), PRECISIONS)
def test_predictions(case, precision):
    components, rows, weights, _ = case
    rows, tolerance = rows.astype(precision[0])[::-1], precision[1]
    defined, compiled = (Block(rows, weights, 0, c) for c in (False, True))
    for function in (LogDensities(components), Probabilities(components)):
        np.testing.assert_allclose(function(compiled), function(defined), tolerance, tolerance)
    shares = Probabilities(components)(defined)
    chosen = shares[np.arange(len(rows)), Labels(components)(compiled)]
    np.testing.assert_allclose(chosen, shares.max(1), atol=tolerance)


@pytest.mark.parametrize("tails", list(Tails))
@pytest.mark.parametrize("compiled", [False, True])
def test_densities_are_scipys_even_far_out(tails, compiled):
    components, rows, weights, whiteners = problem(0, 50, 5, 3, True, tails, dof=4.0)
    rows[0] *= 1e9
    parts = []
    for mean, whitener in zip(components.means, whiteners, strict=True):
        if tails is Tails.COLUMNWISE_STUDENT:
            parts.append(stats.t(4, mean, 1 / whitener).logpdf(rows).sum(1))
        else:
            shape = np.linalg.inv(whitener.T @ whitener)
            dof = 4 if tails is Tails.STUDENT else np.inf
            parts.append(stats.multivariate_t(mean, shape, df=dof).logpdf(rows))
    found = LogDensities(components)(Block(rows, weights, 0, compiled))
    np.testing.assert_allclose(found, logsumexp(parts, axis=0) - np.log(3), rtol=1e-11)


@pytest.mark.parametrize("dense", [False, True])
def test_the_definition_uses_only_the_array_api(dense):
    components, rows, weights, _ = problem(0, 40, 3, 4, dense, Tails.STUDENT)
    strict = Block(array_api_strict.asarray(rows), array_api_strict.asarray(weights))
    plain = Block(rows, weights)
    np.testing.assert_allclose(
        MixturePass(components)(strict).second, MixturePass(components)(plain).second
    )
    for function in (Labels(components), Probabilities(components), LogDensities(components)):
        np.testing.assert_allclose(np.from_dlpack(function(strict)), function(plain))


@pytest.mark.parametrize("processor", ["generic", "haswell"])
def test_kernels_are_right_on_a_processor_with_narrower_vectors(processor, tmp_path):
    if processor == "haswell" and "+avx2" not in get_host_cpu_features().flatten():
        pytest.skip("this processor cannot run that one's code")
    chosen = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": tmp_path}
    files = ["test_kernels.py", "test_gaps.py", "test_logistic_laws.py"]
    wanted = "test_sums or test_predictions or definition"
    words = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-k", wanted, *files]
    assert subprocess.run(words, env=os.environ | chosen, cwd=Path(__file__).parent).returncode == 0


def test_a_small_fit_does_not_load_numba():
    script = (
        "import sys, numpy as np, tightbound as tb;"
        "x = np.random.default_rng(0).normal(size=(500, 4));"
        "tb.BayesianGaussianMixture().fit(x).predict(x);"
        "tb.MixtureClustering().fit(x).tail_probability(x);"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
