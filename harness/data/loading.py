"""From a description of data to a Dataset."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.data.catalog import DATASETS, GENERATORS, Maker
from harness.data.dataset import Dataset, Layout
from harness.data.description import (
    PATH_KEYS,
    Bundled,
    Common,
    Generated,
    InlineMatrix,
    InlineProgram,
    Stored,
    keywords,
    model_for,
    validated,
)
from harness.data.labels import with_coded_labels, with_given_labels
from harness.data.memory import memory_limit, require_room
from harness.data.preprocessing import declared_gram, preprocessed, scaled
from harness.data.readers import read_file
from harness.data.selection import Selection, select_columns
from harness.data.source import Preprocess, Source
from harness.data.values import as_dataset, as_table
from harness.data.wording import counted
from harness.errors import InputError


def load(source: Source, *, layout: Layout | None, memory_mb: float) -> Dataset:
    """Generate or read the data. `layout` is the problem's hint, for a file whose name tells no format."""
    if not source.description:
        return Dataset(np.zeros((0, 0)))
    keys = validated(model_for(source.description), source.description)
    name = _name(keys)
    with memory_limit(memory_mb), _blaming(keys):
        data = _finished(_made(keys, source, layout), keys, keys.labels, source.preprocess)
    notes = _account(data) if isinstance(keys, Stored) else data.notes
    return replace(data, name=name or data.name, notes=notes)


def adopt(value: Any, keys: Mapping[str, Any], preprocess: Preprocess, *, memory_mb: float) -> Dataset:
    """Take a caller's array, frame, sparse matrix or graph, with the keys that go with every source."""
    common = validated(Common, {key: keys[key] for key in keys if key != "labels"})
    with memory_limit(memory_mb):
        data = _finished(value, common, keys.get("labels"), preprocess)
    return replace(data, notes=_account(data))


def fingerprint(source: Source) -> str:
    """Return a hash of all that decides the data, without loading it."""
    description = dict(source.description)
    for key in PATH_KEYS:
        if isinstance(description.get(key), str) and (path := Path(description[key])).is_file():
            with path.open("rb") as file:
                description[key] = [path.name, hashlib.file_digest(file, "sha256").hexdigest()]
    return _hashed([description, source.preprocess, source.seed, source.repeat])


def _hashed(value: Any) -> str:
    return hashlib.sha256(json.dumps(_canonical(value), sort_keys=True, default=str).encode()).hexdigest()


def _canonical(value: Any) -> Any:
    """Write 10.0 as 10, at any depth."""
    if isinstance(value, Mapping):
        return {str(key): _canonical(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray):
        return _canonical(value.tolist())
    if isinstance(value, list | tuple):
        return [_canonical(entry) for entry in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _name(keys: Common) -> str:
    if isinstance(keys, Stored):
        return Path(keys.file).name
    return keys.dataset if isinstance(keys, Bundled) else ""


@contextmanager
def _blaming(keys: Common) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except InputError as error:
        if not isinstance(keys, Stored):
            raise
        key = "file" if error.key in (None, "data") else error.key
        message = str(error) if _name(keys) in str(error) else f"{_name(keys)}: {error}"
        raise InputError(message, key) from None
    except MemoryError:
        raise InputError(
            f"{_name(keys) or 'the data'} does not fit in this machine's memory", "data"
        ) from None


def _made(keys: Common, source: Source, layout: Layout | None) -> Any:
    if isinstance(keys, Generated):
        return _generated(keys, source)
    if isinstance(keys, Bundled):
        return DATASETS[keys.dataset](**_arguments(DATASETS[keys.dataset], keys))
    if isinstance(keys, Stored):
        options = keys.model_dump(exclude=set(Stored.model_fields), exclude_defaults=True)
        return read_file(Path(keys.file), keys.format, options, layout)
    if isinstance(keys, InlineMatrix):
        return keys.matrix
    assert isinstance(keys, InlineProgram)
    from harness.data.programs import inline_program

    return inline_program(keys.program)


def _arguments(maker: Maker, keys: Common) -> dict[str, Any]:
    return {name: getattr(keys, name) for name in keywords(maker)}


def _generated(keys: Generated, source: Source) -> Any:
    """Draw from a stream that depends on the seed, the repeat and the generator's own keys alone."""
    generator = GENERATORS[keys.generator]
    arguments = _arguments(generator, keys)
    rows, cols, density = (arguments.get(name) for name in ("rows", "cols", "density"))
    if isinstance(rows, int) and isinstance(cols, int):
        require_room(rows, cols, nonzeros=rows * cols * density if isinstance(density, float) else None)
    own = keys.model_dump(exclude=set(Common.model_fields), exclude_defaults=True)
    return generator(np.random.default_rng(int(_hashed([own, source.seed, source.repeat]), 16)), **arguments)


def _finished(value: Any, keys: Common, labels: Any, preprocess: Preprocess) -> Dataset:
    selection = Selection(keys.columns, labels, keys.missing == "drop")
    if (table := as_table(value)) is not None:
        from harness.data.tables import numeric_part

        if keys.gram:
            value = numeric_part(table, Selection())
        else:
            value, selection = numeric_part(table, selection), Selection()
    data = as_dataset(value)
    data = declared_gram(data) if keys.gram else data
    data = select_columns(with_given_labels(data, selection, data.column_names, data.cols), selection)
    if 0 in data.matrix.shape and data.layout is not Layout.PROGRAM:
        raise InputError(f"the data is empty: {_size(data)}", "data")
    return with_coded_labels(preprocessed(scaled(data, keys.scale), preprocess, selection.drop_missing))


def _size(data: Dataset) -> str:
    return f"{counted(data.rows, 'row')}, {counted(data.cols, 'column')}"


def _account(data: Dataset) -> tuple[str, ...]:
    """Return the notes, led by the size of a table or matrix."""
    if data.layout in (Layout.GRAPH, Layout.PROGRAM):
        return data.notes
    stored = (
        "" if isinstance(data.matrix, np.ndarray) else f", sparse with {counted(data.matrix.nnz, 'nonzero')}"
    )
    return (_size(data) + stored, *data.notes)
