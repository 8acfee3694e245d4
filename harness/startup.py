"""Start-up of our own processes: the command and its workers. A caller's process is left as it is."""

import gc
import os
from importlib import import_module
from types import ModuleType

SELDOM_USED = ("f2py", "polynomial", "testing")  # of NumPy; SciPy only names them while it is imported

_is_starting = False


def begin() -> None:
    """Pause the garbage collector until `finish`. It would spend a tenth of the imports' time on them."""
    global _is_starting
    _is_starting = True
    gc.disable()


def finish() -> None:
    """Start the collector again, if `begin` has paused it, and spare it all that was imported."""
    global _is_starting
    if _is_starting:
        _is_starting = False
        gc.freeze()
        gc.enable()


def trim_imports() -> None:
    """Leave out what libraries do at their import that serves no solve."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # it would search every installed package
    import numpy

    for name in SELDOM_USED:
        vars(numpy).setdefault(name, _deferred(f"numpy.{name}"))


def _deferred(name: str) -> ModuleType:
    """Return a stand-in that imports the module at its first use, and so is replaced by it in its package.

    An ordinary import, unlike `LazyLoader`'s, is safe among threads and can be interrupted.
    """
    module = ModuleType(name)
    vars(module).update(
        __getattr__=lambda key: getattr(import_module(name), key), __dir__=lambda: dir(import_module(name))
    )
    return module
