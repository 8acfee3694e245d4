"""Whitening. It is found in floating point and stored with the data; what it misses is bounded later."""

from dataclasses import replace

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.data.moments import deviations, plain_means, refined_means
from harness.data.wording import columns_titled, counted
from harness.errors import InputError

WHITENING = "whitening"  # in `extras`: a row per column of the data, and a column per dimension
MOST_DIMENSIONS = 40  # the SDP then has order 820
DEPENDENT = 1e-7  # a standardised direction shorter than this is rounding, as in data saved in float32
MOST_LEFT_OUT = 1e-5  # of a column's length: what the checker lets the dropped directions amount to
GLANCE = 8 * MOST_DIMENSIONS  # so many rows usually show that the rank is too large
SMALLEST, LARGEST = 1e-280, 1e280  # of a column's deviation: the whitening matrix holds its reciprocal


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
    varying = stored.max(axis=0) > stored.min(axis=0)
    with np.errstate(all="ignore"):
        means = refined_means(stored, plain_means(stored))
        spreads = deviations(stored, means)[varying]
    if not ((spreads >= SMALLEST) & (spreads <= LARGEST)).all():
        raise InputError(f"{data.name} is too large or too small for float64; rescale it (`scale`)", "data")
    standard = (stored[:, varying] - means[varying]) / spreads
    standard -= standard.mean(axis=0)  # far from the origin, the rounded means miss by a visible amount
    _, singular, axes = np.linalg.svd(np.linalg.qr(standard, mode="r"), full_matrices=False)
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


def centred(values: Ball) -> Ball:
    return values - values.sum(axis=0) / values.shape[0]


def require_complete(table: Ball, samples: Ball) -> None:
    """Refuse a whitening that leaves out more of the data than rounding explains."""
    sizes = abs(table).upper.max(axis=0)
    table = centred(table / np.where(sizes > SMALLEST, sizes, 1.0))
    rest = table - samples @ (samples.T @ table / table.shape[0])
    left_out, lengths = ((part * part).sum(axis=0).sqrt() for part in (rest, table))
    if (left_out.lower > MOST_LEFT_OUT * lengths.upper).any():
        raise UnprovedError("the stored whitening leaves out part of the data")
