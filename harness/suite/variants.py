"""The checked points of a case's two sweeps: over its data, and over its problem's parameters."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from harness.data.catalog import DATASETS, FORMATS, GENERATORS
from harness.data.description import PATH_KEYS, SOURCE_KEYS, model_for
from harness.errors import InputError
from harness.suite.document import Place
from harness.suite.naming import cell
from harness.suite.sweeps import Grid
from harness.suite.validation import keys_of, spelled, validated

NAMED_IN = {"generator": GENERATORS, "dataset": DATASETS, "format": FORMATS}
SELECTORS = dict.fromkeys((*NAMED_IN, "file"), str)  # these keys decide which other keys there are


@dataclass(frozen=True)
class Sweep:
    """A grid of values for one model."""

    model: type[BaseModel]
    grid: Grid
    place: Place


@dataclass(frozen=True)
class Variant:
    """One point. `cells` has every key, ready for a table; `unusual` ones are not at their defaults."""

    values: Mapping[str, Any]
    cells: Mapping[str, Any]
    unusual: Collection[str]
    place: Place

    def scalar(self, key: str) -> bool:
        return not isinstance(self.values.get(key), list | Mapping)


def data_sweeps(sources: Grid, place: Place) -> Iterator[Sweep]:
    """Yield a sweep for each source, from a grid that spans the SELECTORS only."""
    for description in sources:
        for key, registry in NAMED_IN.items():
            if isinstance(description.get(key), str):
                description[key] = spelled(key, description[key], registry.names(), place / key)
        try:
            model = model_for(description)
        except InputError as error:
            raise (place / (error.key or "")).error(str(error), error.key) from None
        yield Sweep(model, Grid.spanned(description, keys_of(model), place), place)


def data_variants(sweep: Sweep, folder: Path) -> Iterator[Variant]:
    """Yield each description, with the keys that were given and with its paths made absolute."""
    for point in sweep.grid:
        checked = validated(sweep.model, point, sweep.place)
        everything = checked.model_dump(mode="json", by_alias=True)
        description = {key: everything[key] for key in point}
        for key in PATH_KEYS:
            if isinstance(description.get(key), str):
                description[key] = _located(key, description[key], folder, sweep.place)
        source_first = sorted(everything, key=lambda key: key not in SOURCE_KEYS)
        cells = {key: cell(everything[key]) for key in source_first}
        yield Variant(description, cells, _unusual(checked), sweep.place)


def parameter_variants(sweep: Sweep, other_keys: Iterable[str]) -> Iterator[Variant]:
    for point in sweep.grid:
        checked = validated(sweep.model, point, sweep.place, other_keys)
        values = checked.model_dump(mode="json", by_alias=True)
        yield Variant(values, {key: cell(values[key]) for key in values}, _unusual(checked), sweep.place)


def varying(rows: Sequence[Mapping[str, Any]], keys: Iterable[str]) -> list[str]:
    """Return those of `keys` that take more than one value."""
    return [key for key in keys if any(row.get(key) != rows[0].get(key) for row in rows)]


def _unusual(checked: BaseModel) -> set[str]:
    return set(checked.model_dump(exclude_defaults=True, by_alias=True))


def _located(key: str, written: str, folder: Path, place: Place) -> str:
    """Return the path from the suite's folder. Only `file` must be one: `labels` may name a column."""
    try:
        path = folder / Path(written).expanduser()
        if path.is_file():
            return str(path.resolve())
        cause = f"{path} is a folder, not a file" if path.is_dir() else f"there is no file {path}"
    except (OSError, RuntimeError) as error:
        cause = f"cannot reach `{written}`: {error}"
    if key != "file":
        return written
    raise (place / key).error(cause + ("; write `/` between folders" if "\\" in written else ""), key)
