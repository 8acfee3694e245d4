"""What `tightness list` shows: each section as rows of a name and its lines."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from pydantic import BaseModel

from harness.data.catalog import DATASETS, FORMATS, GENERATORS
from harness.data.description import Stored, model_for
from harness.problems import PROBLEMS
from harness.registry import Registry
from harness.solvers import SOLVERS
from harness.suite.naming import token
from harness.suite.shipped import shipped_suites

Rows = Iterator[tuple[str, list[str]]]


def _problems() -> Rows:
    for name in PROBLEMS.names():
        kind = PROBLEMS[name]
        facts = [*_keys(kind.parameter_model), "relaxations: " + ", ".join(kind.relaxations)]
        yield name, [_summary(kind), "; ".join(facts)]


def _sources(registry: Registry[Any], key: str, **others: str) -> Rows:
    for name in registry.names():
        description = {key: name, **others}
        keys = _keys(model_for(description), {*Stored.model_fields, *description})
        yield name, [_summary(registry[name]), *keys]


def _suites() -> Rows:
    """A shipped suite's first line is a comment that says what it is for."""
    for name, path in shipped_suites().items():
        first = path.read_text(encoding="utf-8").partition("\n")[0]
        yield name, [first.lstrip("# ") if first.startswith("#") else ""]


def _solvers() -> Rows:
    for name in SOLVERS.names():
        reason = SOLVERS[name].unavailable()
        yield name, [f"unavailable: {reason}" if reason else f"available {SOLVERS[name].version()}".strip()]


SECTIONS: dict[str, Callable[[], Rows]] = {
    "problems": _problems,
    "generators": partial(_sources, GENERATORS, "generator"),
    "datasets": partial(_sources, DATASETS, "dataset"),
    "formats": partial(_sources, FORMATS, "format", file=""),
    "suites": _suites,
    "solvers": _solvers,
}


def _summary(thing: Any) -> str:
    """Return the first paragraph of its docstring, or of its module's for a class without one."""
    words = thing.__doc__ or (inspect.getmodule(thing).__doc__ if inspect.isclass(thing) else "")
    text = " ".join(inspect.cleandoc(words or "").partition("\n\n")[0].split())
    rest = text.removeprefix("Return ")
    return rest if rest == text else rest[:1].upper() + rest[1:]


def _keys(model: type[BaseModel], hidden: Iterable[str] = ()) -> list[str]:
    """Return "keys: k, cut=ratio", if there are any; brackets mark one that may be left out."""
    words = []
    for name, field in model.model_fields.items():
        if name not in hidden:
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            optional = f"[{name}]" if default in (None, (), []) else f"{name}={token(default)}"
            words.append(name if field.is_required() else optional)
    return ["keys: " + ", ".join(words)] if words else []
