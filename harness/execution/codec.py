"""Outcomes and data as bytes: one line of JSON, then the arrays' entries. Reading them runs no code."""

import json
import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset
from harness.forms.solution import Claim
from harness.proof.evidence import Evidence, Exhibit, Outcome, Reading, Status, Style
from harness.proof.tree import Part
from harness.proof.writing import as_json

ARRAY = "\0"  # the key that marks a JSON object as an array's type, shape and offset


def encode(content: object) -> bytes:
    """Return JSON's types, dataclasses and plain arrays as bytes."""
    entries: list[memoryview] = []
    end = 0

    def plain(value: Any) -> Any:
        nonlocal end
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            offset, end = end, end + value.nbytes
            entries.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return {ARRAY: (value.dtype.str, value.shape, offset)}
        if isinstance(value, np.generic):
            return float(value) if isinstance(value, np.floating) else value.item()
        if is_dataclass(value):
            return vars(value)
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError(f"a {type(value).__name__} cannot be stored; use numbers, text and numeric arrays")

    return b"".join([as_json(content, plain), b"\n", *entries])


def decode(stored: bytes) -> Any:
    """Undo `encode`; dataclasses come back as dicts."""
    start = stored.index(b"\n") + 1

    def restored(fields: dict[str, Any]) -> dict[str, Any] | Array:
        if ARRAY not in fields:
            return fields
        dtype, shape, offset = fields[ARRAY]
        return np.frombuffer(stored, dtype, math.prod(shape), start + offset).reshape(shape).copy()

    return json.loads(stored[:start], object_hook=restored)


def encode_data(data: Dataset) -> bytes:
    return encode((data.header(), data.arrays()))


def decode_data(stored: bytes) -> Dataset:
    return Dataset.restore(*decode(stored))


def decode_outcome(stored: bytes) -> Outcome:
    fields = decode(stored)
    fields["evidence"] = tuple(map(Evidence.restore, fields["evidence"]))
    fields["readings"] = tuple(
        Reading(
            **each | {"claimed": each["claimed"] and Claim(each["claimed"]), "part": Part(**each["part"])}
        )
        for each in fields["readings"]
    )
    fields["exhibits"] = tuple(
        Exhibit(**each | {"style": Style(each["style"]), "ticks": tuple(each["ticks"])})
        for each in fields["exhibits"]
    )
    return Outcome(**fields | {"failure": fields["failure"] and Status(fields["failure"])})
