"""A worker's resident memory, in bytes, as seen from inside."""

import ctypes
import gc
import resource
import sys
from contextlib import suppress

import psutil

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Gauge:
    """Measures the peak since it was made.

    Linux lets a process reset its high-water mark. Elsewhere the mark counts only if it has risen since,
    and the supervisor's samples supply the rest.
    """

    def __init__(self) -> None:
        self._was_reset = False
        with suppress(OSError), open("/proc/self/clear_refs", "wb", buffering=0) as control:
            control.write(b"5")
            self._was_reset = True
        self._mark = self._high_water_mark()
        self.start = self._mark if self._was_reset else resident()

    def peak(self) -> int:
        mark = self._high_water_mark()
        return max(self.start, mark if self._was_reset or mark > self._mark else resident())

    def _high_water_mark(self) -> int:
        if not self._was_reset:
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES
        with open(
            "/proc/self/status", "rb", buffering=0
        ) as status:  # getrusage also counts the parent's peak
            return int(status.read().partition(b"VmHWM:")[2].split(maxsplit=1)[0]) * 1024


def resident() -> int:
    return psutil.Process().memory_info().rss


def release() -> None:
    """Hand freed memory back to the system; a solve that reused it would seem to need none."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
