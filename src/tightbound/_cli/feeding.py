"""From a table's pieces to a source of rows: in memory, read afresh, or on a Dask cluster."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import IO, Any

from tightbound._cli.terminal import notice
from tightbound._io import InputError, first_line
from tightbound._io.pieces import Input
from tightbound._io.table import Table
from tightbound._sources import Source, in_memory
from tightbound._sources.batches import Unpacking
from tightbound._sources.opening import extra
from tightbound._sources.stream import StreamSource
from tightbound._sources.threads import thread_count

Item = tuple[Any, Any, Any]  # rows, labels and weights

_CONNECT_SECONDS = 5


def feed(
    input: Input,
    prepare: Callable[[Table], Item],
    n_columns: int,
    client: Any,
    closing: ExitStack,
    quiet: bool,
) -> Source:
    if not input.pieces:
        rows, labels, weights = prepare(input.table)
        return replace(in_memory(rows, weights), targets=labels)
    if client is not None:
        names = input.table.names
        items = [client.submit(piece.worked, prepare, names, pure=False) for piece in input.pieces]
        return extra("cluster", "dask").DaskSource.of_items(items, n_columns, thread_count(None))  # type: ignore[no-any-return]
    told = set(input.table.notes)

    def prepare_aloud(table: Table) -> Item:
        for note in set(table.notes) - told:
            notice(note, quiet)
            told.add(note)
        return prepare(table)

    def items_afresh() -> Iterator[Item]:
        return input.each(prepare_aloud)

    if input.table.facts["format"] == "parquet":
        return StreamSource(items_afresh, Unpacking(n_columns), thread_count(None), fresh=True)
    spool = _Spool(items_afresh(), closing.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
    return StreamSource(spool.items, Unpacking(n_columns), thread_count(None), fresh=True)


def connect(address: str, closing: ExitStack) -> Any:
    try:
        extra("cluster", "dask")
        from distributed import Client

        return closing.enter_context(Client(address, timeout=_CONNECT_SECONDS))
    except ImportError as error:
        raise InputError(first_line(error)) from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {first_line(error)}."
        ) from None


@dataclass
class _Spool:
    """Text is parsed in the first pass only. Its numbers wait in a nameless file for the others."""

    unread: Iterator[Item]
    file: IO[bytes]
    ends: list[int] = field(default_factory=list)

    def items(self) -> Iterator[Item]:
        for begin in [0, *self.ends][:-1]:
            self.file.seek(begin)
            yield pickle.load(self.file)
        for item in self.unread:
            try:
                pickle.dump(item, self.file, protocol=5)
            except OSError as error:
                raise InputError(
                    f"Cannot keep the numbers in {tempfile.gettempdir()}: {first_line(error)}. "
                    "Set TMPDIR to a folder with more room."
                ) from None
            self.ends.append(self.file.tell())
            yield item
