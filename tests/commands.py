"""Running the command line in this process."""

import json

from typer.testing import CliRunner

from tightbound._cli import app


def run(*words, input=None):
    return CliRunner().invoke(app, [str(word) for word in words], input, catch_exceptions=False)


def answer(*words, input=None):
    result = run(*words, "--json", input=input)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def refusal(*words):
    """The one line with which a command turns down its input."""
    result = run(*words, "--quiet")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    return result.stderr
