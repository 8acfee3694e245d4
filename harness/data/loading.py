"""From a description of data to a Dataset."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.data import description
from harness.data.catalog import DATASETS, GENERATORS
from harness.data.dataset import Dataset, Layout
from harness.data.description import Bundled, Common, Generated, InlineMatrix, InlineProgram, Replayed, Stored
from harness.data.memory import memory_limit, require_room
from harness.data.preprocessing import prepared
from harness.data.readers import read_file
from harness.data.source import Preprocess, Source
from harness.data.tables import is_from
from harness.data.wording import counted
from harness.errors import InputError


def load(source: Source, *, layout: Layout | None, memory_mb: float) -> Dataset:
    """Generate or read the data. `layout` is the problem's hint, for a file whose name tells no format."""
    if not source.description:
        return Dataset(np.zeros((0, 0)))
    keys = description.validated(description.model_for(source.description), source.description)
    file = Path(keys.file).name if isinstance(keys, Stored) else None
    try:
        with memory_limit(memory_mb):
            data = prepared(_made(keys, source, layout), keys, keys.labels, source.preprocess)
    except MemoryError:
        raise InputError(f"{file or 'the data'} does not fit in this machine's memory", "data") from None
    except InputError as error:
        if file is None:
            raise
        key = "file" if error.key in (None, "data") else error.key
        raise InputError(str(error) if file in str(error) else f"{file}: {error}", key) from None
    if file is not None:
        return replace(data, name=file, notes=_account(data))
    return replace(data, name=keys.dataset) if isinstance(keys, Bundled) else data


def generate_model(source: Source, rng: np.random.Generator | None = None) -> Any:
    """Return what the generator of a model makes, by default from the source's shared stream."""
    keys = description.validated(description.model_for(source.description), source.description)
    assert isinstance(keys, Generated)
    for key in keys.model_fields_set & Common.model_fields.keys():
        raise InputError(f"`{key}` is for a table or a matrix, but this is a model", key)
    return _called(keys, rng or source.shared_rng())


def is_cvxpy_problem(value: Any) -> bool:
    return is_from(value, "cvxpy", "Problem")


def adopt(value: Any, keys: Mapping[str, Any], preprocess: Preprocess, *, memory_mb: float) -> Dataset:
    """Take a caller's array, frame, sparse matrix, graph or program, with the keys of every source."""
    common = description.validated(Common, {key: keys[key] for key in keys if key != "labels"})
    with memory_limit(memory_mb):
        data = prepared(value, common, keys.get("labels"), preprocess)
    return data if data.layout is Layout.PROGRAM else replace(data, notes=_account(data))


def fingerprint(source: Source) -> str:
    """Return a hash of all that decides the data, without loading it."""
    keys = dict(source.description)
    for key in description.PATH_KEYS:
        if isinstance(keys.get(key), str) and (path := Path(keys[key])).is_file():
            with path.open("rb") as file:
                keys[key] = [path.name, hashlib.file_digest(file, "sha256").hexdigest()]
    return _hashed([keys, source.preprocess, source.seed, source.repeat])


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


def _made(keys: Common, source: Source, layout: Layout | None) -> Any:
    if isinstance(keys, Generated):
        return _generated(keys, source)
    if isinstance(keys, Bundled):
        return DATASETS[keys.dataset]()
    if isinstance(keys, Stored):
        options = keys.model_dump(exclude=set(Stored.model_fields), exclude_defaults=True)
        return read_file(Path(keys.file), keys.format, options, layout)
    if isinstance(keys, InlineMatrix):
        return keys.matrix
    assert isinstance(keys, InlineProgram)
    from harness.data.programs import inline_program

    return inline_program(keys.program)


def _generated(keys: Generated, source: Source) -> Any:
    """Draw from a stream that depends on the seed, the repeat and the generator's own keys alone."""
    rows, cols, density = (getattr(keys, name, None) for name in ("rows", "cols", "density"))
    if isinstance(rows, int) and isinstance(cols, int):
        require_room(rows, cols, nonzeros=rows * cols * density if isinstance(density, float) else None)
    own = keys.model_dump(exclude=set(Common.model_fields), exclude_defaults=True)
    made = _called(keys, np.random.default_rng(int(_hashed([own, source.seed, source.repeat]), 16)))
    if is_cvxpy_problem(made):
        raise InputError(f"`{keys.generator}` returns a cvxpy.Problem; write `problem: model`", "problem")
    return made


def _called(keys: Generated, rng: np.random.Generator) -> Any:
    generator = GENERATORS[keys.generator]
    if isinstance(keys, Replayed):
        from harness.data.replay import Replay

        rng = Replay(rng, keys.random_numbers)
    return generator(rng, **{name: getattr(keys, name) for name in description.keywords(generator)})


def _account(data: Dataset) -> tuple[str, ...]:
    """Return the notes, led by the size of a table or matrix."""
    if data.layout in (Layout.GRAPH, Layout.PROGRAM):
        return data.notes
    size = f"{counted(data.rows, 'row')}, {counted(data.cols, 'column')}"
    if not isinstance(data.matrix, np.ndarray):
        size += f", sparse with {counted(data.matrix.nnz, 'nonzero')}"
    return (size, *data.notes)
