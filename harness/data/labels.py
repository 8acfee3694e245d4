"""The user's labels, one for each row."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset
from harness.data.readers import read_file
from harness.data.selection import Selection
from harness.data.values import as_dataset, as_table
from harness.data.wording import counted
from harness.errors import InputError


def with_given_labels(data: Dataset, selection: Selection, names: Sequence[str], count: int) -> Dataset:
    """Attach labels that come from a file, a list or an array, and not from one of the `count` columns."""
    if selection.labels is None or selection.label_column(names, count) is not None:
        return data
    given = selection.labels
    labels = _from_file(Path(given), data.rows) if isinstance(given, str | Path) else ranks(given)
    if len(labels) != data.rows:
        raise InputError(
            f"there are {counted(len(labels), 'label')} for {counted(data.rows, 'row')}", "labels"
        )
    return replace(data, extras={**data.extras, "labels": labels})


def with_coded_labels(data: Dataset) -> Dataset:
    """Replace the labels by 0, 1, ... in sorted order."""
    if "labels" not in data.extras:
        return data
    codes = np.unique(data.extras["labels"], return_inverse=True)[1].astype(np.int64)
    return replace(data, extras={**data.extras, "labels": codes})


def ranks(values: Any) -> Array:
    """Return numbers that sort as the labels do, and NaN for a missing label."""
    import pandas as pd

    labels = np.asarray(values, dtype=object)
    if labels.ndim == 0 or labels.size != max(labels.shape):
        raise InputError(f"`labels` must hold one label for each row, but has shape {labels.shape}", "labels")
    codes = pd.factorize(labels.ravel(), sort=True)[0]
    return np.where(codes < 0, np.nan, codes)


def _from_file(path: Path, rows: int) -> Array:
    try:
        value = read_file(path, None, {"header": False, "footer": 0}, None)
        if (table := as_table(value)) is not None:
            from harness.data.tables import label_list

            return label_list(table, rows)
        return ranks(as_dataset(value).stored())
    except InputError as error:
        raise InputError(f"the labels in {path.name}: {error}", "labels") from None
