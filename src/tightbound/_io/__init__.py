"""Tables and models in files."""

from dataclasses import dataclass


class InputError(ValueError):
    """Something that the user can mend. The message names the cause, in one line."""


@dataclass(frozen=True)
class Overrules:
    """What the user has settled about a file. The reader works out the rest."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    missing: tuple[str, ...] = ()


def first_line(error: BaseException) -> str:
    return (getattr(error, "strerror", None) or str(error) or type(error).__name__).splitlines()[0]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
