"""A table that has been read: its cells as they were typed, and what they mean."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from tightbound._io import Overrules
from tightbound._io.columns import Column, interpret
from tightbound._lazy import lazy


@dataclass(frozen=True)
class Table:
    parsed: pl.DataFrame
    """Under distinct names. Plain numbers may have been converted already."""
    header: list[str] | None
    """The names in the file, if it had any."""
    rules: Overrules
    facts: dict[str, str]
    """Its format and, for text, its encoding and delimiter."""
    notes: list[str] = field(default_factory=list)
    """Everything in the file that was passed over."""
    reread: Callable[[], pl.DataFrame] | None = None
    """The cells as typed, where `parsed` has lost them."""

    @property
    def names(self) -> list[str]:
        return self.parsed.columns

    @property
    def n_rows(self) -> int:
        return self.parsed.height

    @lazy
    def cells(self) -> pl.DataFrame:
        return self.parsed if self.reread is None else self.reread()

    @lazy
    def columns(self) -> dict[str, Column]:
        return interpret(self.parsed, self.rules, self.facts.get("delimiter"))

    def head(self, n_rows: int) -> "Table":
        return replace(
            self, parsed=self.parsed.head(n_rows), reread=lambda: self.cells.head(n_rows)
        )

    def in_order(self, names: list[str]) -> "Table":
        if names == self.names:
            return self
        return replace(self, parsed=self.parsed[names], reread=lambda: self.cells[names])

    def joined(self, others: list["Table"]) -> "Table":
        """With the rows of other tables that have the same columns."""
        tables = [self, *others]
        parsed = pl.concat([table.parsed for table in tables], how="vertical_relaxed")
        notes = list(dict.fromkeys(note for table in tables for note in table.notes))

        def reread() -> pl.DataFrame:
            return pl.concat([table.cells for table in tables], how="vertical_relaxed")

        return replace(self, parsed=parsed, notes=notes, reread=reread)


def column_names(header: list[str] | None, width: int) -> list[str]:
    given = [" ".join(cell.strip().splitlines()) for cell in header or []]
    padded = given + [""] * (width - len(given))
    return distinct_names(name or f"column_{n}" for n, name in enumerate(padded, 1))


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """A name that is already in use gains _2, _3, and so on."""
    used, distinct = set(taken), []
    last: dict[str, int] = {}
    for name in names:
        free = name
        while free in used:
            last[name] = last.get(name, 1) + 1
            free = f"{name}_{last[name]}"
        used.add(free)
        distinct.append(free)
    return distinct
