"""classify, reduce, impute, apply and sample, and what they write."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from commands import answer, refusal, run
from scipy.special import expit

import tightbound as tb

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")


def patients(size=400, seed=0):
    """The log-odds of being ill are 0.2 a unit of dose, and 2 more in ward B."""
    rng = np.random.default_rng(seed)
    dose, ward = rng.normal(50, 10, size).round(1), rng.choice(["A", "A", "B"], size)
    ill = rng.random(size) < expit(0.2 * (dose - 53) + 2 * (ward == "B"))
    frame = pl.DataFrame(
        {
            "id": range(size),
            "dose": dose,
            "level": (2 * dose + rng.normal(0, 1, size)).round(1),
            "ward": ward,
        }
    )
    return frame.with_columns(blank=None, state=np.where(ill, "ill", "well"))


def write(frame, name="t.csv"):
    frame.write_csv(name)
    return name


def terms(found):
    return {row["term"]: row for row in found["coefficients"]}


def test_classify_recovers_the_effects_and_prints_them():
    words = (
        "classify",
        write(patients()),
        "--target",
        "state",
        "--ignore",
        "level",
        "--positive",
        "ill",
    )
    found = answer(*words)
    assert (found["columns_used"], found["columns_left_out"]["blank"]) == (
        ["dose", "ward"],
        "empty",
    )
    assert found["accuracy"] > 0.75
    assert found["log_loss"] < 0.5
    assert np.sum(found["confusion"]) == 400
    for term, truth in {"dose": 0.2, "ward=B": 2}.items():
        assert terms(found)[term]["lower"] < truth < terms(found)[term]["upper"]
    assert terms(answer(*words, "--reference", "ward=B"))["ward=A"]["mean"] < -1
    assert 0 < terms(answer(*words, "--prior", "0.01"))["dose"]["mean"] < 0.02
    text = run(*words).stdout
    assert all(
        phrase in text
        for phrase in ("accuracy", "log loss", "true \\ predicted", "ill against well")
    )


@pytest.mark.parametrize(
    "options", [[], ["--method", "mixture"], ["--reduce", "2"], ["--select", "2"]]
)
def test_every_labelled_row_is_kept_and_every_row_predicted(options):
    frame = patients(120)
    frame[3, "dose"] = frame[4, "ward"] = frame[5, "state"] = None
    frame[6, "state"] = "rare"
    found = answer(
        "classify", write(frame), "--target", "state", "--out", "o.csv", "--model", "m", *options
    )
    assert (found["rows"], found["rows_labelled"], found["rows_tested"]) == (120, 119, 118)
    out = pl.read_csv("o.csv")
    np.testing.assert_allclose(out.select("^probability_.*$").sum_horizontal(), 1)
    assert run("apply", "m", "t.csv").stdout == Path("o.csv").read_text()
    assert list(tb.load("m").predict(pd.read_csv("t.csv"))) == out["prediction"].to_list()


def test_a_test_file_is_scored_and_predicted():
    later = patients(50, seed=1)[:, ::-1]
    later[0, "ward"], later[1, "state"] = "C", "dead"
    words = "classify", write(patients()), "--target", "state", "--out", "o.csv", "--test"
    result = run(*words, write(later, "later.csv"), "--json")
    out = pl.read_csv("o.csv")
    assert json.loads(result.stdout)["accuracy"] == pytest.approx(
        (out["prediction"] == out["state"]).mean()
    )
    assert "ward has levels that are new" in result.stderr
    assert "dead" in result.stderr
    assert answer(*words, write(later.drop("state"), "later.csv"))["rows_tested"] == 400


def test_selection_inside_the_folds_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    noise = pl.DataFrame(rng.standard_normal((100, 1000)).round(4)).with_columns(
        y=np.arange(100) % 2
    )
    found = answer("classify", write(noise), "--target", "y", "--select", "auto")
    assert 0.35 < found["accuracy"] < 0.62
    assert found["errors"][-1]["n_features"] == 1000


def test_adult(data_folder):
    adult = pl.read_parquet(data_folder / "tables/adult.parquet")
    found = answer(
        "classify",
        write(adult[:32561]),
        "--target",
        "label",
        "--test",
        write(adult[32561:], "u.csv"),
    )
    assert found["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "stat"], "Did you mean state?"),
        (["--target", "blank"], "no labels"),
        (["--target", "same"], "only one class (x)"),
        (["--target", "id"], "60 different values in 60 rows"),
        (["--target", "state", "--positive", "Ill"], "Did you mean ill?"),
        (["--target", "state", "--reference", "ward=Z"], "no level Z"),
        (["--target", "state", "--select", "9"], "Cannot keep 9 features"),
        (["--target", "state", "--select", "1", "--reduce", "1"], "not both"),
        (["--target", "state", "--prior", "0"], "--prior must be"),
        (["--target", "state", "--columns", "blank"], "which is empty"),
        (["--target", "state", "--out", "o.csv", "--model", "o.csv"], "is also --out"),
    ],
)
def test_bad_requests(options, message):
    assert message in refusal(
        "classify", write(patients(60).with_columns(same=pl.lit("x"))), *options
    )


def test_reduce():
    frame = patients()
    found = answer("reduce", write(frame), "-d", "0.95", "--out", "o.csv")
    assert found["explained_variance"] == pytest.approx(
        [1 + np.corrcoef(frame["dose"], frame["level"])[0, 1]]
    )
    assert pl.read_csv("o.csv")["pc1"].var() == pytest.approx(found["explained_variance"][0])
    raw = answer("reduce", "t.csv", "-d", "2", "--scale", "none", "--no-center")
    squares = np.linalg.svd(frame["dose", "level"].to_numpy(), compute_uv=False) ** 2
    assert raw["explained_variance"] == pytest.approx(squares / 399)
    assert "at most 2" in refusal("reduce", "t.csv", "-d", "3")


def test_impute_fills_only_the_gaps_in_their_columns_spelling():
    frame = patients(100).drop("blank")
    truth, frame[7, "dose"] = frame[7, "dose"], -99
    lines = frame.write_csv(separator=";", decimal_comma=True).splitlines()
    Path("t.csv").write_text("\n".join(lines))
    assert (
        answer("impute", "t.csv", "--missing", "-99", "--out", "o.tsv", "--model", "m")["filled"]
        == 1
    )
    written = Path("o.tsv").read_text().replace("\t", ";").splitlines()
    assert float(written[8].split(";")[1].replace(",", ".")) == pytest.approx(truth, abs=1.5)
    assert written[:8] + written[9:] == lines[:8] + lines[9:]
    assert run("apply", "m", "t.csv").stdout == run("impute", "t.csv", "--missing", "-99").stdout


def test_a_saved_clustering_applies_by_name_and_draws_rows():
    frame = patients()
    run("cluster", write(frame), "--log", "dose", "--model", "m", "--out", "o.parquet")
    run("apply", "m", write(frame[:, ::-1], "u.csv"), "--out", "p.parquet")
    assert pl.read_parquet("o.parquet")[:, -4:].equals(pl.read_parquet("p.parquet")[:, -4:])
    assert "needs a column dose" in refusal("apply", "m", write(frame.drop("dose"), "u.csv"))
    drawn = pl.read_csv(run("sample", "m", "-n", 3000).stdout_bytes)
    assert drawn.mean().row(0) == pytest.approx(frame["dose", "level"].mean().row(0), rel=0.03)
    assert answer("inspect", "m")["steps"] == ["TableEncoder", "MixtureClustering"]


def test_a_model_from_python_applies_too():
    rows = patients()["dose", "level"].to_numpy()
    tb.save(pca := tb.PCA(1).fit(rows), "m")
    np.save("t.npy", rows)
    np.testing.assert_allclose(
        pl.read_csv(run("apply", "m", "t.npy").stdout_bytes)["pc1"], pca.transform(rows)[:, 0]
    )
    assert "cannot draw rows" in refusal("sample", "m")
    assert "not a tightbound model" in refusal("apply", "t.npy", "t.npy")


def test_weights_can_be_normalised():
    name = write(patients().with_columns(w=1000))
    assert answer("reduce", name, "--weights", "w")["total_weight"] == 400_000
    assert answer("reduce", name, "--weights", "w", "--normalize-weights")["total_weight"] == 400


def test_in_a_workbook_text_stays_text_and_numbers_are_numbers():
    cells = ["=1+1", "007", "http://example.com", "12345678901234567890", "{=A1}"]
    run("reduce", write(patients(5).with_columns(pl.Series("=note", cells))), "--out", "o.xlsx")
    columns = {
        column[0].value: column for column in openpyxl.load_workbook("o.xlsx").active.columns
    }
    assert [(cell.value, cell.data_type) for cell in columns["=note"]] == [
        (c, "s") for c in ["=note", *cells]
    ]
    assert columns["dose"][1].data_type == columns["pc1"][1].data_type == "n"
    assert "write .xlsx" in run("reduce", "t.csv", "--out", "o.csv").stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_process_stopped_while_it_writes_harms_nothing(name, tmp_path):
    Path("o.csv").write_text("earlier")
    script = (
        "import pathlib, signal, time; from tightbound._io.replacing import replacing\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with replacing(pathlib.Path('o.csv')) as f: f.write(b'x' * 10**6); print(); time.sleep(60)"
    )
    with subprocess.Popen(
        [sys.executable, "-uc", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        child.stdout.readline()
        child.send_signal(getattr(signal, name))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("o.csv", "earlier")]


@pytest.mark.parametrize("options", [[], ["--select", "auto"]])
def test_a_table_of_counts_is_judged_as_its_cases_would_be(options):
    cells = pl.DataFrame(
        {"ward": [*"AABBCC"], "ill": ["no", "yes"] * 3, "n": [80, 20, 30, 90, 55, 45]}
    )
    cells.write_csv("cells.csv")
    cells[np.arange(6).repeat(cells["n"])].drop("n").write_csv("cases.csv")
    tallied = answer("classify", "cells.csv", "--target", "ill", "--weights", "n", *options)
    listed = answer("classify", "cases.csv", "--target", "ill", *options)
    assert tallied["log_loss"] == pytest.approx(listed["log_loss"], abs=0.02)
    assert np.sum(tallied["confusion"]) == 320


def test_impute_keeps_a_positive_column_positive():
    rng = np.random.default_rng(0)
    size = np.abs(rng.normal(5, 2, 60))
    frame = pl.DataFrame({"a": [*rng.normal(size, 0.3), -1.5], "b": [*size, None]})
    frame.write_csv("t.csv")
    answer("impute", "t.csv", "--out", "o.csv")
    assert pl.read_csv("o.csv")["b"][-1] == pytest.approx(size.min(), abs=1e-3)
