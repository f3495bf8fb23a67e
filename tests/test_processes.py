"""Fits under Ctrl-C, threads, joblib, a fork, and with nowhere to cache."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from making import groups, with_gaps

import tightbound as tb

ROWS = with_gaps(groups(30_000, 4)[0], 0.02)
PREAMBLE = """
import os, signal, numpy as np, tightbound as tb
X = np.random.default_rng(0).random((200_000, 4))
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def fitted_means(seed):
    return tb.GaussianMixture(3, random_state=seed).fit(lambda: np.split(ROWS, 3)).means_


def test_fits_in_threads_and_in_joblib_equal_those_made_alone():
    alone = [fitted_means(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(fitted_means, range(4))), alone)
    in_processes = joblib.Parallel(2)(joblib.delayed(fitted_means)(seed) for seed in range(2))
    np.testing.assert_array_equal(in_processes, alone[:2])


@posix
@pytest.mark.parametrize("rows", ["X", "lambda: np.split(X, 4)"])
def test_ctrl_c_stops_an_endless_fit(rows):
    script = PREAMBLE + (
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"tb.GaussianMixture(9, strategy='plain', tol=0, max_iter=10**9, verbose=print).fit({rows})"
    )
    with subprocess.Popen(
        [sys.executable, "-uc", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]


@posix
def test_a_forked_child_fits_as_its_parent_did():
    script = PREAMBLE + (
        "fit = lambda: tb.GaussianMixture(2, random_state=0).fit(X).means_\n"
        "before = fit()\n"
        "if os.fork() == 0: os._exit(int((fit() != before).any()))\n"
        "raise SystemExit(os.wait()[1] != 0)"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


def test_a_fit_needs_no_folder_to_cache_in(tmp_path):
    (blocked := tmp_path / "a file").touch()
    only_there = {
        "NUMBA_CACHE_DIR": str(blocked),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    script = PREAMBLE + "assert np.allclose(tb.Scaler().fit(X).var_, X.var(0))"
    assert (
        subprocess.run([sys.executable, "-c", script], env=os.environ | only_there).returncode == 0
    )
