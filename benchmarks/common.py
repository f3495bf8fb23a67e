"""Timing, tables and reporting, shared by the benchmarks."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def seconds(*jobs, repeats=5, patience=6.0, pause=0.25):
    """Each job's best time and last result. Jobs take turns, so that drift touches all alike.

    A job that has used up `patience` seconds is not repeated.
    """
    times, results = [[] for _ in jobs], [None] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            if sum(times[index]) < patience:
                time.sleep(pause)  # the last job's threads may still be spinning
                turn_ends = time.perf_counter() + 0.05  # a brief job runs several times
                while (began := time.perf_counter()) < turn_ends:
                    results[index] = job()
                    times[index].append(time.perf_counter() - began)
    return [min(each) for each in times], results


def command(*words):
    """The seconds and the peak megabytes of one run of tightbound, in a process of its own."""
    # A child starts with its parent's peak, so a small launcher stands between them.
    launcher = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", launcher, sys.executable, "-m", "tightbound", *words, "--quiet"]
    began = time.perf_counter()
    peak = int(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)
    return time.perf_counter() - began, peak / 1024


def groups(n_rows, n_columns, n_groups, apart=4.0, seed=0):
    """Rows from Gaussians of random shape and about unit size, and their labels.

    The centres have an sd of `apart` in each column.
    """
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_groups, size=n_rows)
    rows = rng.standard_normal((n_rows, n_columns))
    for k in range(n_groups):
        shape = np.eye(n_columns) + rng.normal(0, 0.3 / n_columns**0.5, (n_columns, n_columns))
        rows[labels == k] = rows[labels == k] @ shape + rng.normal(0, apart, n_columns)
    return rows, labels


def table_path(name):
    if "TIGHTBOUND_DATA" not in os.environ:
        sys.exit("Set TIGHTBOUND_DATA to the folder that holds tables/.")
    return next(Path(os.environ["TIGHTBOUND_DATA"], "tables").glob(f"{name}.*"))


def table(name):
    """A real table's complete rows: its numeric columns, and its labels if it has any."""
    path = table_path(name)
    return split_labels(pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path))


def split_labels(frame, label="label"):
    numbers = frame.drop(columns=label, errors="ignore").select_dtypes("number")
    complete = numbers.notna().all(axis=1)
    labels = frame.loc[complete, label].astype(str).to_numpy() if label in frame else None
    return np.ascontiguousarray(numbers[complete], dtype=np.float64), labels


class Report:
    """Prints Markdown tables, and remembers whether any target was missed."""

    def __init__(self):
        self.missed = False

    def heading(self, title, *columns):
        print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")

    def row(self, *cells, met=True):
        self.missed |= not met
        print(f"| {' | '.join(map(str, cells))} |{'' if met else ' MISSED'}", flush=True)


def main(*sections):
    """Run the sections named on the command line, or all. Exit 1 if a target was missed."""
    report = Report()
    by_name = {section.__name__: section for section in sections}
    for name in sys.argv[1:] or by_name:
        by_name[name](report)
    sys.exit(report.missed)
