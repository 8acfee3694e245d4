"""Certificate files: JSON, with large arrays beside it as .npy files named by their content."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from hashlib import sha256
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from harness.arrays import Array, Arrays, digest
from harness.data.dataset import Dataset
from harness.proof.tree import Kind, Method, Step, Verdict

FORMAT, VERSION = "tightness-certificate", 2
INLINE_ENTRIES = 1024
ARRAYS = "arrays"


@dataclass(frozen=True, eq=False)
class Certificate:
    """One row of verdicts.csv with the witnesses it rests on. A missing end or width is None."""

    instance: str
    problem: str
    parameters: Mapping[str, Any]
    relaxation: str
    component: int
    verdict: Verdict
    tolerance: float
    lower: float | None
    upper: float | None
    gap: float | None
    gap_at_least: float | None
    witnesses: Mapping[str, Step]
    given: Arrays = field(default_factory=dict)

    @property
    def filename(self) -> str:
        """A name that is safe on every file system and unique even where letter case is ignored."""
        identity = f"{self.instance} {self.relaxation}" + (f" {self.component}" if self.component else "")
        readable = re.sub(r"[^A-Za-z0-9]+", "-", identity).strip("-")[:80]
        return f"{readable}-{sha256(identity.encode()).hexdigest()[:12]}.json"


_data_hashes: WeakKeyDictionary[Dataset, dict[str, str]] = WeakKeyDictionary()


def write_certificate(certificate: Certificate, data: Dataset, folder: Path) -> list[Path]:
    """Write the certificate into `folder`, and return every file that it consists of."""
    paths = [folder / certificate.filename]

    def encoded(arrays: Arrays, hashes: dict[str, str]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for name, array in arrays.items():
            if array.size <= INLINE_ENTRIES and np.isfinite(array).all():
                entries[name] = {
                    "dtype": array.dtype.name,
                    "shape": array.shape,
                    "values": array.ravel().tolist(),
                }
                continue
            if name not in hashes:
                hashes[name] = digest({"": array})
            paths.append(_store(array, folder / ARRAYS / f"{hashes[name]}.npy"))
            entries[name] = {"sha256": hashes[name]}
        return entries

    def written(step: Step) -> dict[str, Any]:
        children = {name: written(child) for name, child in step.children.items()}
        return vars(step) | {"arrays": encoded(step.arrays, {}), "children": children}

    claim = vars(certificate) | {"given": encoded(certificate.given, {})}
    claim["witnesses"] = {name: written(step) for name, step in certificate.witnesses.items()}
    stored = {**data.header(), "arrays": encoded(data.arrays(), _data_hashes.setdefault(data, {}))}
    text = json.dumps({"format": FORMAT, "version": VERSION, **claim, "data": stored}, allow_nan=False)
    folder.mkdir(parents=True, exist_ok=True)
    paths[0].write_text(text + "\n", encoding="ascii")
    return paths


def _store(array: Array, path: Path) -> Path:
    """Write an array unless it is there already, and whole."""
    if not (path.exists() and path.stat().st_size > array.nbytes and _loads(path)):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            np.save(file, array, allow_pickle=False)
        os.replace(partial, path)
    return path


def _loads(path: Path) -> bool:
    try:
        np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError):
        return False
    return True


def read_certificate(path: Path) -> tuple[Certificate, Dataset]:
    """Read a certificate. A damaged one raises OSError, EOFError, ValueError, KeyError or TypeError."""
    stored = json.loads(path.read_bytes())
    if stored["format"] != FORMAT or stored["version"] not in (1, VERSION):
        raise ValueError(
            f"it is {stored['format']} {stored['version']}, and this is a reader of {FORMAT} {VERSION}"
        )

    def decoded(entries: Mapping[str, Any]) -> dict[str, Array]:
        return {name: _array(entries[name], path.parent) for name in entries}

    def step(entry: Mapping[str, Any]) -> Step:
        kind, method = Kind(entry["kind"]), Method(entry["method"])
        children = {name: step(child) for name, child in entry["children"].items()}
        return Step(kind, entry["relaxation"], decoded(entry["arrays"]), entry["rule"], method, children)

    if stored["version"] == 1:
        from harness.proof.version_1 import upgraded

        stored = upgraded(stored)
    claim = {field.name: stored[field.name] for field in fields(Certificate)}
    claim |= {"verdict": Verdict(claim["verdict"]), "given": decoded(claim["given"])}
    claim["witnesses"] = {name: step(entry) for name, entry in claim["witnesses"].items()}
    return Certificate(**claim), Dataset.restore(stored["data"], decoded(stored["data"]["arrays"]))


def _array(entry: Mapping[str, Any], folder: Path) -> Array:
    if "sha256" in entry:
        if not re.fullmatch(r"[0-9a-f]{64}", entry["sha256"]):
            raise ValueError(f"`{entry['sha256']}` is not a SHA-256")
        file = folder / ARRAYS / f"{entry['sha256']}.npy"
        array = np.asarray(np.load(file, mmap_mode="r", allow_pickle=False))
        if digest({"": array}) != entry["sha256"]:
            raise ValueError(f"{ARRAYS}/{file.name} does not have the content that its name promises")
    else:
        array = np.array(entry["values"], dtype=np.dtype(entry["dtype"])).reshape(entry["shape"])
    if not np.can_cast(array.dtype, np.float64):
        raise ValueError(f"an array has the type {array.dtype}, which float64 does not hold")
    # NumPy would round a formula's constants to a shorter float.
    return array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array
