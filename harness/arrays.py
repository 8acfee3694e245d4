"""Names for arrays, and their content hash."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = Mapping[str, Array]
Sparse: TypeAlias = Any  # a scipy.sparse.csr_array; SciPy ships no types


def digest(arrays: Arrays) -> str:
    """Return the SHA-256 of the arrays' names, types, shapes and entries."""
    state = hashlib.sha256()
    for name in sorted(arrays):
        array = arrays[name]
        state.update(f"{name} {array.dtype.str} {array.shape}\n".encode())
        state.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return state.hexdigest()
