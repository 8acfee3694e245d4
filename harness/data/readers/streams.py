"""A file's bytes or lines, decompressed if its name says so."""

import bz2
import codecs
import gzip
import io
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from harness.data.memory import require_bytes
from harness.errors import InputError

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
USUAL_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
CHUNK_BYTES = 2**24
PARSING_OVERHEAD = 3  # the bytes, the cells as text and the numbers are in memory together


def opened(path: Path) -> IO[bytes]:
    stream: IO[bytes] = OPENERS.get(path.suffix.lower(), open)(path, "rb")
    return stream


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in OPENERS


def text_lines(path: Path, encoding: str | None = None) -> io.TextIOWrapper:
    """Return the file as text with plain line ends. Digits read the same in all the 8-bit encodings."""
    import chardet

    contents = _contents(path)
    name = encoding or chardet.detect(
        contents, max_bytes=len(contents) + 1, include_encodings=USUAL_ENCODINGS, no_match_encoding="latin-1"
    ).get("encoding")
    if name is None:
        raise InputError("it is not a text file; name its `format`, or its `encoding` if it is text")
    try:
        codec = codecs.lookup(name).name
        return io.TextIOWrapper(io.BytesIO(contents), "utf-8-sig" if codec == "utf-8" else codec)
    except LookupError:
        raise InputError(f"unknown `encoding` `{name}`; try utf-8, cp1252 or cp1251", "encoding") from None


def _contents(path: Path) -> bytes:
    require_bytes(PARSING_OVERHEAD * path.stat().st_size, "parsing this much text")
    if not is_compressed(path):
        return path.read_bytes()
    contents = io.BytesIO()
    with opened(path) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            contents.write(chunk)
            require_bytes(PARSING_OVERHEAD * contents.tell(), "parsing this much text")
    return contents.getvalue()
