import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import groups
from threadpoolctl import threadpool_info

import tightbound as tb
from tightbound._sources.sampling import priorities
from tightbound._sources.threads import TreeSum
from tightbound.variational import as_source


@given(st.integers(1, 40).flatmap(lambda n: st.permutations(range(n))))
def test_the_tree_is_the_same_in_any_order_of_arrival(order):
    class Term(str):
        def __add__(self, other):
            return Term(f"({self} {other})")

    trees = TreeSum(), TreeSum()
    for tree, indices in zip(trees, (order, sorted(order)), strict=True):
        for index in indices:
            tree.add(index, Term(index))
    assert trees[0].total() == trees[1].total()
    assert trees[0].total().replace("(", "").replace(")", "").split() == list(
        map(str, sorted(order))
    )


def test_blocks_cover_the_rows_once_and_share_their_memory():
    rows = np.arange(600_002.0).reshape(-1, 2)
    source = as_source(rows, n_jobs=3)
    assert source.reduce(lambda block: [np.shares_memory(block.values, rows)]).count(True) > 2
    assert source.reduce(lambda block: block.values.sum()) == rows.sum()
    np.testing.assert_array_equal(source.map(lambda block: block.values[:, 1]), rows[:, 1])


def test_an_error_in_a_helper_thread_reaches_the_caller():
    failed = threading.Event()

    def summarise(block):
        if threading.current_thread() is not threading.main_thread():
            failed.set()
            raise KeyError("from a helper")
        failed.wait(10)
        return 0

    with pytest.raises(KeyError, match="from a helper"):
        as_source(np.zeros((600_000, 2)), n_jobs=2).reduce(summarise)


@given(st.integers(0, 50))
def test_a_priority_depends_only_on_position_and_seed(start):
    np.testing.assert_array_equal(
        priorities(np.ones(60), 0, 7)[start:], priorities(np.ones(60 - start), start, 7)
    )


def test_a_sample_is_fair_to_light_and_heavy_rows():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(200_000, 1)), np.ones(200_000)
    rows[0], weights[0], weights[1:1000] = 5, 50_000, 0
    sample = as_source(rows, weights).sample(5000, seed=1)
    assert sample.n_rows == 5000
    assert sample.weights.min() == 1
    assert np.average(sample.values[:, 0], weights=sample.weights) == pytest.approx(1.0, abs=0.05)
    assert not np.isin(sample.values, rows[1:1000]).any()


def test_a_small_table_is_sorted_with_repeats_merged():
    sample = as_source([[2, 1], [1, 5], [2, 1], [1, 0], [9, 9]], [1, 1, 2, 1, 0]).sample(10, seed=0)
    assert sample.values.tolist() == [[1, 0], [1, 5], [2, 1]]
    assert sample.weights.tolist() == [1, 1, 3]


def test_fits_in_several_threads_agree_and_leave_blas_as_it_was():
    rows = groups(3000)[0]
    tb.GaussianMixture().fit(rows)
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        means = list(
            pool.map(lambda _: tb.GaussianMixture(3, random_state=0).fit(rows).means_, range(8))
        )
    np.testing.assert_allclose(means, [means[0]] * 8, rtol=1e-9)
    assert threadpool_info() == before
