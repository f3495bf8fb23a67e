"""Each command's arguments, as the fields of a class. Shared options are inherited."""

import shlex
from dataclasses import MISSING, dataclass, fields
from enum import StrEnum
from inspect import get_annotations
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tightbound._io import Overrules

Criterion = StrEnum("Criterion", "groups bound bic")
Method = StrEnum("Method", "logistic mixture")
Scale = StrEnum("Scale", "standard volume none")
Decimal = StrEnum("Decimal", {"point": ".", "comma": ","})
Dates = StrEnum("Dates", "dmy mdy")


def _option(metavar: str, help: str, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False, **more)


def _flag(name: str, help: str, *short: str) -> Any:
    return Option(name, *short, help=help)


TableFile = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A table: CSV or other text, a workbook, Parquet, Arrow, JSON Lines or npy. "
        "It may be a folder of parts, a quoted pattern, or - for standard input.",
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that --model or save wrote.")]
Seed = Annotated[int, _option("N", "The seed of anything random. The default is 0.", min=0)]
Names = list[str] | None


@dataclass(frozen=True, kw_only=True)
class Command:
    json: Annotated[bool, _flag("--json", "Print the result as one JSON object.")] = False
    quiet: Annotated[bool, _flag("--quiet", "Show no progress and no notices.", "-q")] = False


@dataclass(frozen=True, kw_only=True)
class Reading(Command):
    missing: Annotated[Names, _option("-99,999", "More ways to write a missing value.")] = None
    sheet: Annotated[str | None, _option("NAME", "A workbook's sheet, by name or number.")] = None
    encoding: Annotated[str | None, _option("NAME", "Of text, such as cp1250 or gbk.")] = None
    delimiter: Annotated[str | None, _option("CHAR", "What separates cells; or tab, or space.")] = (
        None
    )
    decimal: Annotated[Decimal | None, _option(".|,", "The decimal mark.")] = None
    dates: Annotated[
        Dates | None, _option("dmy|mdy", "Whether 01/02/2024 starts with the day.")
    ] = None
    skip_rows: Annotated[int | None, _option("N", "The lines above the header.", min=0)] = None
    header: Annotated[
        bool | None,
        Option(
            "--header/--no-header", help="Whether the first row holds names.", show_default=False
        ),
    ] = None

    @property
    def rules(self) -> Overrules:
        missing = tuple(word.strip() for words in self.missing or () for word in words.split(","))
        return Overrules(
            self.sheet,
            self.encoding,
            self.delimiter,
            self.decimal and str(self.decimal),
            self.dates and str(self.dates),
            self.skip_rows,
            self.header,
            missing,
        )


@dataclass(frozen=True, kw_only=True)
class Writing(Command):
    out: Annotated[
        Path | None,
        _option("FILE", "Write the table with its results: csv, tsv, parquet, xlsx, or -."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class Fitting(Writing, Reading):
    file: TableFile
    columns: Annotated[Names, _option("A,B", "Use these columns and no others.")] = None
    ignore: Annotated[Names, _option("A,B", "Leave these columns out.")] = None
    log: Annotated[Names, _option("A,B", "Take the logarithm of these columns.")] = None
    weights: Annotated[str | None, _option("COLUMN", "How many times each row counts.")] = None
    normalize_weights: Annotated[
        bool, _flag("--normalize-weights", "Scale the weights to sum to the number of rows.")
    ] = False
    model: Annotated[Path | None, _option("FILE", "Save the model, for apply and sample.")] = None
    seed: Seed = 0
    scheduler: Annotated[
        str | None, _option("ADDRESS", "Fit on this Dask cluster, whose workers read the file.")
    ] = None
    device: Annotated[str | None, _option("NAME", "Fit on this PyTorch device, such as cuda.")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class Reporting(Fitting):
    report: Annotated[
        Path | None, _option("FILE.html", "Write a page that explains the result.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Cluster(Reporting):
    """Find the groups in a table: how many, where, and how sure."""

    k: Annotated[str, _option("N|3-8", "How many groups. The default is auto.", "-k")] = "auto"
    covariance: Annotated[
        str, _option("FORM", "The groups' shape, such as full, tied, diag, tied_diag or spherical.")
    ] = "auto"
    criterion: Annotated[
        Criterion,
        _option(
            "NAME",
            "What to choose by: groups (distinct groups, the default), bound (the best density), "
            "or bic (Gaussians by maximum likelihood).",
        ),
    ] = Criterion.groups


@dataclass(frozen=True, kw_only=True)
class Classify(Reporting):
    """Predict one column from the others, and say how well that works."""

    target: Annotated[str, _option("COLUMN", "The column to predict.")]
    test: Annotated[
        Path | None, _option("FILE", "Rows to test on and to predict, in place of folds.")
    ] = None
    method: Annotated[Method, _option("NAME", "logistic (the default) or mixture.")] = (
        Method.logistic
    )
    reduce: Annotated[str | None, _option("auto|N", "Use only the first principal components.")] = (
        None
    )
    select: Annotated[str | None, _option("auto|N", "Use only the most telling columns.")] = None
    prior: Annotated[
        str,
        _option(
            "auto|ard|SD",
            "Of the coefficients of standardised columns: learned, learned for each, or this sd.",
        ),
    ] = "auto"
    positive: Annotated[str | None, _option("CLASS", "The class to set against the rest.")] = None
    reference: Annotated[
        Names, _option("COLUMN=LEVEL", "The level to compare the others with.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Reduce(Reporting):
    """Normalise a table, and find the few axes that hold most of it."""

    d: Annotated[
        str | None,
        _option(
            "N|0.95|auto",
            "How many axes, or the share of variance. The default is auto, or 0.95 where auto "
            "would keep most of a wide table.",
            "-d",
        ),
    ] = None
    scale: Annotated[Scale, _option("NAME", "standard (the default), volume or none.")] = (
        Scale.standard
    )
    no_center: Annotated[bool, _flag("--no-center", "Keep the axes through the origin.")] = False


@dataclass(frozen=True, kw_only=True)
class Impute(Fitting):
    """Fill each missing number from the rest of its row."""


@dataclass(frozen=True, kw_only=True)
class Apply(Writing, Reading):
    """Use a saved model on new rows. Columns are matched by name."""

    model: ModelFile
    file: TableFile


@dataclass(frozen=True, kw_only=True)
class Sample(Writing):
    """Draw new rows from a saved mixture."""

    model: ModelFile
    n: Annotated[
        int, _option("N", "How many rows. The default is 100.", "-n", min=1, max=10**8)
    ] = 100
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class Inspect(Reading):
    """Show how a table is read, or what a model file holds."""

    file: TableFile


@dataclass(frozen=True, kw_only=True)
class Demo(Command):
    """Write a real table to iris.csv in this folder, and cluster it."""


COMMANDS = Cluster, Classify, Reduce, Impute, Apply, Sample, Inspect, Demo


def in_order(kind: type[Command]) -> list[str]:
    """The command's own fields first, and then the ever more widely shared."""
    return [name for base in kind.__mro__ for name in get_annotations(base)]


def as_typed(command: Fitting) -> str:
    """The words that would run this command again."""
    words, defaults = (
        ["tightbound", type(command).__name__.lower(), str(command.file)],
        fields(command),
    )
    changed = {
        f.name for f in defaults if f.default is MISSING or getattr(command, f.name) != f.default
    }
    for name in (name for name in in_order(type(command)) if name in changed - {"file"}):
        value, flag = getattr(command, name), f"{'-' * min(len(name), 2)}{name.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{name}")
        else:
            words += [
                word
                for each in (value if isinstance(value, list) else [value])
                for word in (flag, str(each))
            ]
    return shlex.join(words)
