"""The columns that compare PCA's three routes."""

import math

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.problems.pca.matrix import row_blocks
from harness.proof.evidence import Outcome

TIE = 1e-12  # a gap after eigenvalue k below this share of the largest leaves the subspace undefined


def reconstruction_error(data: Dataset, components: Array) -> float:
    """Return |A - AP|_F^2 from the residual itself, so that nothing cancels; for F alone, tr((I - P) F)."""
    if data.layout is Layout.GRAM:
        outside = data.stored() - components @ (components.T @ data.stored())
        return float(outside.trace() - np.vdot(outside @ components, components))
    total = 0.0
    for _, rows in row_blocks(data):
        residual = (rows @ components) @ components.T
        residual -= rows
        total += float(np.vdot(residual, residual))
    return total


def against_svd(outcome: Outcome, svd: Outcome | None) -> dict[str, float | None]:
    if svd is None or "components" not in svd.kept or "components" not in outcome.kept:
        return {}
    own, reference = (found.readings[0].measures["reconstruction_error"] for found in (outcome, svd))
    sine = subspace_error(outcome.kept["components"], svd.kept["components"], svd.kept["energies"])
    return {"reconstruction_excess": float(own or 0) - float(reference or 0), "subspace_error": sine}


def subspace_error(components: Array, reference: Array, energies: Array) -> float | None:
    """Return |(I - P) V|_2, the sine of the largest angle, or None where a tie leaves P undefined."""
    columns, k = reference.shape
    padded = energies.tolist() + [0.0] * (k + 1)
    if k < columns and padded[k - 1] - padded[k] <= TIE * max(map(abs, padded)):
        return None
    outside = components - reference @ (reference.T @ components)
    return min(1.0, math.sqrt(abs(np.linalg.eigvalsh(outside.T @ outside)[-1])))
