"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place only once it is complete.

    Until then it has no name, so even a killed process leaves nothing behind.
    """
    path = path.resolve()
    draft = path.with_name(f".{token_hex(8)}.part")
    with tempfile.TemporaryFile(dir=path.parent) as unnamed:
        yield unnamed
        unnamed.seek(0)
        try:
            with draft.open("xb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                shutil.copyfileobj(unnamed, file, 1 << 22)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
