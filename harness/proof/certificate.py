"""A certificate, and how its file is read: JSON, with large arrays beside it, named by their content."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array, Arrays, digest
from harness.data.dataset import Dataset
from harness.proof.tree import Kind, Method, Step, Verdict

FORMAT, VERSION = "tightness-certificate", 2
ARRAYS = "arrays"
UNTYPED_IN_VERSION_1 = ("kmeans", "spectral_clustering", "ica")  # every other step was a plain leaf


@dataclass(frozen=True, eq=False)
class Certificate:
    """One row of verdicts.csv with the proof trees it rests on. An end that is not proved is infinite.

    `columns` holds the row's other cells, and `solution` the SHA-256 of each file in solution/.
    """

    instance: str
    problem: str
    parameters: Mapping[str, Any]
    relaxation: str
    component: int
    verdict: Verdict
    tolerance: float
    lower: float
    upper: float
    gap: float | None
    gap_at_least: float | None
    witnesses: Mapping[str, Step]
    given: Arrays = field(default_factory=dict)
    absolute_tolerance: float = 0.0
    columns: Mapping[str, Any] = field(default_factory=dict)
    solution: Mapping[str, str] = field(default_factory=dict)
    version: int = VERSION


def read_certificate(path: Path) -> tuple[Certificate, Dataset]:
    """Read a certificate. A damaged one raises OSError, EOFError, ValueError, KeyError or TypeError."""
    stored = json.loads(path.read_bytes())
    if stored.pop("format") != FORMAT or stored["version"] not in (1, VERSION):
        raise ValueError(f"it is not a {FORMAT} of version {VERSION} or earlier")

    def arrays(entries: Mapping[str, Any]) -> dict[str, Array]:
        return {name: _array(entry, path.parent) for name, entry in entries.items()}

    def steps(entries: Mapping[str, Any]) -> dict[str, Step]:
        return {name: step(**entry) for name, entry in entries.items()}

    def step(kind: str, method: str = Method.LEAF, **entry: Any) -> Step:
        entry |= {"arrays": arrays(entry["arrays"]), "children": steps(entry.get("children", {}))}
        return Step(Kind(kind), method=Method(method), **entry)

    data = stored.pop("data")
    stored |= {name: float(stored[name]) for name in ("lower", "upper", "gap") if stored[name] is not None}
    stored |= {name: end for name, end in (("lower", -np.inf), ("upper", np.inf)) if stored[name] is None}
    stored |= {"verdict": Verdict(stored["verdict"]), "given": arrays(stored.get("given", {}))}
    stored["witnesses"] = steps(stored["witnesses"])
    if stored["version"] == 1 and stored["problem"] in UNTYPED_IN_VERSION_1:
        from harness.proof.version_1 import upgraded

        stored |= upgraded(stored["problem"], stored["component"], stored["witnesses"])
    return Certificate(**stored), Dataset.restore(data, arrays(data["arrays"]))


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
