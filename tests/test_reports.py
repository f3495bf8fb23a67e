"""The pages, in a real browser, and the figures on matplotlib's axes."""

import html
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run
from making import groups, with_gaps
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import tightbound as tb

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

NAMES = ["<script>f()</script>", "$a_$ and $\\b", "気温 °C"]
COMMANDS = {
    "cluster": (["--ignore", "kind"], "3 groups in 150 rows", 4),
    "classify": (["--target", "kind", "--select", "auto"], "kind is predicted with", 5),
    "reduce": (["-d", "2"], "2 axes keep", 3),
}


def write(n_rows=150, n_columns=3):
    rows, labels = groups(n_rows, n_columns)
    frame = pl.DataFrame(with_gaps(rows, 0.02), NAMES[:n_columns]).fill_nan(None)
    frame.with_columns(kind=np.array(["_a", "<b>$x$", "東"])[labels]).write_csv("t.csv")


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_stands_alone_on_a_phone_and_shows_names_as_typed(command, browser):
    options, finding, n_figures = COMMANDS[command]
    write()
    run(command, "t.csv", *options, "--report", "r.html")
    page, requests, complaints = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address := Path("r.html").resolve().as_uri())
    assert (requests, complaints) == ([address], [])
    assert page.inner_text("body").startswith(finding)
    assert (page.locator("svg").count(), page.locator("script, b").count()) == (n_figures, 0)
    assert all(name in page.inner_text("footer") for name in NAMES)
    in_figures = " ".join(page.locator("svg text").all_text_contents())
    assert all(
        name in in_figures for name in (["_a", "<b>$x$", "東"] if command == "classify" else NAMES)
    )
    for media in ("screen", "print"):
        page.emulate_media(media=media)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.set_viewport_size({"width": 700, "height": 1000})


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_on_a_page_repeats_it(command):
    write(60, 1 if command == "cluster" else 2)
    run(command, "t.csv", *COMMANDS[command][0], "--report", "a b.html", "--seed", 3)
    first = Path("a b.html").read_text()
    Path("a b.html").unlink()
    run(*shlex.split(html.unescape(re.search("<pre>(.*)</pre>", first)[1]))[1:])
    assert Path("a b.html").read_text() == first


def test_a_page_stays_small_on_many_rows():
    write(60_000)
    run("cluster", "t.csv", "--report", "r.html")
    assert Path("r.html").stat().st_size < 1_000_000


def test_figures_draw_on_given_axes():
    rows, labels = groups(150, 3)
    frame = pd.DataFrame(rows, columns=["a", "$b_$", "c"])
    clustering, pca = tb.MixtureClustering().fit(frame), tb.PCA().fit(frame)
    logistic = tb.BayesianLogisticRegression().fit(frame, labels)
    held_out = labels, logistic.predict_proba(frame), logistic.classes_
    calls = dict.fromkeys(["groups", "profiles", "certainty"], (clustering, frame))
    calls |= dict.fromkeys(["calibration", "roc", "confusion"], held_out)
    calls |= {"selection": [clustering], "coefficients": [logistic], "projection": (pca, frame)}
    calls |= {"variance": [pca], "loadings": [pca]}
    calls |= {"error_by_dimension": [tb.FewerFeatures(tb.MixtureClassifier(1)).fit(frame, labels)]}
    assert sorted(calls) == tb.plot.__all__
    for name, arguments in calls.items():
        ax = Figure().subplots()
        assert getattr(tb.plot, name)(*arguments, ax=ax) is ax
        assert ax.has_data()
        ax.figure.savefig("figure.png")
