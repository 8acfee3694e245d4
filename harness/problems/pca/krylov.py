"""When a Krylov method pays, and a guard against its blind spot."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Array

KRYLOV_FROM = 160  # below this order, or with more than one direction in SHARE, a dense method is quicker
SHARE = 12
PROBE_STEPS = 10
MISSED = 1e-9  # relative to the largest eigenvalue


def few(k: int, order: int) -> bool:
    return order >= KRYLOV_FROM and SHARE * k <= order


def misses_a_copy(
    apply: Callable[[Array], Array], values: Array, basis: Array, rng: np.random.Generator
) -> bool:
    """Look outside `basis` for more than the least of `values`: one Krylov space sees one copy of a tie."""
    span, images = basis, []
    vector = rng.standard_normal(len(basis))
    for _ in range(PROBE_STEPS):
        span = np.linalg.qr(np.column_stack([span, vector])).Q
        vector = apply(span[:, -1])
        images.append(vector)
    outside = np.linalg.eigvalsh(span[:, -PROBE_STEPS:].T @ np.column_stack(images))[-1]
    return bool(outside > values.min() + MISSED * np.abs(values).max())
