"""A table as people save it reads as the clean one does, or the message names the cause."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlwt
import zstandard
from commands import answer, refusal, run
from hypothesis import given, settings
from hypothesis import strategies as st

from tightbound._io import InputError, Overrules, limits, reading
from tightbound._io.delimited import read_text
from tightbound._io.reading import read_table

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

RNG = np.random.default_rng(0)
CLEAN = pl.DataFrame(
    {
        "town": [["Leeds", "São Paulo", "Köln"][n % 3] for n in range(30)],
        "price": RNG.normal(1000, 2000, 30).round(2),
        "count": RNG.integers(5, 3_000_000, 30).astype(float),
        "rate": [None, *RNG.random(29).round(1)],
    }
)


def read(contents, **rules):
    Path("t").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return read_table(Path("t"), Overrules(**rules))


def values(table):
    assert not any(column.fault for column in table.columns.values())
    return pl.DataFrame(column.values.alias(name) for name, column in table.columns.items())


def spelled(delimiter=",", number="{:.2f}", marks=",.", missing="", quote=False, pad=""):
    def cell(value):
        if isinstance(value, float):
            value = number.format(value).translate({ord(","): marks[0], ord("."): marks[1]})
        value = missing if value is None else value
        wrapped = (
            quote
            or delimiter.strip(" ") in value.replace(" ", "_") != value
            or delimiter[0] in value
        )
        return pad + (f'"{value}"' if wrapped else value) + pad

    return [delimiter.join(map(cell, row)) for row in [CLEAN.columns, *CLEAN.iter_rows()]]


@settings(max_examples=300)
@given(
    st.sampled_from([",", ";", "\t", "|"]),
    st.sampled_from(["{:.2f}", "{:,.2f}", "{:.10e}", "${:,.2f}", "{:,.2f} €", "{:+.2f}%"]),
    st.sampled_from([",.", ".,", " ,", "\u00a0,", "'."]),
    st.sampled_from(["", "NA", "n/a", "?", "-", "#N/A", "NULL", "nan"]),
    st.booleans(),
    st.sampled_from(["", " "]),
    st.sampled_from(
        [
            [],
            ["Prices"],
            ["Prices, by town", ""],
            ["# a note", "# and; another"],
            ["Year:{0}2020"],
            ["Prices{0}{0}{0}", "{0}{0}{0}"],
        ]
    ),
    st.sampled_from(
        [
            [],
            ["", "Source: a survey, 2020"],
            ["* provisional"],
            ["Total{0}1{0}2{0}3"],
            ["{0}{0}{0}"],
        ]
    ),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_mixture_of_habits(
    delimiter, number, marks, missing, quote, pad, above, below, end, encoding
):
    lines = spelled(delimiter, number, marks, missing, quote, pad)
    lines = (
        [line.format(delimiter) for line in above]
        + lines
        + [line.format(delimiter) for line in below]
    )
    table = read_text(end.join(lines).encode(encoding), Overrules())
    assert values(table).to_dict(as_series=False) == CLEAN.to_dict(as_series=False)
    assert table.notes or not above


@pytest.mark.parametrize(
    "lines",
    [
        ["sep=;", *spelled(";")],
        spelled("   ", missing="NA"),
        [f",,{line}" for line in ["", *spelled()]],
        [spelled()[0], ",(£),(n),(%)", *spelled()[1:]],
        [*spelled()[:9], spelled()[0], "# more", *spelled()[9:]],
        [f"# {spelled()[0]}", *spelled()[1:]],
    ],
    ids=["sep", "spaces", "margin", "units", "joined", "commented header"],
)
def test_layouts(lines):
    assert values(read("\n".join(lines))).equals(CLEAN)


def test_no_header_and_repeated_names():
    table = read("\n".join(spelled()[1:]))
    assert (table.header, values(table).rows()) == (None, CLEAN.rows())
    assert read("a,a,,a\n1.5,2,3,9\n").names == ["a", "a_2", "column_3", "a_3"]
    assert read("land,2019,2020\nx,1.5,2\ny,3,4.5\n").names == ["land", "2019", "2020"]
    assert read("a b\nr1 1.5 2\nr2 3 4\n", delimiter="space").names == ["column_1", "a", "b"]


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        (
            "sample,400,410,425\ns1,0.1,0.2,0.3\ns2,0.5,0.1,0.7\n",
            ["sample", "400", "410", "425"],
            2,
        ),
        ("1,2,3\n4,5,6\n7,8,10\n", ["column_1", "column_2", "column_3"], 3),
        ("# x y\n1 2\n3 4\n5 7\n", ["x", "y"], 3),
        ("1,5 2,5\n3,5 4,5\n5,1 6,2\n", ["column_1", "column_2"], 3),
        ("a,b,c\nx,1,2\ny,3,4\nw,3,5\n", ["a", "b", "c"], 3),
        ("city\nNew York\nLos Angeles\nSan Diego\n", ["city"], 3),
        ("Time (s)  Temp (C)\n0  20.1\n1  20.5\n2  21.5\n", ["Time (s)", "Temp (C)"], 3),
        ("site,conc\nA,<0.1\nB,1.5\nC,2.5\nD,3.5\nE,1.5\n", ["site", "conc"], 5),
        ("id,b\n" + "a,1.5\n" * 9 + "Mean,1.5\nSD,0\n", ["id", "b"], 9),
        ("state,b\nND,1.5\nNE,2\nSD,0\n", ["state", "b"], 3),
    ],
)
def test_small_tables(text, names, n_rows):
    table = read(text)
    assert (table.names, table.n_rows) == (names, n_rows)


def test_a_lone_western_sign_is_not_japanese():
    table = read(("id,T °C\n" + "".join(f"s{n},£{n}.5\n" for n in range(40))).encode("cp1252"))
    assert values(table)["T °C"][3] == 3.5


def test_truths_are_alike_in_any_spelling():
    assert values(read("a,b\nTRUE,false\nFalse,\ntrue,True\n")).rows() == [
        (1, 0),
        (0, None),
        (1, 1),
    ]


def test_a_last_row_with_only_a_name_is_kept():
    assert read("name,x,y\nAnn,1,2.5\nBo,3,1\nCy,2,2\nDi,,\n").n_rows == 4


def test_japanese():
    text = "地点,気温\n" + "".join(f"東京{n},{n}.5\n" for n in range(9))
    assert read(text.encode("cp932")).names == ["地点", "気温"]
    assert read(text.encode("euc_jp"), encoding="euc_jp").names == ["地点", "気温"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("(1,234.5)", -1234.5),
        ("−3.5", -3.5),
        ("12.5-", -12.5),
        ("1,23,456.5", 123456.5),
        ("１２．５", 12.5),
        ("-$4.5", -4.5),
        ("1e-3", 0.001),
    ],
)
def test_numbers(cell, expected):
    assert values(read(f"x;y\n{cell};1\n2.5;2\n"))["x"].to_list() == [expected, 2.5]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d %B %Y",
        "%b %d, %Y",
        "%d-%b-%y",
        "%Y年%m月%d日",
        "%Y-%m-%dT%H:%M:%SZ",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_dates(spelling):
    days = [datetime(2021, 2, 3), datetime(2020, 12, 25)]
    table = read("day;x\n" + "".join(f"{day.strftime(spelling)};1\n" for day in days))
    assert values(table)["day"].to_list() == days


def test_what_is_ambiguous_names_the_option_that_settles_it():
    text = "day\tx\n01/02/2024\t1,234\n03/04/2024\t5,678\n"
    columns = read(text).columns
    assert "--decimal" in columns["x"].fault
    assert "--dates" in columns["day"].fault
    assert values(read(text, decimal=",", dates="mdy")).row(0) == (datetime(2024, 1, 2), 1.234)
    assert values(read("x\ty\n1,234\t0,5\n5,678\t1,5\n"))["x"][0] == 1.234


def sheet_rows():
    rows = [["A title"], [], CLEAN.columns, *CLEAN.rows(), [], ["Source: a survey"]]
    return [[*row, *[None] * (4 - len(row))] for row in rows]


def xlsx():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = "Read me first"
    sheet = book.create_sheet("Data")
    for n, row in enumerate(sheet_rows(), 3):
        for j, cell in enumerate(row, 2):
            sheet.cell(n, j, cell)
    book.save(file)
    return file.getvalue()


def xls():
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Data")
    for n, row in enumerate(sheet_rows()):
        for j, cell in enumerate(row):
            sheet.write(n, j, cell)
    book.save(file)
    return file.getvalue()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", CLEAN.write_csv())


FORMATS = {
    "xlsx": xlsx,
    "xls": xls,
    "ods": lambda: written(
        lambda file: pd.DataFrame(sheet_rows()).to_excel(
            file, engine="odf", header=False, index=False
        )
    ),
    "parquet": lambda: written(CLEAN.write_parquet),
    "arrow": lambda: written(CLEAN.write_ipc),
    "arrow stream": lambda: written(CLEAN.write_ipc_stream),
    "jsonl": lambda: written(CLEAN.write_ndjson),
    "json": lambda: written(CLEAN.write_json),
    "zip": lambda: written(zipped),
} | {
    module.__name__: lambda module=module: module.compress(CLEAN.write_csv().encode())
    for module in (gzip, bz2, lzma, zstandard)
}


@pytest.mark.parametrize("format", FORMATS)
def test_formats_from_a_file_or_a_pipe(format):
    contents = FORMATS[format]()
    assert values(read(contents)).equals(CLEAN)
    assert answer("inspect", "-", input=contents)["rows"] == 30


@pytest.mark.parametrize(
    "format", ["xlsx", "xls", "ods", "parquet", "arrow", "zip", "gzip", "bz2", "lzma", "zstandard"]
)
def test_a_cut_file_is_refused(format):
    contents = FORMATS[format]()
    Path("t").write_bytes(contents[: len(contents) // 2])
    assert "Cannot read t" in refusal("inspect", "t")


def test_npy():
    rows = CLEAN.drop("town").to_numpy()
    np.testing.assert_array_equal(
        values(read(written(lambda f: np.save(f, rows)))).to_numpy(), rows
    )
    with pytest.raises(InputError, match="allow_pickle"):
        read(written(lambda file: np.save(file, np.array([{}]))))


def test_a_sheet_keeps_every_digit_and_can_be_named():
    frame = pd.DataFrame({"x": [1.23456789012345e-12, 1 / 3, 5.0]})
    contents = written(lambda file: frame.to_excel(file, index=False))
    np.testing.assert_allclose(values(read(contents))["x"], frame["x"], rtol=1e-15)
    with pytest.raises(InputError, match=r"no sheet data\. Did you mean Data"):
        read(xlsx(), sheet="data")


@pytest.mark.parametrize(
    "ending", ["", "Leeds,oops,1,1\n" + "Leeds,1.5,1,1\n" * 99, "\nSource: a survey\n", "\n"]
)
def test_a_large_file_reads_as_a_small_one_does(ending, monkeypatch):
    text = "Title\n" + pl.concat([CLEAN] * 400).write_csv() + ending
    small = read(text)
    monkeypatch.setattr(reading, "_LARGE_BYTES", 0)
    large = read(text)
    assert (large.notes, large.header) == (small.notes, small.header)
    assert large.cells.equals(small.cells)
    for name, column in large.columns.items():
        assert column.fault == small.columns[name].fault
        assert column.values.equals(small.columns[name].values)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ('a,b\n1,"x\n2,y\n3,z\n', "quote"),
        ("a b c\n1 2 3.5\n4 5.5\n6 7 8.5\n1 2 2.5\n2 3 1\n", "row 2 has fewer than 3 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "header has 2 names, but its rows have 4 cells"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not"),
        ("a,b\n" + "1,x\n" * 2000 + "2," + "x" * 200_000 + "\n1,x", "limit"),
        ("1," * 200_000 + "1\n", "limit"),
    ],
    ids=["quote", "short row", "decimal commas", "picture", "long cell", "wide"],
)
def test_refusals(contents, message):
    with pytest.raises(InputError, match=message):
        read(contents)


def test_what_unpacks_too_far_is_refused(monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    with pytest.raises(InputError, match="stray cell"):
        read(written(book.save))
    monkeypatch.setattr(limits, "_ALWAYS_UNPACKED", 1 << 20)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(gzip.compress(b"0,0\n" * (1 << 20)))


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from([*',;\t "\n\n\r#-.', "1", "2.5", "a", "NA", "2020", "1/2/2020", "Total"]),
        max_size=40,
    )
)
def test_any_text_gives_a_table_or_a_message(pieces):
    try:
        table = read_text("".join(pieces).encode(), Overrules())
    except InputError as error:
        outcome = str(error)
    else:
        outcome = [len(column.values) == table.n_rows > 0 for column in table.columns.values()]
    assert outcome
    assert all(outcome)


def test_inspect_says_how_a_file_was_read():
    Path("t.csv").write_text("Prices\n" + "\n".join(spelled(";", marks=".,")) + "\nx;oops;1;1")
    text = run("inspect", "t.csv").stdout
    for phrase in ("31 rows and 4 columns", "semicolons", "1 line above", "'oops' in row 31"):
        assert phrase in text
    price = answer("inspect", "t.csv", "--missing", "oops")["columns"][1]
    assert price == {
        "name": "price",
        "type": "number",
        "missing": 1,
        "mean": pytest.approx(CLEAN["price"].mean()),
    }


def test_real_messy_files(data_folder):
    for name, expected in json.loads((data_folder / "messy/expected.json").read_text()).items():
        found = answer("inspect", data_folder / "messy" / name)
        assert (found["rows"], len(found["columns"])) == (expected["rows"], expected["columns"])
        for column in expected["numeric_columns"]:
            ours = found["columns"][column["position"]]
            assert (ours["mean"], ours["missing"]) == (
                pytest.approx(column["mean"]),
                column["missing"],
            )
            assert column["name"] in (None, ours["name"])
        for key, kinds in {"text_columns": ("text", "date"), "empty_columns": ("empty",)}.items():
            assert all(
                found["columns"][each["position"]]["type"] in kinds for each in expected[key]
            )


def pivoted():
    index = pd.MultiIndex.from_tuples(
        [(part, f"{part}{n}") for part in ("north", "south") for n in range(6)],
        names=["part", "town"],
    )
    columns = pd.MultiIndex.from_product([["price", "size"], [1990, 2000, 2010]])
    return pd.DataFrame(RNG.normal(50, 9, (12, 6)).round(2), index, columns)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_pivot_from_pandas_keeps_its_levels_and_its_merged_cells(name):
    frame = pivoted()
    frame.to_csv(name) if name.endswith("csv") else frame.to_excel(name, engine="openpyxl")
    found = values(read_table(Path(name), Overrules()))
    assert found.columns == ["part", "town", *(f"{a} {b}" for a, b in frame.columns)]
    assert found[:, :2].rows() == frame.index.tolist()
    np.testing.assert_array_equal(found[:, 2:], frame)


def test_the_margin_of_a_pivot_is_no_row():
    frame = pivoted()["price"].droplevel(0).assign(All=lambda each: each.sum(axis=1))
    table = read(pd.concat([frame, frame.sum().to_frame("All").T]).to_csv())
    assert table.n_rows == 12
    assert "'All" in table.notes[-1]


def test_rising_numbers_beside_a_word_are_a_header():
    rows = RNG.integers(40, 300, (20, 5))
    assert read(pd.DataFrame(rows, columns=["chick", 0, 2, 7, 21]).to_csv(index=False)).n_rows == 20


def test_a_lone_column_of_decimal_commas():
    assert values(read("1,5\n2,05\n-3,25\n")).to_series().to_list() == [1.5, 2.05, -3.25]
    assert "decimal mark" in read("1,5\n2,7\n9,2\n").notes[0]


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("id,x,x,y\na,1,2,3\nb,,,\nc,1,2,4\nd,2,2,3\ne,1,5,3", (5, 4)),
        (",x,y,\na,1,2,3\nb,,,\nc,1,2,4\nd,2,2,3\ne,1,5,3", (5, 4)),
        (",Sales,,\nid,x,y,z\na,1.5,2,3\nb,,,\nc,1.2,2,4\nd,2.2,2,3\ne,1.1,5,3", (5, 4)),
        ("1.5,20.1,300.2,<0.1\n2.5,21.3,310.4,0.4\n1.1,25.2,290.8,0.7\n3.2,22.9,305.5,0.2", (4, 4)),
        ("2020,01\n2020,02\n2020,03\n2020,10", (4, 2)),
        ("filter,x,y\nFew,1.5,2.5\nSome,2.5,3.1\nMost,3.2,1.1\nAll,4.4,2.2", (4, 3)),
    ],
)
def test_what_only_resembles_a_pivot_or_a_header_loses_no_row(text, shape):
    assert read(text).cells.shape == shape


@pytest.mark.parametrize("skip_rows", [None, 2])
def test_merged_cells_beside_a_formula_and_records_merged_whole(skip_rows):
    book = openpyxl.Workbook()
    rows = [[1, "A", 0.5, "=B4*2"], [None, None, 1.5], [3, "B", 2.5], [], [5, "C", 3]]
    for row in [[], [], ["id", "g", "x"], *rows]:
        book.active.append([None, *row])
    for cells in ("C4:C5", "B6:B7", "C6:C7", "D6:D7"):
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    found = values(read_table(Path("t.xlsx"), Overrules(skip_rows=skip_rows)))[:, :3]
    assert found.rows() == [(1, "A", 0.5), (None, "A", 1.5), (3, "B", 2.5), (5, "C", 3)]
