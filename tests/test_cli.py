import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from commands import answer, run
from making import groups
from sklearn.metrics import adjusted_rand_score

from tightbound._cli import terminal

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

RESULTS = ["cluster", "cluster_probability", "log_density", "tail_probability"]
ROWS, LABELS = groups(120, 2, 3)


def write(name="t.csv", **more):
    frame = pl.DataFrame({"x": ROWS[:, 0].round(3), "y": ROWS[:, 1].round(3), **more})
    frame.write_parquet(name) if name.endswith("parquet") else frame.write_csv(name)
    return name


def found(*words):
    return answer("cluster", *words)


def test_it_prints_sizes_and_centres_under_the_names():
    lines = run("cluster", write()).stdout.splitlines()
    assert lines[0].startswith("3 groups in 120 rows")
    assert lines[2].split() == ["group", "rows", "share", "certainty", "x", "y"]
    centres = sorted([float(cell) for cell in line.split()[-2:]] for line in lines[3:6])
    np.testing.assert_allclose(centres, [ROWS[k == LABELS].mean(0) for k in range(3)], atol=0.1)


def test_no_groups_is_said_in_words():
    pl.DataFrame(groups(200, 2, 1)[0]).write_csv("blob.csv")
    assert run("cluster", "blob.csv").stdout.startswith("No real groups")


def test_out_keeps_every_row_and_cell_as_typed(tmp_path):
    lines = ["code,x,y,note,note"]
    lines += [f'{i:03},{x:.2f},{y:.3e},"a, ""b""",=1+1' for i, (x, y) in enumerate(ROWS)]
    lines[5] = "004,,1.50,gap,"
    (tmp_path / "t.csv").write_text("\n".join(lines))
    result = run("cluster", "t.csv", "--out", "o.csv")
    assert "Gaps (no row was dropped): 1 in x" in result.stdout
    written = (tmp_path / "o.csv").read_text().splitlines()
    assert [line.rsplit(",", 4)[0] for line in written] == lines
    assert written[0].split(",")[-4:] == RESULTS
    assert all(written[5].split(",")[-4:])
    labels = [line.split(",")[-4] for line in written[1:]]
    assert adjusted_rand_score(np.delete(LABELS, 4), np.delete(labels, 4)) == 1


def test_parquet_in_and_out_and_standard_output():
    run("cluster", write("t.parquet", tag=["a"] * 120), "--out", "o.parquet")
    frame = pl.read_parquet("o.parquet")
    assert frame.columns == ["x", "y", "tag", *RESULTS]
    piped = pl.read_csv(run("cluster", "t.parquet", "--out", "-").stdout_bytes)
    assert piped["cluster"].to_list() == frame["cluster"].to_list()


def test_its_own_output_can_be_clustered_again():
    run("cluster", write(), "--out", "once.csv")
    assert found("once.csv", "--out", "twice.csv")["columns_used"] == ["x", "y"]
    assert pl.read_csv("twice.csv").columns[-4:] == [f"{name}_2" for name in RESULTS]


def test_columns_that_are_not_measurements_are_left_out_with_a_reason():
    rng = np.random.default_rng(0)
    name = write(
        n=range(1, 121),
        customer_id=rng.integers(10**6, size=120),
        humid=rng.integers(100, size=120),
        sex=rng.integers(2, size=120),
        town=["Leeds"] * 120,
        blank=[None] * 120,
        year=[2020] * 120,
    )
    result = found(name)
    assert result["columns_used"] == ["x", "y", "humid"]
    assert result["columns_left_out"] == {
        "n": "row numbers",
        "customer_id": "an identifier",
        "sex": "only two values",
        "town": "text",
        "blank": "empty",
        "year": "constant",
    }
    assert found(name, "--columns", "x,n")["columns_used"] == ["x", "n"]
    assert found(name, "--ignore", "humid, y")["columns_used"] == ["x"]


def test_a_file_with_no_header_loses_no_row():
    np.savetxt("bare.csv", ROWS, delimiter=",")
    assert found("bare.csv")["rows"] == 120


def test_options_reach_the_fit():
    name = write(w=np.where(LABELS == 0, 0, 2), size=np.exp(ROWS[:, 1]))
    weighted = found(name, "--columns", "x,y", "--weights", "w")
    assert (weighted["n_clusters"], weighted["total_weight"]) == (2, 160)
    forced = found(name, "--columns", "x,y", "-k", 4, "--covariance", "diag", "--criterion", "bic")
    assert (len(forced["sizes"]), sum(forced["sizes"]), forced["covariance"]) == (4, 120, "diag")
    logged = found(name, "--columns", "x,size", "--log", "size")
    expected = [np.exp(ROWS[k == LABELS, 1].mean()) for k in range(3)]
    np.testing.assert_allclose(
        sorted(c["size"] for c in logged["centres"]), sorted(expected), rtol=0.1
    )
    assert "3 (chosen)" in run("cluster", name, "--columns", "x,y", "-k", "2-4").stdout


def test_progress_goes_to_standard_error_unless_quiet(monkeypatch):
    monkeypatch.setattr(terminal, "_SILENT_SECONDS", 0)
    assert "Fitting" in run("cluster", write()).stderr
    assert run("cluster", write(), "--quiet").stderr == ""


def test_control_characters_do_not_reach_the_terminal():
    assert (
        "\x1b"
        not in run("cluster", write(**{"\x1b[2J": ROWS[:, 0] ** 2, "\x1bc": ["a"] * 120})).output
    )


@pytest.mark.parametrize(
    ("contents", "words", "message"),
    [
        (None, [], "There is no file bad.csv"),
        ("", [], "is empty"),
        ("a,b\n", [], "has no rows"),
        ("a,b\nx,y\nz,w\n", [], "no numeric column"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", [], "line 3 has 3 cells"),
        ("a\n1.5\ninf\n2.5\n", [], "infinity in row 2"),
        ("a\n" + "1.5\n2.5\n" * 9 + "1O\n", [], "'1O' in row 19"),
        ("mass\n1.5\n2.5\n4\n", ["-k", 5], "more groups (5) than there are rows"),
        ("mass\n1.5\n2.5\n4\n", ["-k", "8-3"], "-k must be"),
        ("mass\n1.5\n2.5\n4\n", ["--columns", "mas"], "Did you mean mass?"),
        ("mass\n1.5\n0\n4\n", ["--log", "mass"], "0 in row 2"),
        ("a,w\n1.5,1\n2.5,-1\n4,1\n", ["--weights", "w"], "row 2 of column w is negative"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(tmp_path, contents, words, message):
    if contents is not None:
        (tmp_path / "bad.csv").write_text(contents)
    (tmp_path / "out.csv").write_text("earlier")
    result = run("cluster", "bad.csv", "--out", "out.csv", *words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert (tmp_path / "out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("out", "message"),
    [("t.csv", "is the input"), ("no/o.csv", "no folder"), ("o.doc", "must end in")],
)
def test_a_bad_destination_is_refused(out, message):
    result = run("cluster", write(), "--out", out)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_failed_write_leaves_nothing_behind(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    assert "No space left" in run("cluster", write(), "--out", "o.csv").stderr
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_the_demo_runs_twice_and_replaces_nothing(tmp_path):
    (tmp_path / "iris.csv").write_text("mine")
    first = subprocess.run(
        [sys.executable, "-m", "tightbound", "demo"], capture_output=True, text=True
    )
    second = run("demo")
    assert "groups in 150 rows" in first.stdout
    assert first.stdout == second.stdout
    assert (tmp_path / "iris.csv").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["iris-2.csv", "iris.csv"]


def test_help_loads_no_numerical_library():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tightbound", "--help"],
        capture_output=True,
        text=True,
    )
    assert "cluster" in ran.stdout
    assert "numpy" not in ran.stderr
    assert "polars" not in ran.stderr
