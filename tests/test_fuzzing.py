"""The parsers that are our own, on spoiled input: a result or a message, and never a crash."""

import contextlib
import functools
import io
import json
import operator
import random

import numpy as np
import openpyxl
import polars as pl
import pytest
import safetensors.numpy
from commands import run
from saved import FOLDER

import tightbound as tb
from tightbound._io import InputError, Overrules, models
from tightbound._io.delimited import read_text
from tightbound._io.sheets import read_sheet

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

CELLS = [
    *["", " ", "NA", "-", "1", "007", "2020", "-2.5", "1,5", "1.234,5", "(3)", "5%", "€2", "1e999"],
    *["inf", "1/2/2020", "2020-02-30", "3 May 99 25:61", "Total", "SD", "mean", "Source: x", "#"],
    *[
        "# a",
        "//",
        "---",
        "a",
        "a b",
        "a:",
        "(kg)",
        '"',
        '""',
        '"a',
        'a"b',
        "²",
        "١٢",
        "１２",
        "\t",
    ],
    *["\x1f", "\x1a", "\u2028", "TRUE", "sep=;", "=1+1", "9" * 400],
]
VALUES = [None, True, -1, 0, 3, 10**30, 0.5, "", "x", [], [[]], {}, {"float": "nan"}]
VALUES += [{"tuple": []}, {"dict": []}, {"range": [0, 10**18, 1]}, {"array": "0", "axes": [0]}]
VALUES += [{"items": [""] * 9, "dtype": "U9999999", "shape": [9]}]


def spoiled_grid(rng):
    width = rng.randint(1, 5)
    grid = [[f"c{j}" for j in range(width)]] * rng.randint(0, 2)
    kinds = [rng.choice([None, None, rng.choice(CELLS)]) for _ in range(width)]
    grid += [[kind or f"{rng.random():.2f}" for kind in kinds] for _ in range(rng.randint(0, 9))]
    grid = [list(row) for row in grid]
    for _ in range(rng.randint(0, 5)):
        grid.insert(rng.randint(0, len(grid)), rng.choices(CELLS, k=rng.randint(0, width + 1)))
        if row := rng.choice(grid):
            row[rng.randrange(len(row))] = rng.choice(CELLS)
    return grid


def some_rules(rng):
    chances = {
        "header": [True, False],
        "skip_rows": [0, 1, 50],
        "decimal": ".,",
        "dates": ["dmy"],
        "delimiter": [";", "space"],
    }
    return Overrules(**{key: rng.choice(v) for key, v in chances.items() if rng.random() < 0.1})


def as_text(grid, rng):
    delimiter, end = rng.choice([",", ";", "\t", "|", " ", "  "]), rng.choice(["\n", "\r\n"])
    return end.join(map(delimiter.join, grid)).encode()


def as_workbook(grid, rng):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in grid:
        book.active.append([cell if cell.isprintable() else None for cell in row])
    book.save(file)
    return file.getvalue()


def check_layout(seed, write, read):
    rng = random.Random(seed)
    grid = spoiled_grid(rng)
    with contextlib.suppress(InputError):
        table = read(write(grid, rng), some_rules(rng))
        assert 0 < table.n_rows <= len(grid)
        assert len(set(table.names)) == table.cells.width
        assert all(len(column.values) == table.n_rows for column in table.columns.values())


@pytest.mark.parametrize(
    ("write", "read", "count"), [(as_text, read_text, 1500), (as_workbook, read_sheet, 200)]
)
def test_any_layout_gives_a_table_or_a_message(write, read, count):
    for seed in range(count):
        check_layout(seed, write, read)


def paths_in(node, path=()):
    pairs = node.items() if type(node) is dict else enumerate(node) if type(node) is list else ()
    for key, child in pairs:
        yield (*path, key)
        yield from paths_in(child, (*path, key)) if key != "listing" else ()


def spoil_model(file, rng):
    """Write it again with one change and a valid checksum, as a faulty writer might."""
    with safetensors.safe_open(file, "numpy") as opened:
        metadata = {key: text for key, text in opened.metadata().items() if key != "sha256"}
    arrays, tree = safetensors.numpy.load_file(file), json.loads(metadata["model"])
    if rng.random() < 0.4:
        array = arrays[name := rng.choice(sorted(arrays))]
        cut = [np.atleast_1d(array)[:-1], np.atleast_1d(array)[..., :1], array[None]]
        arrays[name] = np.array(rng.choice([*cut, array.astype(bool), array * 0]), order="C")
    else:
        *above, key = rng.choice(list(paths_in(tree)))
        parent = functools.reduce(operator.getitem, above, tree)
        parent[key] = rng.choice(VALUES)
        if rng.random() < 0.2:
            del parent[key]
    metadata["model"] = json.dumps(tree)
    safetensors.numpy.save_file(arrays, "m", metadata | {"sha256": models.digest(metadata, arrays)})


def check_model(seed, file):
    spoil_model(file, random.Random(seed))
    rows = json.loads(file.with_suffix(".json").read_text())["rows"]
    frame = pl.DataFrame(rows, orient=None if isinstance(rows, dict) else "row")
    pl.concat([frame] * (300 if seed % 2 else 1)).write_parquet("rows")  # many reach the kernels
    with contextlib.suppress(InputError):
        tb.load("m")
    for words in (["inspect", "m"], ["apply", "m", "rows"], ["sample", "m"]):
        result = run(*words, "--json", "--quiet")
        assert result.exit_code == 0 or (result.exit_code, result.stderr.count("\n")) == (2, 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file", sorted(FOLDER.glob("*/*.safetensors")), ids=lambda file: file.stem)
def test_any_model_file_gives_a_result_or_a_message(file):
    for seed in range(30):
        check_model(seed, file)
