"""The user's own code behind a plug-in: finding it, hashing it, and sending it to a worker."""

import ast
import hashlib
import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from pickle import PicklingError
from types import ModuleType
from typing import Any

INSTALLED = {"site-packages", "dist-packages"}
IMPORTERS = ("import_module", "__import__")


def source_files(name: str) -> list[Path]:
    """Return the Python files of a top-level module or package, without importing it."""
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is not None and spec.submodule_search_locations:
        folders = map(Path, spec.submodule_search_locations)
        return sorted(file for folder in folders for file in folder.rglob("[!.]*.py"))
    return [Path(spec.origin)] if spec is not None and spec.has_location and spec.origin else []


def fingerprint(name: str) -> str:
    """Return a hash of the source of a top-level module or package."""
    contents = (file.name.encode() + b"\0" + file.read_bytes() for file in source_files(name))
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


def local_imports(text: str, namespace: Mapping[str, Any]) -> set[str]:
    """Return the top-level modules, other than installed ones, that some code imports, directly or not.

    The text shows imports that have not run yet, and the code's `namespace` those with computed names.
    """
    held = (value.__name__ for value in namespace.values() if isinstance(value, ModuleType))
    waiting, found = [*_imports(text), *held], set[str]()
    while waiting:
        name = waiting.pop().partition(".")[0]
        if name not in found and _is_local(name):
            found.add(name)
            waiting += [other for file in source_files(name) for other in _imports(file.read_bytes())]
    return found


def _is_local(name: str) -> bool:
    if not _is_users(name):
        return False
    with suppress(ImportError, ValueError):
        if (spec := find_spec(name)) is not None:
            places = spec.submodule_search_locations or [spec.origin or ""]
            return not any(INSTALLED.intersection(Path(place).parts) for place in places)
    return False


def _is_users(module: str) -> bool:
    return module.partition(".")[0] not in {"harness", *sys.stdlib_module_names}


def _imports(source: str | bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # a package may hold files that are never imported
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import(names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(str(module), level=0):
                    yield module
                case ast.Call(ast.Name(called) | ast.Attribute(attr=called), [ast.Constant(str(module)), *_]):
                    if called in IMPORTERS:
                        yield module


def users_classes(kind: type) -> list[type]:
    """Return the class and its bases, but for the harness's and Python's."""
    return [base for base in kind.__mro__ if _is_users(base.__module__)]


def pickled(content: object, classes: list[type]) -> bytes:
    """Pickle `classes` with their code, since a worker cannot import a script or a notebook's cell."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, cached_property):  # it holds a lock before Python 3.12
                return cached_property, (value.func,), {"attrname": value.attrname}
            return super().reducer_override(value)

    names = {base.__module__ for kind in classes for base in users_classes(kind)} & sys.modules.keys()
    with ExitStack() as stack:
        for name in names - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        try:
            Pickler(stream := io.BytesIO()).dump(content)
        except (PicklingError, TypeError) as error:
            cure = "keep open files, locks and the like out of the class and the globals that it uses"
            raise PicklingError(f"the problem cannot be sent to a worker ({error}); {cure}") from error
    return stream.getvalue()
