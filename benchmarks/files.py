"""Reading tables, and writing reports.

python benchmarks/files.py [reading] [reports] [growth]
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import command, groups, main, seconds, table_path

from tightbound._io import Overrules
from tightbound._io.reading import read_table


def write_rows(path, n_rows, **options):
    rows, labels = groups(min(n_rows, 500_000), 10, 5)
    part = pl.DataFrame(rows.round(6)).with_columns(kind=np.array(list("abcde"))[labels])
    pl.concat([part] * (n_rows // len(part))).write_csv(path, **options)
    return path


def reading(report):
    report.heading("Reading a clean CSV", "size, MB", "ours, s", "polars.read_csv, s", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        path = write_rows(Path(folder, "t.csv"), 10_500_000)
        jobs = lambda: len(read_table(path, Overrules()).columns), lambda: pl.read_csv(path).width
        (ours, bare), _ = seconds(*jobs, repeats=3, patience=10)
        figures = f"{ours:.2f}", f"{bare:.2f}", f"{ours / bare:.2f}"
        report.row(path.stat().st_size // 10**6, *figures, met=ours < 1.5 * bare)


def reports(report):
    report.heading("A report", "command", "table", "without, s", "it adds, s", "size, kB")
    cases = [
        ("cluster", "penguins", []),
        ("cluster", "gvhd", []),
        ("classify", "adult", ["--target", "label"]),
        ("reduce", "mnist_5k", ["--ignore", "label"]),
    ]
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "r.html")
        for name, table, options in cases:
            words = name, table_path(table), *options
            plain, full = (
                min(command(*words, *more)[0] for _ in range(2))
                for more in ([], ["--report", page])
            )
            figures = f"{plain:.1f}", f"{full - plain:.1f}", page.stat().st_size // 1000
            report.row(name, table, *figures, met=full - plain < 5)


def growth(report):
    report.heading("reduce, with --out and --report", "text", "100k rows", "1M rows")
    styles = {
        "clean": {},
        "semicolons and decimal commas": {"separator": ";", "decimal_comma": True},
    }
    with tempfile.TemporaryDirectory() as folder:
        outputs = "--out", Path(folder, "o.csv"), "--report", Path(folder, "r.html")
        for name, style in styles.items():
            paths = (write_rows(Path(folder, "t.csv"), n, **style) for n in (100_000, 1_000_000))
            small, large = (np.array(command("reduce", path, *outputs)) for path in paths)
            figures = (f"{elapsed:.1f} s, {memory:.0f} MB" for elapsed, memory in (small, large))
            report.row(name, *figures, met=(large < 10 * small).all())


if __name__ == "__main__":
    main(reading, reports, growth)
