"""Start-up of our own processes: the command and its workers. A caller's process is left as it is."""

import gc
import os
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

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
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
