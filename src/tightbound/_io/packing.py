"""Compressed files."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

import zstandard

from tightbound._io import InputError, first_line, limits

_ZIP = b"PK\x03\x04"
_OPENERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": zstandard.open,
}
DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zstandard.ZstdError,
)


def is_packed(start: bytes) -> bool:
    return start.startswith((_ZIP, *_OPENERS))


def unpacked(data: bytes) -> bytes:
    """The one file inside. A workbook, or anything that is not compressed, comes back as it is."""
    opener = next((opener for magic, opener in _OPENERS.items() if data.startswith(magic)), None)
    try:
        file = _only_member(data) if data.startswith(_ZIP) else opener and opener(io.BytesIO(data))
        if file is None:
            return data
        parts, size = [], 0
        with file:
            while part := file.read(1 << 24):
                parts.append(part)
                limits.check_unpacked(size := size + len(part), len(data))
    except DAMAGE as error:
        raise InputError(f"it is cut short or damaged ({first_line(error)})") from None
    return b"".join(parts)


def _only_member(data: bytes) -> Any:
    archive = zipfile.ZipFile(io.BytesIO(data))
    limits.check_unpacked(sum(member.file_size for member in archive.infolist()), len(data))
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        return None
    names = [
        n for n in archive.namelist() if not n.endswith(("/", ".DS_Store")) and "__MACOSX" not in n
    ]
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files, not one: {', '.join(names[:5])}")
    return archive.open(names[0])
