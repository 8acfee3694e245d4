"""Whitening. It is found in floating point and stored with the data; what it misses is bounded later."""

from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.data.moments import deviations, plain_means, refined_means
from harness.data.wording import columns_titled, counted
from harness.errors import InputError
from harness.problems.ica.statement import LAST_DIGITS, MOST_LEFT_OUT, SMALLEST, WHITENING

MOST_DIMENSIONS = 40  # the SDP then has order 820
DEPENDENT = 1e-7  # a standardised direction shorter than this is rounding, as in data saved in float32
GLANCE = 8 * MOST_DIMENSIONS  # so many rows usually show that the rank is too large
LARGEST = 1 / SMALLEST


def whitened(data: Dataset) -> Dataset:
    """Centre the data, and attach a W, with as many columns as A has rank, for which A W is white."""
    if data.layout is not Layout.TABLE:
        raise InputError(f"ica needs a row per observation, and {data.name} is a {data.layout}", key="data")
    if data.cols > MOST_DIMENSIONS and data.rows > GLANCE:
        _whitening(Dataset(data.matrix[:: 1 + data.rows // GLANCE], name=data.name))
    means, whitening = _whitening(data)
    if not whitening.size:
        raise InputError(f"every column of {data.name} is constant, so it has no component", key="data")
    notes = (*data.notes, _reduction(data, whitening)) if whitening.shape[1] < data.cols else data.notes
    if data.scales is not None:
        whitening *= data.scales[:, None]
    return replace(data, means=means, extras={**data.extras, WHITENING: whitening}, notes=notes)


def _whitening(data: Dataset) -> tuple[Array, Array]:
    """Return the means and W. Columns are standardised first, so that their units do not decide the rank."""
    stored = data.stored()
    with np.errstate(all="ignore"):
        means = refined_means(stored, plain_means(stored))
        spreads = deviations(stored, means)
    varying = np.flatnonzero(spreads != 0)
    spreads = spreads[varying]
    if not ((spreads >= SMALLEST) & (spreads <= LARGEST)).all():
        raise InputError(f"{data.name} is too large or too small for float64; rescale it (`scale`)", "data")
    standard = (stored[:, varying] - means[varying]) / spreads
    standard -= standard.mean(axis=0)  # far from the origin, the rounded means miss by a visible amount
    triangle = np.asarray(np.linalg.qr(standard, mode="r"))
    rounding = LAST_DIGITS / 2 * np.abs(stored).max(axis=0)[varying] / spreads
    kept = ~_only_rounding(triangle / np.sqrt(data.rows), rounding)
    varying, spreads = varying[kept], spreads[kept]
    _, singular, axes = np.linalg.svd(triangle[:, kept], full_matrices=False)
    rank = int((singular > DEPENDENT * singular.max(initial=0.0)).sum())
    if rank > MOST_DIMENSIONS:
        raise InputError(
            f"ica takes data of rank at most {MOST_DIMENSIONS}, and that of {data.name} is higher; "
            "choose `columns`, or reduce the data with PCA first",
            key="data",
        )
    whitening = np.zeros((data.cols, rank))
    whitening[varying] = axes[:rank].T * (np.sqrt(data.rows) / singular[:rank]) / spreads[:, None]
    return means, whitening


def _only_rounding(columns: Array, rounding: Array) -> Array:
    """Return which unit columns are within `rounding` of a combination of the precise ones.

    A column far from zero, such as a total, has last digits that standardising would blow up into a source.
    """
    coarse = rounding > DEPENDENT
    if not coarse.any():
        return coarse
    precise = columns[:, ~coarse]
    rest = columns - precise @ np.linalg.lstsq(precise, columns, rcond=DEPENDENT)[0]
    return np.asarray(coarse & (np.linalg.norm(rest, axis=0) <= rounding))


def _reduction(data: Dataset, whitening: Array) -> str:
    """Name the columns that add nothing to those before them."""
    weights = whitening * np.ptp(data.stored(), axis=0)[:, None]
    span = np.linalg.qr(weights).Q
    redundant = []
    for column, row in enumerate(span):
        length = np.linalg.norm(row)
        if length > MOST_LEFT_OUT:
            span -= np.outer(span @ row, row / length**2)
        else:
            redundant.append(column)
    dimensions = counted(whitening.shape[1], "dimension")
    names = columns_titled(data.column_names, redundant)
    return f"reduced to {dimensions}; constant or a combination of earlier columns: {names}"
