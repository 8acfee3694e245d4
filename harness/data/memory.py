"""Refuse a matrix that cannot fit before it is allocated."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from harness.errors import InputError

MEGABYTE = 2**20
ENTRY_BYTES = 8
SPARSE_ENTRY_BYTES = 12  # a value and its column
SPARSE_LINE_BYTES = 44  # for each row and column: an index, and five dense vectors such as the means

_limit_mb: ContextVar[float] = ContextVar("memory_mb", default=math.inf)


@contextmanager
def memory_limit(memory_mb: float) -> Iterator[None]:
    """Set the limit for `require_room`, which readers and generators call once they know a size."""
    token = _limit_mb.set(memory_mb)
    try:
        yield
    finally:
        _limit_mb.reset(token)


def require_room(*shape: int, nonzeros: float | None = None) -> None:
    """Raise InputError unless a float64 array of this shape fits; a sparse one if `nonzeros` is given."""
    if nonzeros is None:
        size: float = ENTRY_BYTES * math.prod(int(length) for length in shape)
    else:
        size = SPARSE_ENTRY_BYTES * nonzeros + SPARSE_LINE_BYTES * sum(map(int, shape))
    require_bytes(size, f"a {' x '.join(f'{length:,}' for length in shape)} matrix")


def require_bytes(size: float, what: str) -> None:
    if size > _limit_mb.get() * MEGABYTE:
        raise InputError(
            f"{what} needs {size / MEGABYTE:,.0f} MB, but `memory_mb` is {_limit_mb.get():g}; "
            "raise that limit or use less data",
            key="data",
        )
