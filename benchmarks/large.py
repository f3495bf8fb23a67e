"""Rows that are not in memory.

python benchmarks/large.py [memory] [streamed] [cluster]
"""

import pickle
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import polars as pl
from common import command, groups, main, seconds
from distributed import Client, LocalCluster

import tightbound as tb
from tightbound._mixture.passes import MixturePass
from tightbound.variational import as_source


def write_parquet(path, n_rows):
    part = pl.DataFrame(groups(5_000_000, 8, 5)[0]).lazy()
    shifted = (part.select(pl.all() + n * 1e-6) for n in range(n_rows // 5_000_000))
    pl.concat(shifted).sink_parquet(path)
    return path


def pass_over(rows, size):
    model = tb.GaussianMixture(size, strategy="plain", tol=0, max_iter=5, random_state=0)
    return MixturePass(model.fit(rows[:50_000])._assignment)


def memory(report):
    report.heading("tightbound cluster on Parquet of 8 columns", "rows", "seconds", "peak, MB")
    peaks = []
    for n_rows in (10_000_000, 100_000_000):
        with tempfile.TemporaryDirectory() as folder:
            elapsed, peak = command("cluster", write_parquet(Path(folder, "t.parquet"), n_rows))
        peaks.append(peak)
        report.row(
            f"{n_rows:,}", f"{elapsed:.0f}", f"{peak:.0f}", met=peak < min(1000, 1.1 * peaks[0])
        )


def from_a_slow_disk(rows):
    """Batches that take time to arrive, but no work."""
    for batch in np.split(rows, 40):
        time.sleep(0.008)
        yield batch


def streamed(report):
    columns = "from", "components", "reading, ms", "computing, ms", "both, ms", "over the slower"
    report.heading("A pass over 10M × 8 rows", *columns)
    with tempfile.TemporaryDirectory() as folder:
        frame = pl.scan_parquet(write_parquet(Path(folder, "t.parquet"), 10_000_000))
        rows = frame.collect().to_numpy()
        waiting = partial(from_a_slow_disk, rows)
        decoded = partial(frame.collect_batches, chunk_size=1 << 18)
        for name, X, batches in [("Parquet", frame, decoded), ("a wait", waiting, waiting)]:
            for size in (2, 16, 100):
                step = pass_over(rows, size)
                (reading, computing, both), _ = seconds(
                    lambda batches=batches: sum(len(np.asarray(batch)) for batch in batches()),
                    partial(as_source(rows).reduce, step),
                    partial(as_source(X).reduce, step),
                    repeats=3,
                )
                ratio = both / max(reading, computing)
                figures = (f"{each * 1e3:.0f}" for each in (reading, computing, both))
                report.row(name, size, *figures, f"{ratio:.2f}", met=ratio < 1.3)


def cluster(report):
    columns = "rows", "threads, ms", "Dask, ms", "ratio", "pass, kB", "summary, kB"
    report.heading("A pass of 16 components over 8 columns, in 8 chunks on 2 workers", *columns)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as workers, Client(workers):
        for n_rows in (8_000, 4_000_000, 16_000_000):
            rows = groups(min(n_rows, 100_000), 8, 16)[0]
            X = da.concatenate([da.from_array(rows)] * (n_rows // len(rows))).rechunk(
                (n_rows // 8, 8)
            )
            step, local, remote = (
                pass_over(rows, 16),
                as_source(X.compute(), n_jobs=2),
                as_source(X),
            )
            sent = len(pickle.dumps(step))
            jobs = (
                lambda source=source, step=step: source.reduce(step) for source in (local, remote)
            )
            (threads, dask), (_, summary) = seconds(*jobs)
            figures = f"{threads * 1e3:.0f}", f"{dask * 1e3:.0f}", f"{dask / threads:.2f}"
            sizes = f"{sent / 1e3:.0f}", f"{len(pickle.dumps(summary)) / 1e3:.0f}"
            # The smallest table shows what the tasks themselves cost.
            report.row(f"{n_rows:,}", *figures, *sizes, met=dask < 1.5 * threads or n_rows < 10_000)


if __name__ == "__main__":
    main(memory, streamed, cluster)
