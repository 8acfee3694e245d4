"""Loading plug-ins, and tracing errors to their lines.

A plug-in only marks its classes and functions; `activate` alone changes the registries.
"""

import hashlib
import inspect
import linecache
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from importlib.metadata import EntryPoint, entry_points
from importlib.util import decode_source
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from harness import startup
from harness.errors import InputError
from harness.plugins.modules import (
    drop_stale_bytecode,
    fingerprint,
    local_imports,
    source_files,
    users_classes,
)
from harness.problems import PROBLEMS
from harness.registry import Registry
from harness.suite.instance import Plugin

T = TypeVar("T")
ENTRY_POINT_GROUP = "tightness.plugins"
_MARK = "__tightness_entry__"


@dataclass(frozen=True, eq=False)
class Registration:
    """One thing that a plug-in adds to a registry, and the "file:line" that adds it."""

    registry: Registry[Any]
    name: str
    value: Any
    place: str


_active: list[Plugin | type] = []
_registered: list[Registration] = []
_files: set[str] = set()  # whose lines are a plug-in's
_registry_lock = threading.RLock()
_loading = ContextVar("loading", default=False)


def marked(target: T, registry: Registry[Any], name: str, value: Any) -> T:
    """Note on a class or function that `value` joins `registry` when its plug-in is activated."""
    if name in registry.built_in:
        raise InputError(f"the {registry.what} name `{name}` is built in; choose another")
    caller = next(frame for frame in reversed(traceback.extract_stack()) if frame.name == "<module>")
    setattr(target, _MARK, Registration(registry, name, value, place(caller.filename, caller.lineno)))
    return target


def place(file: str, line: int | None) -> str:
    """Return "file:line" without the file's folder, since messages reach tables that users publish."""
    return f"{Path(file).name}:{line}"


def read_plugin(path: str | PathLike[str]) -> Plugin:
    """Read a plug-in file without running it."""
    try:
        return Plugin(str(Path(path).absolute()), decode_source(Path(path).read_bytes()))
    except OSError as error:
        raise InputError(f"cannot read the plug-in {path}: {error.strerror}", key="plugins") from None
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"the plug-in {path} is not UTF-8 text: {error}", key="plugins") from None


def activate(plugins: Sequence[Plugin | type]) -> None:
    """Make exactly these plug-ins, and the installed ones, the registered ones.

    A class is an `adopted` problem of the caller's. It hides a plug-in's problem of the same name.
    """
    if plugins or _entry_points():
        startup.finish()  # others' code may make any amount of garbage
    files = [plugin for plugin in plugins if isinstance(plugin, Plugin)]
    wanted: dict[tuple[str, str], Registration] = {}
    for entry in (*_installed(), *(entry for plugin in files for entry in _registrations(plugin))):
        first = wanted.setdefault((entry.registry.what, entry.name), entry)
        if first is not entry:
            what = f"the {entry.registry.what} `{entry.name}`"
            raise InputError(f"{entry.place}: {what} is already defined at {first.place}; rename one")
    for entry in (_of_class(plugin) for plugin in plugins if isinstance(plugin, type)):
        wanted[entry.registry.what, entry.name] = entry
    for entry in _registered:
        if (entry.registry.what, entry.name) not in wanted:
            entry.registry.added.pop(entry.name, None)
    for entry in wanted.values():
        entry.registry.add(entry.name, entry.value)
    _active[:], _registered[:] = plugins, wanted.values()


@contextmanager
def activated(files: Sequence[Plugin], classes: Sequence[type]) -> Iterator[None]:
    """Add classes for the block, and put any files in the place of the active plug-ins.

    The registries belong to the whole process, so threads that change them take turns.
    """
    if not (files or classes):
        if len(_registered) < len(_installed()):  # nothing has been activated yet
            activate(active())
        yield
        return
    with _registry_lock:
        before = active()
        try:
            activate([*(files or before), *classes])
            yield
        finally:
            activate(before)


def active() -> tuple[Plugin | type, ...]:
    return tuple(_active)


def is_loading() -> bool:
    """Return whether the caller is a file that is being run as a plug-in."""
    return _loading.get()


def installed_fingerprint() -> str:
    """Return the installed plug-ins' versions with hashes of their code; empty if there are none."""
    _installed()
    return "".join(
        f"{point.value} {point.dist.version if point.dist else ''} {fingerprint(_files_of(point))}\n"
        for point in _entry_points()
    )


def module_fingerprints(names: Iterable[str] | None = None) -> dict[str, str]:
    """Return a hash of each named module; by default, of each local one that a plug-in file imports."""
    files: dict[str, list[Path]] = {}
    for plugin in _active:
        if isinstance(plugin, Plugin):
            files |= local_imports(plugin.text, vars(_module(plugin)))
    wanted = sorted(files if names is None else names)
    return {name: fingerprint(files.get(name) or source_files(name)) for name in wanted}


def culprit(error: BaseException) -> str:
    """Return "file:line: " for the last line of a plug-in that the error passed through, else ""."""
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        lines.append((error.filename or "", error.lineno or 1))
    return next((f"{place(file, line)}: " for file, line in reversed(lines) if file in _files), "")


@contextmanager
def blamed(passing: tuple[type[Exception], ...] = (InputError, MemoryError)) -> Iterator[None]:
    """Turn a mistake in a plug-in into an InputError at its line. `passing` errors are no mistakes."""
    try:
        yield
    except passing:
        raise
    except (Exception, SystemExit) as error:
        if not (where := culprit(error)):
            raise
        label = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{where}{label}{error.msg if isinstance(error, SyntaxError) else error}") from error


def blaming(function: Callable[..., T]) -> Callable[..., T]:
    """Return a generator or a reader whose mistakes name their line."""

    @wraps(function)
    def call(*arguments: Any, **keys: Any) -> T:
        with blamed():
            made = function(*arguments, **keys)
        if made is None:
            code = inspect.unwrap(function).__code__
            where = place(code.co_filename, code.co_firstlineno)
            cure = "return a matrix or a Dataset, or for `model` a cvxpy.Problem"
            raise InputError(f"{where}: `{code.co_name}` returned nothing; {cure}")
        return made

    return call


@cache
def _module(plugin: Plugin) -> ModuleType:
    """Run the plug-in's text, once. The file need not exist here."""
    name = "tightness_plugin_" + hashlib.sha256(repr(plugin).encode()).hexdigest()[:16]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = plugin.path
    linecache.cache[plugin.path] = (len(plugin.text), None, plugin.text.splitlines(True), plugin.path)
    _files.add(plugin.path)
    for files in local_imports(plugin.text, vars(module)).values():
        drop_stale_bytecode(files)
    token = _loading.set(True)
    try:
        with blamed(passing=()):
            exec(compile(plugin.text, plugin.path, "exec"), vars(module))
    finally:
        _loading.reset(token)
    return module


@cache
def _registrations(plugin: Plugin) -> tuple[Registration, ...]:
    return _found_in(_module(plugin), Path(plugin.path).name)


def _found_in(holder: Any, origin: str) -> tuple[Registration, ...]:
    """Return what is marked in a module; if nothing is, the problems that it defines."""
    members = vars(holder).values() if isinstance(holder, ModuleType) else [holder]
    candidates = [member for member in members if inspect.isclass(member) or inspect.isfunction(member)]
    found = [vars(member)[_MARK] for member in candidates if _MARK in vars(member)]
    if not found:
        from harness.plugins.declarations import adopted, is_problem

        own = (member for member in dict.fromkeys(candidates) if member.__module__ == holder.__name__)
        found = [_of_class(adopted(member)) for member in own if is_problem(member)]
    if not found:
        raise InputError(
            f"{origin}: this plug-in registers nothing; put `@register_problem`, `@register_generator`, "
            "`@register_format(NAME)` or `@register_solver` from harness.plugin above what it adds"
        )
    return tuple(dict.fromkeys(found))


def _of_class(kind: Any) -> Registration:
    """From now on, errors are traced to the files or the notebook's cells that hold the class's methods."""
    for base in users_classes(kind):
        methods = (inspect.unwrap(method) for _, method in inspect.getmembers(base, inspect.isroutine))
        own = (method for method in methods if getattr(method, "__module__", "") == base.__module__)
        _files.update(method.__code__.co_filename for method in own if hasattr(method, "__code__"))
    return Registration(PROBLEMS, kind.name, kind, kind.__name__)


@cache
def _entry_points() -> tuple[EntryPoint, ...]:
    return tuple(sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.value))


@cache
def _installed() -> tuple[Registration, ...]:
    entries: list[Registration] = []
    for point in _entry_points():
        origin = f"the installed plug-in `{point.name}`"
        drop_stale_bytecode(_files_of(point))
        try:
            holder = point.load()
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{place(last.filename, last.lineno)}: {type(error).__name__}: {error}"
            raise InputError(f"{origin} fails to load: {cause}; mend or uninstall it") from error
        _files.update(map(str, _files_of(point)))
        entries += _found_in(holder, origin)
    return tuple(entries)


def _files_of(point: EntryPoint) -> list[Path]:
    return source_files(point.module.partition(".")[0])
