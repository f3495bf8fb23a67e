"""`tightbound inspect`."""

from collections.abc import Sequence
from typing import Any

from tightbound._cli import options
from tightbound._cli.terminal import tell
from tightbound._io import counted
from tightbound._io.columns import Column
from tightbound._io.pieces import open_input
from tightbound._io.reading import first_bytes, format_of
from tightbound._text import aligned, shortened

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", "none": "nothing"}
_MOST_COLUMNS = 200


def run(command: options.Inspect) -> None:
    if format_of(first_bytes(command.file)) == "model":
        from tightbound._cli.saved import described, open_model  # which load scikit-learn

        with open_model(command.file) as opened:
            tell(command, *described(*opened))
    else:
        tell(command, *_of_table(command))


def _of_table(command: options.Inspect) -> tuple[dict[str, Any], list[str]]:
    input = open_input(command.file, command.rules)
    table = input.table
    parts = list(input.each(lambda part: [_described(*each) for each in part.columns.items()]))
    columns, n_rows = (
        [_pooled(same) for same in zip(*parts, strict=True)],
        sum(p[0]["rows"] for p in parts),
    )
    usable = [each["name"] for each in columns if each["type"] != "empty" and "problem" not in each]
    findings = {
        "rows": n_rows,
        "columns": columns,
        "columns_used": usable,
        "notes": table.notes,
    }
    findings |= table.facts | {"header": table.header is not None}

    facts = dict(table.facts)
    if delimiter := facts.get("delimiter"):
        facts["delimiter"] = _DELIMITERS.get(delimiter, delimiter)
    how = ", ".join(f"{key} {value}" for key, value in facts.items())
    rows = [["column", "type", "missing", "mean", "first value"]]
    for each, column in zip(columns[:_MOST_COLUMNS], table.columns.values(), strict=False):
        mean, first = each["mean"], next(iter(column.values.drop_nulls()), "")
        figures = f"{each['missing']:,}", "" if mean is None else f"{mean:.6g}"
        shown = f"{first:.10g}" if isinstance(first, float) else shortened(first)
        rows.append([shortened(each["name"], 40), each["type"], *figures, shown])
    lines = [
        f"{counted(n_rows, 'row')} and {counted(len(columns), 'column')}, "
        f"with {'no' if table.header is None else 'a'} header ({how}).",
        *table.notes,
        *aligned(rows),
        *[f"… and {len(columns) - _MOST_COLUMNS:,} more; --json has all."]
        * (len(columns) > _MOST_COLUMNS),
    ]
    problems = [each["problem"] for each in columns if "problem" in each]
    return findings, [*lines, *[""] * bool(problems), *problems[:20]]


def _described(name: str, column: Column) -> dict[str, Any]:
    mean = column.values.mean() if column.kind == "number" and not column.fault else None
    found = {"name": name, "type": column.kind, "missing": column.values.null_count(), "mean": mean}
    found["rows"] = len(column.values)
    mixed = column.mostly_numbers and f"Column {name} is text, since it has {column.word}."
    return found | {"problem": problem} if (problem := column.fault or mixed) else found


def _pooled(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """One column, from its descriptions in each piece of the table."""
    kinds = {part["type"] for part in parts} - {"empty"}
    kind = kinds.pop() if len(kinds) == 1 else "text" if kinds else "empty"
    problems = [part["problem"] for part in parts if "problem" in part]
    means = [(p["mean"], p["rows"] - p["missing"]) for p in parts if p["mean"] is not None]
    total = sum(count for _, count in means)
    mean = (
        sum(each * (count / total) for each, count in means)
        if kind == "number" and not problems
        else None
    )
    found = {
        "name": parts[0]["name"],
        "type": kind,
        "missing": sum(p["missing"] for p in parts),
        "mean": mean,
    }
    return found | {"problem": problems[0]} if problems else found
