import re
import shlex
from pathlib import Path

import pytest
from commands import run
from making import groups
from sklearn.datasets import load_breast_cancer, load_wine

import tightbound as tb

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
EXAMPLES = {
    f"{name}-{number}": code
    for name, text in sorted(PAGES.items())
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.S))
}
# A command, and the lines that it is shown to print. Those on a cluster are tested elsewhere.
COMMAND = r"^(?:\.venv/bin/)?tightbound (?!.*--scheduler)(.*)\n()|^\$ tightbound (.*)\n([^`]*)"


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs_without_an_error_or_a_warning(name):
    exec(EXAMPLES[name], {"__name__": __name__})


def commands_in(text):
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", text, re.S)
    return [(a or c, shown) for b in blocks for a, _, c, shown in re.findall(COMMAND, b, re.M)]


@pytest.mark.usefixtures("in_a_scratch_folder")
@pytest.mark.parametrize("name", sorted(name for name in PAGES if commands_in(PAGES[name])))
def test_the_commands_run_and_print_what_is_shown(name):
    run("demo")
    load_wine(as_frame=True).data.to_excel("wine.xlsx", index=False)
    patients = load_breast_cancer(as_frame=True).frame.iloc[:, -5:]
    patients.rename(columns={"target": "outcome"}).to_csv("patients.csv", index=False)
    for command, shown in commands_in(PAGES[name]):
        result = run(*shlex.split(command))
        assert result.exit_code == 0, result.stderr
        assert set(shown.splitlines()) - {"…"} <= set(result.stdout.splitlines())


@pytest.mark.parametrize("name", [name for name in tb.__all__ if name[0].isupper()])
def test_the_reference_lists_every_public_name(name):
    _, shared, *sections = re.split(r"^## ", PAGES["reference.md"], flags=re.M)
    kind = getattr(tb, name)
    own = (text for text in sections if name.endswith(text.split("`")[1]))
    listed = set(re.findall(r"`(\w+)", "".join([shared, *own])))
    model = kind(tb.BayesianLogisticRegression()) if name == "FewerFeatures" else kind()
    public = {each for each in dir(model.fit(*groups(60))) if each[0] != "_"}
    inherited = r"set_\w+|get_params|get_metadata_routing|takes_\w+"
    assert {each for each in public - listed if not re.fullmatch(inherited, each)} == set()


@pytest.mark.parametrize("name", sorted(PAGES))
def test_links_lead_somewhere(name):
    folder = ROOT if name == "README.md" else ROOT / "docs"
    for target, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", PAGES[name]):
        assert (folder / (target or name)).exists()
        headings = re.findall(r"^#+ (.*)", PAGES.get(Path(target or name).name, ""), re.M)
        anchors = {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
        assert not anchor or anchor in anchors


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^python3 .*pytest.*$", PAGES["README.md"], re.M)[0]
    assert command in (ROOT / ".ci/run").read_text()
