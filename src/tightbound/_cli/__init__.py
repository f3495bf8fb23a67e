"""The command line. Each command's module is imported only when it runs."""

import atexit
import gc
import sys
from importlib import import_module
from inspect import Signature, signature
from typing import Any, get_type_hints

import typer

from tightbound._cli import options
from tightbound._io import InputError
from tightbound._text import printable

app = typer.Typer(
    help="Find structure in a table.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _register(kind: type[options.Command]) -> None:
    """The fields of the class are the command's arguments, and its docstring is the help."""
    name = kind.__name__.lower()

    def command(**arguments: Any) -> None:
        try:
            import_module(f"{__name__}.{name}").run(kind(**arguments))
        except InputError as error:
            print(f"tightbound: {printable(str(error))}", file=sys.stderr)
            raise typer.Exit(2) from None

    fields = signature(kind).parameters
    ordered = [fields[field] for field in options.in_order(kind)]
    command.__signature__ = Signature(ordered)  # type: ignore[attr-defined]
    command.__annotations__ = get_type_hints(kind, include_extras=True)
    app.command(name, help=kind.__doc__)(command)


for _kind in options.COMMANDS:
    _register(_kind)


def main() -> None:
    # The libraries' objects are never garbage, and searching them takes a fifth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="tightbound")
