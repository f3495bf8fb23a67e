"""Every source of rows gives the answer that the same rows give in memory."""

import itertools
import os
import signal
import sys
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest
from making import groups, start, with_gaps
from sklearn.base import clone

import tightbound as tb
from tightbound._mixture import survey
from tightbound._sources import stream
from tightbound._sources.batches import as_array

try:
    import torch
except ImportError:
    torch = None

ROWS, LABELS = groups(12_000, 3, apart=5)
GAPPY = with_gaps(ROWS, 0.1)
WEIGHTS = np.random.default_rng(0).integers(3, size=len(ROWS)).astype(float)
SIZES = (0, 7000, 1, 0, 2999, 2000)
DEVICE = "cuda" if torch and torch.cuda.is_available() else "cpu"
PLAIN = start(ROWS, 3) | {"strategy": "plain", "tol": 0, "max_iter": 5}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """So that these few rows are more than a sample, and more than one batch."""
    monkeypatch.setattr(survey, "_SAMPLE_ROWS", 8192)
    monkeypatch.setattr(stream, "_FEWEST_CELLS", 1)


def pieces(rows):
    return np.split(rows, np.cumsum(SIZES)[:-1])


def parquet(rows, folder):
    folder.mkdir(exist_ok=True)
    for n, piece in enumerate(pieces(rows)):
        pl.DataFrame(piece, list("abc"), orient="row").write_parquet(folder / f"{n}.parquet")
    return folder


def mapped(rows, folder):
    np.save(path := folder.with_suffix(".npy"), rows)
    return np.load(path, mmap_mode="r")


SOURCES = {
    "memory map": mapped,
    "function": lambda rows, folder: lambda: iter(pieces(rows)),
    "lazy frame": lambda rows, folder: pl.scan_parquet(parquet(rows, folder)),
    "dataset": lambda rows, folder: pyarrow.dataset.dataset(parquet(rows, folder)),
    "dask array": lambda rows, folder: da.from_array(rows, (SIZES, 2)),
    "dask frame": lambda rows, folder: dd.read_parquet(parquet(rows, folder)),
    "tensor": lambda rows, folder: torch.tensor(rows, device=DEVICE),
    "device": lambda rows, folder: rows,
    "batches on a device": lambda rows, folder: lambda: iter(pieces(rows)),
}


@pytest.fixture(params=SOURCES)
def elsewhere(request, tmp_path):
    """Puts rows in another kind of source, and makes a copy of an estimator to suit."""
    if "dask" in request.param:
        request.getfixturevalue("client")
    if torch is None and request.param.endswith(("tensor", "device")):
        pytest.skip("PyTorch is not installed")
    device = DEVICE if "device" in request.param else None
    return lambda model, rows: (
        clone(model).set_params(device=device),
        SOURCES[request.param](rows, tmp_path / "parts"),
    )


CASES = {
    "EM": (tb.GaussianMixture(**PLAIN), ROWS, None),
    "EM with gaps": (tb.GaussianMixture(**PLAIN), GAPPY, None),
    "VB with gaps": (tb.BayesianGaussianMixture(**PLAIN), GAPPY, None),
    "search": (tb.BayesianGaussianMixture(random_state=0), ROWS, None),
    "clustering": (tb.MixtureClustering(covariance_type="full"), np.exp(GAPPY / 6), None),
    "two classes": (
        tb.BayesianLogisticRegression(class_weight="balanced"),
        ROWS,
        np.where(LABELS == 1, "yes", "no"),
    ),
    "many classes": (tb.BayesianLogisticRegression(), ROWS[:, ::-1] + ROWS[::-1], LABELS),
    "classifier": (
        tb.MixtureClassifier(1, unlabelled=-1),
        GAPPY,
        np.where(np.arange(len(ROWS)) % 3, LABELS, -1),
    ),
    "Scaler": (tb.Scaler(), GAPPY + 1e6, None),
    "PCA": (tb.PCA(2), ROWS + 1e6, None),
    "PCA with gaps": (tb.PCA(2), GAPPY, None),
}


@pytest.mark.parametrize("case", CASES)
def test_the_answer_is_that_in_memory(case, elsewhere):
    expected, rows, y = CASES[case]
    expected = clone(expected).fit(rows, y, sample_weight=WEIGHTS)
    model, X = elsewhere(expected, rows)
    model.fit(X, y, sample_weight=WEIGHTS)
    # A search stops at a tolerance, so rounding can change its last step.
    tolerance = 1e-4 if case in ("search", "clustering", "classifier") else 1e-9
    for method in ("predict_proba", "score_samples", "impute", "transform", "tail_probability"):
        if hasattr(model, method):
            ours, theirs = as_array(getattr(model, method)(X)), getattr(expected, method)(rows)
            loose = method == "tail_probability"
            np.testing.assert_allclose(
                ours, theirs, rtol=tolerance, atol=0.03 if loose else tolerance
            )
    if hasattr(model, "predict"):
        assert np.mean(as_array(model.predict(X)) == expected.predict(rows)) > 0.999
        scores = model.score(X, y, WEIGHTS), expected.score(rows, y, WEIGHTS)
        assert scores[0] == pytest.approx(scores[1], rel=1e-3)
    if case == "PCA":
        back = model.inverse_transform(model.transform(X))
        np.testing.assert_allclose(
            as_array(back), expected.inverse_transform(expected.transform(rows))
        )


def test_a_late_infinity_is_placed(elsewhere):
    rows = ROWS.copy()
    rows[11_000, 1] = np.inf
    model, X = elsewhere(tb.GaussianMixture(), rows)
    with pytest.raises(ValueError, match=r"infinity at row 11000, column (1|'b')"):
        model.fit(X)


def test_labels_and_weights_can_be_columns_or_part_of_each_batch():
    frame = pl.DataFrame(ROWS, list("abc")).with_columns(y=LABELS == 1, w=WEIGHTS)
    expected = tb.BayesianLogisticRegression().fit(ROWS, LABELS == 1, WEIGHTS).coef_
    named = tb.BayesianLogisticRegression().fit(frame.lazy(), "y", "w")
    together = tb.BayesianLogisticRegression().fit(
        lambda: zip(*map(pieces, (ROWS, LABELS == 1, WEIGHTS)), strict=True), None
    )
    np.testing.assert_allclose([named.coef_, together.coef_], [expected] * 2)
    assert list(named.feature_names_in_) == list("abc")
    np.testing.assert_array_equal(named.predict(frame.lazy()), named.predict(frame[:, :3]))


def test_a_function_may_refill_one_buffer():
    def batches():
        buffer = np.empty((1000, 3))
        for piece in np.split(ROWS, 12):
            buffer[:] = piece
            yield buffer

    np.testing.assert_allclose(tb.Scaler().fit(batches).var_, ROWS.var(0))


def growing(calls):
    return iter(pieces(ROWS)[: 3 + min(next(calls), 3)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: iter(pieces(ROWS)), "can be read only once"),
        (lambda: partial(lambda once: once, iter(pieces(ROWS))), "can be read only once"),
        (
            lambda: partial(lambda once: (piece for piece in once), iter(pieces(ROWS))),
            "read only once",
        ),
        (lambda: partial(growing, itertools.count()), "changed between passes"),
        (lambda: partial(lambda calls: [ROWS + next(calls)], itertools.count()), "other values"),
        (lambda: lambda: [ROWS, ROWS[:, :2]], "batch at row 12000 has shape"),
        (
            lambda: lambda: [pd.DataFrame({"a": [1.0]}), pd.DataFrame({"b": [1.0]})],
            "lacks the column 'a'",
        ),
        (lambda: pl.LazyFrame({"a": [1.0], "t": ["x"]}), "column 't' is of type String"),
    ],
)
def test_bad_batches_leave_the_earlier_fit(make, message):
    model = tb.GaussianMixture().fit(ROWS[:50])
    before = model.means_
    with pytest.raises(ValueError, match=message):
        model.fit(make())
    assert model.means_ is before


def test_a_part_of_a_dataset_with_other_columns_is_named(tmp_path):
    pl.DataFrame({"a": [1.0], "b": [2.0]}).write_parquet(parquet(ROWS, tmp_path) / "9.parquet")
    with pytest.raises(ValueError, match=r"9\.parquet lacks the column 'c'"):
        tb.PCA().fit(pyarrow.dataset.dataset(tmp_path))


def test_dask_results_are_lazy(client):
    model = tb.GaussianMixture(2).fit(ROWS)
    never = da.zeros((10, 3), chunks=(5, 3)).map_blocks(lambda x: 1 // 0, meta=np.empty((0, 3)))
    assert isinstance(shares := model.predict_proba(never), da.Array)
    assert shares.shape == (10, 2)


def test_a_worker_killed_during_a_fit_changes_nothing(client):
    X, victims = da.from_array(ROWS, (1000, 3)), [next(iter(client.cluster.workers.values()))]

    def kill(message):
        while victims:
            os.kill(victims.pop().pid, signal.SIGKILL)

    expected = tb.GaussianMixture(**PLAIN).fit(X).means_
    np.testing.assert_array_equal(tb.GaussianMixture(**PLAIN, verbose=kill).fit(X).means_, expected)
    assert not victims


def test_tensors_come_back_on_their_device():
    pytest.importorskip("torch")
    X = torch.tensor(ROWS, dtype=torch.float32, device=DEVICE, requires_grad=True)
    model = tb.MixtureClustering().fit(X)
    results = (
        model.labels_,
        model.predict_proba(X),
        model.tail_probability(X),
        tb.PCA().fit_transform(X),
    )
    assert {result.device for result in results} == {X.device}
    assert results[1].dtype == torch.float32
    with pytest.raises(ValueError, match="device 'cuda:99' cannot be used"):
        tb.PCA(device="cuda:99").fit(ROWS)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "tightbound._sources.device", raising=False)
    with pytest.raises(ImportError, match=r"tightbound\[gpu\]"):
        tb.PCA(device="cuda").fit(ROWS)
