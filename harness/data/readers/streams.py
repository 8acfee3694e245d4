"""A file's bytes, decompressed if its name says so."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def opened(path: Path) -> IO[bytes]:
    stream: IO[bytes] = OPENERS.get(path.suffix.lower(), open)(path, "rb")
    return stream


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in OPENERS
