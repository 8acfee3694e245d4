"""Certificates of version 1, whose steps are told apart by the names of their arrays."""

from typing import Any


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of the same certificate in version 2."""
    given = {
        name.removeprefix("given."): array
        for witness in stored["witnesses"].values()
        for name, array in witness["arrays"].items()
        if name.startswith("given.") and name != "given.number"
    }
    witnesses = {
        name: witness | {"rule": "", "method": "leaf", "children": {}}
        for name, witness in stored["witnesses"].items()
    }
    return stored | {"given": given, "witnesses": witnesses}
