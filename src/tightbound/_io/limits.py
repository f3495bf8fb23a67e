"""The largest tables that are read. Past these, a file is a mistake or an attack."""

from tightbound._io import InputError

MOST_COLUMNS = 100_000
LONGEST_CELL = 100_000
MOST_SHEET_CELLS = 100_000_000
_MOST_UNPACKED, _ALWAYS_UNPACKED, _MOST_RATIO = 4 << 30, 256 << 20, 100


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"it has {count:,} columns, and the limit is {MOST_COLUMNS:,}")


def long_cell() -> InputError:
    return InputError(
        f"a cell is longer than the limit of {LONGEST_CELL:,} characters, or a quote is not closed"
    )


def most_unpacked(packed: int) -> int:
    return min(max(_ALWAYS_UNPACKED, _MOST_RATIO * packed), _MOST_UNPACKED)


def check_unpacked(size: int, packed: int) -> None:
    if size > (limit := most_unpacked(packed)):
        raise InputError(
            f"it unpacks to more than the limit for its size, {limit >> 20:,} MB; "
            "unpack it first, or save it as Parquet"
        )
