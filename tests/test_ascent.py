"""The loop and the laws of the bound, on a model written with public names only."""

from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import entropy, poisson

from tightbound.variational import Model, Stop, Summary, as_source, ascend, steps


@dataclass(frozen=True)
class Counts(Summary):
    log_likelihood: float
    rows: np.ndarray
    events: np.ndarray


class PoissonMixture(Model):
    """A state is (weights, rates)."""

    def pass_for(self, state):
        def summarise(block):
            joint = np.log(state[0]) + poisson.logpmf(block.values, state[1])
            shares = softmax(joint, axis=1) * block.weights[:, None]
            total = block.weights @ logsumexp(joint, axis=1)
            return Counts(total, shares.sum(0), block.values[:, 0] @ shares)

        return summarise

    def bound(self, state, summary):
        return summary.log_likelihood

    def update(self, state, summary):
        return summary.rows / summary.rows.sum(), summary.events / summary.rows


class LeapingPoissonMixture(PoissonMixture):
    def leap(self, earlier, latest, momentum):
        a, b = (np.array(self.update(step.state, step.summary)) for step in (earlier, latest))
        weights, rates = b * (b / a) ** momentum
        return weights / weights.sum(), rates


START = np.array([0.5, 0.5]), np.array([1.0, 9.0])


@pytest.fixture(scope="module")
def source():
    rng = np.random.default_rng(0)
    return as_source(rng.poisson(rng.choice([3.0, 5.5], 4000))[:, None])


def test_steps_never_lower_the_bound(source):
    bounds = [step.bound for step in islice(steps(PoissonMixture(), source, START), 30)]
    assert np.all(np.diff(bounds) > 0)


def test_momentum_reaches_the_same_summit_sooner(source):
    plain = ascend(PoissonMixture(), source, START, max_iter=5000, tol=1e-7)
    quick = ascend(LeapingPoissonMixture(), source, START, tol=1e-7, accelerate=True)
    assert plain.stop is quick.stop is Stop.CONVERGED
    assert quick.bound == pytest.approx(plain.bound, abs=1e-4)
    assert np.all(np.diff(quick.bounds) > -1e-9)
    assert len(quick.bounds) < len(plain.bounds) / 2


def test_the_loop_says_why_it_stopped(source):
    model = PoissonMixture()
    capped = ascend(model, source, START, max_iter=7, tol=0)
    assert (capped.stop, len(capped.bounds)) == (Stop.OUT_OF_ITERATIONS, 7)
    asked = ascend(model, source, START, watch=lambda step: step.number == 3)
    assert (asked.stop, asked.last.number) == (Stop.ASKED, 3)
    assert ascend(model, source, (START[0], np.full(2, np.nan))).stop is Stop.NOT_FINITE


def test_bound_plus_kl_is_the_evidence_for_any_q():
    rows = np.array([[0.0], [4.0], [11.0], [2.0]])
    model = PoissonMixture()
    evidence = ascend(model, as_source(rows), START, max_iter=1).bound
    each = np.log(START[0]) + poisson.logpmf(rows, START[1])
    joint = np.array([each[range(4), z].sum() for z in product(range(2), repeat=4)])
    for q in np.random.default_rng(0).dirichlet(np.ones(16), size=20):
        bound = q @ joint + entropy(q)
        assert bound < evidence
        assert bound + entropy(q, softmax(joint)) == pytest.approx(evidence, abs=1e-10)


def test_entropy_alone_is_highest_at_the_uniform_distribution():
    class EntropyOnly(Model):
        def pass_for(self, state):
            return lambda block: 0.0

        def bound(self, state, summary):
            return entropy(state)

        def update(self, state, summary):
            return softmax(0.5 * np.log(state))  # half a natural-gradient step

    found = ascend(EntropyOnly(), as_source([[0.0]]), np.array([0.9, 0.07, 0.02, 0.01]), tol=1e-15)
    np.testing.assert_allclose(found.state, 0.25, atol=1e-6)
    assert found.bound == pytest.approx(np.log(4))
