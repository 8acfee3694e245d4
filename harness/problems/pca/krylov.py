"""ARPACK's Lanczos method: when it pays, and a guard against its blind spot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from harness.arrays import Array
from harness.proof.definite import magnitude_of, root_of_scale

Operator: TypeAlias = Callable[[Array], Array]

KRYLOV_FROM = 160  # below this order, or with more than one direction in SHARE, a dense method is quicker
SHARE = 12
PROBE_STEPS = 10
MISSED = 1e-9  # relative to the largest eigenvalue


@dataclass(frozen=True, eq=False)
class Leading:
    """Leading eigenvectors, or None where ARPACK breaks down, stalls or misses part of a tie."""

    vectors: Array | None
    products: int


def few(k: int, order: int) -> bool:
    return order >= KRYLOV_FROM and SHARE * k <= order


def product_with(symmetric: Array) -> Operator:
    """Return the product with a multiple of the matrix whose entries are of order one."""
    from scipy.linalg.blas import dsymv

    inverse = root_of_scale(magnitude_of(symmetric.diagonal())) ** -2
    return lambda vector: np.asarray(dsymv(inverse, symmetric.T, vector))


def leading(apply: Operator, order: int, k: int, rng: np.random.Generator) -> Leading:
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    products = 0

    def counted(vector: Array) -> Array:
        nonlocal products
        products += 1
        return apply(vector)

    operator = LinearOperator((order, order), counted, dtype=float)
    try:
        values, vectors = eigsh(operator, k, which="LA", v0=rng.standard_normal(order), maxiter=order // 4)
    except ArpackError:
        return Leading(None, products)
    return Leading(None if misses_a_copy(counted, values, vectors, rng) else vectors, products)


def misses_a_copy(apply: Operator, values: Array, basis: Array, rng: np.random.Generator) -> bool:
    """Look outside `basis` for more than the least of `values`: one Krylov space sees one copy of a tie."""
    span, images = basis, []
    vector = rng.standard_normal(len(basis))
    for _ in range(PROBE_STEPS):
        span = np.linalg.qr(np.column_stack([span, vector])).Q
        vector = apply(span[:, -1])
        images.append(vector)
    outside = np.linalg.eigvalsh(span[:, -PROBE_STEPS:].T @ np.column_stack(images))[-1]
    return bool(outside > values.min() + MISSED * np.abs(values).max())


def dominant_subspace(gram: Array, k: int, rng: np.random.Generator) -> tuple[Array, int]:
    """Solve the projection program by Rayleigh-Ritz; return a basis, and the number of products with F.

    Where k is no small share of the order, the subspace is the whole space and one step is enough.
    """
    found = leading(product_with(gram), len(gram), k, rng) if few(k, len(gram)) else Leading(None, 0)
    if found.vectors is not None:
        return found.vectors, found.products
    return np.linalg.eigh(gram).eigenvectors[:, -k:], found.products + 1
