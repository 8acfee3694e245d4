"""The exact numbers of a program that a Dataset holds. It stands apart so that `verify` loads no reader."""

from typing import TypeVar

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arithmetic.exact import restored
from harness.data.dataset import Dataset

NUMBERS = "numbers"
PARTS = ("cost", "constant", "hessian", "lower", "upper")

B = TypeVar("B", bound=Ball)


def numbers_of(data: Dataset, ball: type[B]) -> dict[str, B]:
    """Return `matrix` (its stored entries) and each of PARTS. A limit that is absent is 0."""
    parts = {"matrix": data.matrix.data} | {name: data.extras[name] for name in PARTS}
    for name in ("lower", "upper"):
        parts[name] = np.where(np.isinf(parts[name]), 0.0, parts[name])
    numbers = restored(NUMBERS, {**data.extras, NUMBERS: np.concatenate(list(parts.values()))}, ball)
    ends = np.cumsum([len(part) for part in parts.values()]).tolist()
    return {
        name: numbers[end - len(part) : end] for (name, part), end in zip(parts.items(), ends, strict=True)
    }
