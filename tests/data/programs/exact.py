"""A program's numbers as Python's own fractions."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np

from harness.arithmetic.exact import ExactBall
from harness.data.program_numbers import numbers_of


def fractions_of(data):
    """Return lists: dense `matrix` and `hessian`, `cost`, and `lower` and `upper` with None for no limit."""
    parts = {
        name: [Fraction(str(entry)) for entry in part.entries]
        for name, part in numbers_of(data, ExactBall).items()
    }
    matrix, hessian = (np.zeros((rows, data.cols), dtype=object) for rows in (data.rows, data.cols))
    matrix[np.repeat(np.arange(data.rows), np.diff(data.matrix.indptr)), data.matrix.indices] = parts[
        "matrix"
    ]
    places = data.extras["hessian_rows"], data.extras["hessian_cols"]
    hessian[places] = hessian[places[::-1]] = parts["hessian"]
    limits = {
        side: [
            end if np.isfinite(near) else None
            for end, near in zip(parts[side], data.extras[side], strict=True)
        ]
        for side in ("lower", "upper")
    }
    return SimpleNamespace(
        matrix=matrix.tolist(),
        hessian=hessian.tolist(),
        cost=parts["cost"],
        constant=parts["constant"][0],
        **limits,
    )
