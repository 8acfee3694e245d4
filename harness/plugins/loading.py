"""Loading plug-ins, and tracing errors to their lines.

A plug-in only marks its classes and functions; `activate` alone changes the registries.
"""

import hashlib
import inspect
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, wraps
from importlib.metadata import EntryPoint, entry_points
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from harness.errors import InputError
from harness.registry import Registry
from harness.suite.instance import Plugin

T = TypeVar("T")
ENTRY_POINT_GROUP = "tightness.plugins"
_MARK = "__tightness_entry__"


@dataclass(frozen=True, eq=False)
class Entry:
    """One thing that a plug-in adds to a registry, and the "file:line" that adds it."""

    registry: Registry[Any]
    name: str
    value: Any
    place: str


_active: list[Plugin] = []
_entries: list[Entry] = []
_files: set[str] = set()


def marked(target: T, registry: Registry[Any], name: str, value: Any) -> T:
    """Note on a class or function that `value` joins `registry` when its plug-in is activated."""
    if name in registry.built_in:
        raise InputError(f"the {registry.what} name `{name}` is built in; choose another")
    caller = next(frame for frame in reversed(traceback.extract_stack()) if frame.name == "<module>")
    setattr(target, _MARK, Entry(registry, name, value, f"{caller.filename}:{caller.lineno}"))
    return target


def read_plugin(path: str | Path) -> Plugin:
    """Read a plug-in file without running it."""
    try:
        return Plugin(str(Path(path).absolute()), decode_source(Path(path).read_bytes()))
    except OSError as error:
        raise InputError(f"cannot read the plug-in {path}: {error.strerror}", key="plugins") from None
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"the plug-in {path} is not UTF-8 text: {error}", key="plugins") from None


def activate(plugins: Sequence[Plugin]) -> None:
    """Make exactly these plug-ins, and the installed ones, the registered ones."""
    wanted: dict[tuple[str, str], Entry] = {}
    for entry in (*_installed(), *(entry for plugin in plugins for entry in entries_of(plugin))):
        first = wanted.setdefault((entry.registry.what, entry.name), entry)
        if first is not entry:
            what = f"the {entry.registry.what} `{entry.name}`"
            raise InputError(f"{entry.place}: {what} is already defined at {first.place}; rename one")
    for entry in _entries:
        entry.registry.added.pop(entry.name, None)
    for entry in wanted.values():
        entry.registry.add(entry.name, entry.value)
    _active[:], _entries[:] = plugins, wanted.values()


def active() -> tuple[Plugin, ...]:
    return tuple(_active)


@cache
def entries_of(plugin: Plugin) -> tuple[Entry, ...]:
    """Run the plug-in's text, once, and return what it registers. The file need not exist here."""
    name = "tightness_plugin_" + hashlib.sha256(repr(plugin).encode()).hexdigest()[:16]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = plugin.path
    linecache.cache[plugin.path] = (len(plugin.text), None, plugin.text.splitlines(True), plugin.path)
    _files.add(plugin.path)
    with blamed(passing=()):
        exec(compile(plugin.text, plugin.path, "exec"), vars(module))
    return _marked_in(module, plugin.path)


def installed_fingerprint() -> str:
    """Return a hash of the installed plug-ins' versions and code; empty if there are none."""
    if not _entry_points():
        return ""
    _installed()
    state = hashlib.sha256()
    for point in _entry_points():
        state.update(f"{point.value} {point.dist.version if point.dist else ''}\n".encode())
        for file in _source_files(point):
            state.update(file.read_bytes())
    return state.hexdigest()


def culprit(error: BaseException) -> str:
    """Return "file:line: " for the last line of a plug-in that the error passed through, else ""."""
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        lines.append((error.filename or "", error.lineno or 1))
    return next((f"{file}:{line}: " for file, line in reversed(lines) if file in _files), "")


@contextmanager
def blamed(passing: tuple[type[Exception], ...] = (InputError, MemoryError)) -> Iterator[None]:
    """Turn a mistake in a plug-in into an InputError at its line. `passing` errors are no mistakes."""
    try:
        yield
    except passing:
        raise
    except (Exception, SystemExit) as error:
        if not (place := culprit(error)):
            raise
        label = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{place}{label}{error.msg if isinstance(error, SyntaxError) else error}") from error


def blaming(function: Callable[..., T]) -> Callable[..., T]:
    """Return a generator or a reader whose mistakes name their line."""

    @wraps(function)
    def call(*arguments: Any, **keys: Any) -> T:
        with blamed():
            made = function(*arguments, **keys)
        if made is None:
            code = inspect.unwrap(function).__code__
            place = f"{code.co_filename}:{code.co_firstlineno}"
            raise InputError(f"{place}: `{code.co_name}` returned nothing; return a matrix or a Dataset")
        return made

    return call


def _marked_in(holder: Any, origin: str) -> tuple[Entry, ...]:
    members = vars(holder).values() if isinstance(holder, ModuleType) else [holder]
    candidates = [member for member in members if inspect.isclass(member) or inspect.isfunction(member)]
    entries = tuple(dict.fromkeys(vars(member)[_MARK] for member in candidates if _MARK in vars(member)))
    if not entries:
        raise InputError(
            f"{origin}: this plug-in registers nothing; put `@register_problem`, `@register_generator`, "
            "`@register_format(NAME)` or `@register_solver` from harness.plugin above what it adds"
        )
    return entries


@cache
def _entry_points() -> tuple[EntryPoint, ...]:
    return tuple(sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.value))


@cache
def _installed() -> tuple[Entry, ...]:
    entries: list[Entry] = []
    for point in _entry_points():
        origin = f"the installed plug-in `{point.name}`"
        try:
            holder = point.load()
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{last.filename}:{last.lineno}: {type(error).__name__}: {error}"
            raise InputError(f"{origin} fails to load: {cause}; mend or uninstall it") from error
        _files.update(map(str, _source_files(point)))
        entries += _marked_in(holder, origin)
    return tuple(entries)


def _source_files(point: EntryPoint) -> list[Path]:
    """Return the Python files of the top-level package or module that an entry point names."""
    top = sys.modules[point.module.partition(".")[0]]
    if hasattr(top, "__path__"):
        return sorted(file for folder in top.__path__ for file in Path(folder).rglob("*.py"))
    return [Path(inspect.getfile(top))]
