"""The command line's arguments. Each command imports its work only when it runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tightbound._io import InputError
from tightbound._text import printable

app = typer.Typer(
    help="Find structure in a numeric table.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Covariance(StrEnum):
    auto = "auto"
    full = "full"
    tied = "tied"
    diag = "diag"
    tied_diag = "tied_diag"
    spherical = "spherical"
    tied_spherical = "tied_spherical"


class Criterion(StrEnum):
    groups = "groups"
    bound = "bound"
    bic = "bic"


def _names(help: str) -> object:
    return typer.Option(metavar="A,B", help=help, show_default=False)


Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress and no notices.")]


@app.command("cluster")
def cluster_command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV or Parquet table.")],
    k: Annotated[str, typer.Option("-k", metavar="N|3-8", help="How many groups.")] = "auto",
    covariance: Annotated[
        Covariance,
        typer.Option(metavar="FORM", help=f"The groups' shape: {', '.join(Covariance)}."),
    ] = Covariance.auto,
    criterion: Annotated[
        Criterion,
        typer.Option(
            metavar="NAME",
            help="What to choose by: groups (distinct groups), bound (the best density), "
            "or bic (Gaussians by maximum likelihood).",
        ),
    ] = Criterion.groups,
    columns: Annotated[list[str] | None, _names("Use these columns and no others.")] = None,
    ignore: Annotated[list[str] | None, _names("Leave these columns out.")] = None,
    log: Annotated[list[str] | None, _names("Take the logarithm of these columns.")] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How many times each row counts.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the table with each row's group: csv, tsv, parquet, or -."
        ),
    ] = None,
    json: Json = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The seed of the search.")] = 0,
    quiet: Quiet = False,
) -> None:
    """Find the groups in a table: how many, where, and how sure."""
    from tightbound._cli.cluster import Request, run

    with _bad_input_exits():
        request = Request(
            file,
            k=k,
            covariance=covariance.value,
            criterion=criterion.value,
            columns=columns or (),
            ignore=ignore or (),
            log=log or (),
            weights=weights,
            out=out,
            json=json,
            seed=seed,
            quiet=quiet,
        )
        run(request)


@app.command("demo")
def demo_command(json: Json = False, quiet: Quiet = False) -> None:
    """Write a real table to iris.csv in this folder, and cluster it."""
    from tightbound._cli.demo import run

    with _bad_input_exits():
        run(json=json, quiet=quiet)


@contextmanager
def _bad_input_exits() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        print(f"tightbound: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(2) from None


def main() -> None:
    app(prog_name="tightbound")
