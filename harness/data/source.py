"""Where an instance's data comes from."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Preprocess(StrEnum):
    NONE = "none"
    CENTER = "center"
    STANDARDIZE = "standardize"


@dataclass(frozen=True)
class Source:
    """A case's `data` mapping with its sweeps resolved and its paths absolute; empty if it has no data."""

    description: Mapping[str, Any]
    preprocess: Preprocess = Preprocess.NONE
    seed: int = 0
    repeat: int = 0
