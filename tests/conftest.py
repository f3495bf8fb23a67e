import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_terminal_width():
    os.environ["COLUMNS"] = "100"


@pytest.fixture(scope="session")
def data_folder():
    if "TIGHTBOUND_DATA" not in os.environ:
        pytest.skip("TIGHTBOUND_DATA is not set")
    return Path(os.environ["TIGHTBOUND_DATA"])


@pytest.fixture(scope="session")
def table(data_folder):
    return lambda name: pd.read_csv(data_folder / "tables" / f"{name}.csv")


@pytest.fixture
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def client():
    """A real cluster of two worker processes, on the loopback address."""
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client
