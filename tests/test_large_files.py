"""The commands on tables that they read in pieces."""

import socket
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import answer, refusal, run
from making import groups, with_gaps

from tightbound._io import delimited, pieces

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

ROWS, LABELS = groups(3000, 3)
FRAME = pl.DataFrame(with_gaps(ROWS, 0.02).round(5), list("abc")).fill_nan(None)
FRAME = FRAME.with_columns(
    kind=LABELS, note=pl.lit('two\nlines, "quoted"'), w=LABELS + 1
).with_row_index("n")


@pytest.fixture
def in_pieces(monkeypatch):
    def switch():
        monkeypatch.setattr(pieces, "LARGEST_WHOLE", 0)
        monkeypatch.setattr(pieces, "_PIECE_BYTES", 20_000)
        monkeypatch.setattr(pieces, "_SAMPLE_BYTES", 100_000)

    return switch


def write(name):
    if name == "t.parquet":
        FRAME.write_parquet(name)
    elif name == "t.csv":
        Path(name).write_text(f"A title\n{FRAME.write_csv()}\nSource: a survey\n")
    else:
        Path("parts").mkdir()
        Path("parts/_SUCCESS").touch()
        for n, part in enumerate(FRAME.iter_slices(250)):
            part[:, :: -1 if n % 2 else 1].write_csv(f"parts/{n}.csv")
    return name


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "parts", "parts/*.csv"])
@pytest.mark.parametrize(
    ("command", "keys"),
    [
        (
            ["cluster", "--weights", "w", "--normalize-weights", "--report", "r.html"],
            ["sizes", "total_weight"],
        ),
        (["reduce", "-d", "2"], ["explained_variance"]),
        (["impute", "--ignore", "w"], ["filled"]),
    ],
    ids=["cluster", "reduce", "impute"],
)
def test_pieces_give_the_answer_of_the_whole(command, keys, name, in_pieces):
    words = command[0], write(name), "--ignore", "kind", *command[1:], "--out"
    whole = answer(*words, "whole.csv")
    in_pieces()
    found = answer(*words, "pieces.csv")
    assert found["rows"] == len(FRAME)
    assert all(found[key] == whole[key] for key in ("columns_used", "columns_left_out", "missing"))
    assert all(found[key] == pytest.approx(whole[key]) for key in keys)
    ours, theirs = pl.read_csv("pieces.csv"), pl.read_csv("whole.csv")
    assert ours["n", "note"].equals(FRAME["n", "note"])
    np.testing.assert_allclose(ours.drop("note"), theirs.drop("note"), atol=0.03)


@pytest.mark.parametrize("method", ["logistic", "mixture"])
def test_classify_apply_and_inspect(method, in_pieces):
    expected = answer("inspect", write("t.csv"))["columns"]
    in_pieces()
    found = answer(
        "classify", "t.csv", "--target", "kind", "--ignore", "w", "--method", method, "--model", "m"
    )
    assert (found["classes"], found["rows_labelled"]) == ([0, 1, 2], 3000)
    assert found["accuracy"] > 0.98
    assert 500 < found["rows_tested"] < 700
    run("apply", "m", "t.csv", "--out", "o.parquet")
    assert (pl.read_parquet("o.parquet")["prediction"].to_numpy() == LABELS).mean() > 0.98
    assert answer("inspect", "t.csv")["columns"] == [pytest.approx(column) for column in expected]


def test_text_is_parsed_once_for_a_fit(in_pieces, monkeypatch):
    in_pieces()
    sizes = []
    monkeypatch.setattr(pieces, "_SAMPLE_BYTES", 20_000)
    monkeypatch.setattr(
        pieces,
        "read_chunk",
        lambda data, *rest: sizes.append(len(data)) or delimited.read_chunk(data, *rest),
    )
    answer("cluster", write("t.csv"))
    assert sum(sizes) < 1.2 * Path("t.csv").stat().st_size


def test_a_late_bad_cell_is_named_and_nothing_is_written(in_pieces):
    in_pieces()
    frame = FRAME.drop("note").cast(pl.String)
    frame[2990, "b"] = "oops"
    frame.write_csv("t.csv")
    assert "'oops' in row 2991" in refusal("cluster", "t.csv", "--out", "o.csv")
    assert not Path("o.csv").exists()


def test_a_part_with_other_columns_is_named():
    write("parts")
    FRAME.drop("c").write_csv("parts/5.csv")
    assert "5.csv lacks the column c" in refusal("cluster", "parts")
    assert "is the input" in refusal("cluster", "parts", "--out", "parts/5.csv")


def test_a_cluster_gives_the_same_groups(client, in_pieces):
    words = "cluster", write("t.parquet"), "--columns", "a,b,c"
    expected = answer(*words)["sizes"]
    in_pieces()
    remote = "--scheduler", client.scheduler.address
    assert answer(*words, *remote)["sizes"] == expected
    assert answer("classify", *words[1:], "--target", "kind", *remote)["accuracy"] > 0.98
    assert answer("reduce", *words[1:], *remote)["rows"] == len(FRAME)


def test_an_unreachable_scheduler_or_device_is_named(monkeypatch):
    monkeypatch.setattr("tightbound._cli.feeding._CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert f"scheduler at {address}" in refusal(
            "cluster", write("t.csv"), "--scheduler", address
        )
    message = refusal("cluster", "t.csv", "--device", "cuda:99")
    assert "cuda:99" in message or "tightbound[gpu]" in message
