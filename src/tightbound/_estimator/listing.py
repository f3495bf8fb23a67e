"""A table of results that reads well in a terminal and in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from tightbound._text import aligned

_MOST_SHOWN = 200


class Listing(list[Mapping[str, Any]]):
    """A list with a dict for each row, which pandas and polars take as it is."""

    def __init__(self, rows: Iterable[Mapping[str, Any]] = (), note: str = "") -> None:
        super().__init__(rows)
        self.note = note

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(list(self))

    to_frame = to_pandas

    def to_polars(self) -> Any:
        import polars as pl

        return pl.DataFrame(list(self))

    def __repr__(self) -> str:
        return "\n".join([*aligned(self._cells())[1:], *self._notes()]) if self else "[]"

    def _repr_html_(self) -> str:
        header, *rows = self._cells()
        lines = ["".join(f"<th>{escape(name)}</th>" for name in header)]
        lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>{notes}"

    def _cells(self) -> list[list[str]]:
        return [list(self[0]), *([_shown(v) for v in row.values()] for row in self[:_MOST_SHOWN])]

    def _notes(self) -> list[str]:
        more = len(self) - _MOST_SHOWN
        return [f"… and {more:,} more rows"] * (more > 0) + [self.note] * bool(self.note)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return str(value)
