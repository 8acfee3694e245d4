"""Writing a certificate's files."""

import json
import math
import os
import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from pydantic_core import PydanticSerializationError, to_json

from harness.arrays import Array, Arrays, digest
from harness.data.dataset import Dataset
from harness.proof.certificate import ARRAYS, FORMAT, Certificate
from harness.proof.tree import Step

INLINE_ENTRIES = 1024

_data_hashes: WeakKeyDictionary[Dataset, dict[str, str]] = WeakKeyDictionary()


def filename_of(certificate: Certificate) -> str:
    """Return a name that is safe on every file system and unique even where letter case is ignored."""
    identity = f"{certificate.instance} {certificate.relaxation}"
    identity += f" {certificate.component}" if certificate.component else ""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", identity).strip("-")[:80]
    return f"{readable}-{sha256(identity.encode()).hexdigest()[:12]}.json"


def write_certificate(certificate: Certificate, data: Dataset, folder: Path) -> list[Path]:
    """Write the certificate into `folder`, and return every file that it consists of."""
    paths = [folder / filename_of(certificate)]

    def encoded(arrays: Arrays, hashes: dict[str, str]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for name, array in arrays.items():
            if array.size <= INLINE_ENTRIES and np.isfinite(array).all():
                values = array.ravel().tolist()
                entries[name] = {"dtype": array.dtype.name, "shape": array.shape, "values": values}
                continue
            if name not in hashes:
                hashes[name] = digest({"": array})
            paths.append(_store(array, folder / ARRAYS / f"{hashes[name]}.npy"))
            entries[name] = {"sha256": hashes[name]}
        return entries

    def written(step: Step) -> dict[str, Any]:
        children = {name: written(child) for name, child in step.children.items()}
        return vars(step) | {"arrays": encoded(step.arrays, {}), "children": children}

    document = {"format": FORMAT, "version": certificate.version}
    document |= {name: _in_json(value) for name, value in vars(certificate).items()}
    document |= {
        "columns": {name: _in_json(value) for name, value in certificate.columns.items()},
        "given": encoded(certificate.given, {}),
        "witnesses": {name: written(step) for name, step in certificate.witnesses.items()},
        "data": {**data.header(), "arrays": encoded(data.arrays(), _data_hashes.setdefault(data, {}))},
    }
    text = as_json(document)
    if b"NaN" in text or b"Infinity" in text:
        json.dumps(document, allow_nan=False)  # refuses them as numbers, which JSON does not have
    folder.mkdir(parents=True, exist_ok=True)
    paths[0].write_bytes(text + b"\n")
    return paths


def as_json(content: object, plain: Callable[[Any], Any] | None = None) -> bytes:
    """Return one line of JSON. `plain` converts what is none of its types.

    Pydantic writes floats ten times as fast as the standard library, but neither a very deep tree nor a
    file's name that is not valid Unicode.
    """
    try:
        return to_json(content, fallback=plain)
    except PydanticSerializationError:
        return json.dumps(content, default=plain, separators=(",", ":")).encode()


def _in_json(value: Any) -> Any:
    """JSON has no infinity, so that is the text "inf" or "-inf"."""
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _store(array: Array, path: Path) -> Path:
    """Write an array unless it is there already, with the content that its name promises."""
    if not _is_intact(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            np.save(file, array, allow_pickle=False)
        os.replace(partial, path)
    return path


def _is_intact(path: Path) -> bool:
    try:
        status = path.stat()
        return _has_its_hash(path, status.st_size, status.st_mtime_ns)
    except (OSError, ValueError, EOFError):
        return False


@lru_cache(maxsize=64)
def _has_its_hash(path: Path, size: int, changed: int) -> bool:
    """Instances share large arrays, which are read again only if their size or time has changed."""
    return digest({"": np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))}) == path.stem
