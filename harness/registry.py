"""Named problems, solvers, generators and formats, imported when first asked for."""

from pkgutil import resolve_name
from typing import Generic, TypeVar

from harness.errors import InputError, unknown

T = TypeVar("T")


class Registry(Generic[T]):
    """Built-in entries are "module:attribute" strings; plug-ins add objects."""

    def __init__(self, what: str, built_in: dict[str, str]) -> None:
        self.what = what
        self.built_in = built_in
        self.added: dict[str, T] = {}
        self._imported: dict[str, T] = {}

    def names(self) -> list[str]:
        return [*self.built_in, *self.added]

    def add(self, name: str, entry: T) -> None:
        if name in self.built_in:
            raise InputError(f"the {self.what} name `{name}` is built in; choose another")
        self.added[name] = entry

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self.added

    def __getitem__(self, name: str) -> T:
        if name in self.added:
            return self.added[name]
        if name not in self.built_in:
            raise InputError(unknown(self.what, name, self.names()), key=self.what)
        if name not in self._imported:
            self._imported[name] = resolve_name(self.built_in[name])
        return self._imported[name]
