"""How far a run or a check has come."""

import _thread
import io
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

LOG_SECONDS = 15.0
REFRESH_SECONDS = 0.25
BAR_WIDTH = 20


class Progress:
    """Counts the steps of the current phase, and shows nothing."""

    def __init__(self) -> None:
        self.phase = ""
        self.total = self.done = self.stored = 0
        self._started = time.monotonic()

    def begin(self, phase: str, total: int = 0) -> None:
        self.phase, self.total, self.done, self.stored = phase, total, 0, 0

    def advance(self, steps: int = 1, *, stored: bool = False) -> None:
        self.done += steps
        self.stored += steps * stored

    def __str__(self) -> str:
        line = f"{timedelta(seconds=round(time.monotonic() - self._started))} {self.phase}"
        if not self.total:
            return line
        bar = "#" * (BAR_WIDTH * self.done // self.total)
        stored = f" ({self.stored:,} from the store)" if self.stored else ""
        return f"{line}: {self.done:,} of {self.total:,}{stored} [{bar:<{BAR_WIDTH}}]"


@contextmanager
def displayed(after: float | None = None) -> Iterator[Progress]:
    """Show progress on standard error, from `after` seconds on if that is given.

    A terminal or a notebook has one line, which is rewritten and then erased. A log gets a line now and then.
    """
    progress, ended, stream = Progress(), threading.Event(), sys.stderr or io.StringIO()
    is_live = stream.isatty() or type(stream).__module__.startswith("ipykernel")
    interval = REFRESH_SECONDS if is_live else LOG_SECONDS
    writing, shown = threading.Lock(), False

    def write(line: str) -> None:
        nonlocal shown
        width, shown = shutil.get_terminal_size((110, 24)).columns - 1, True
        stream.write(f"\r{line:<{width}.{width}}" + ("" if line else "\r") if is_live else f"{line}\n")
        stream.flush()

    def show() -> None:
        pause = after or interval
        while not ended.wait(pause):
            pause = interval
            with writing:
                if not ended.is_set():
                    write(str(progress))

    _thread.start_new_thread(show, ())  # unlike a Thread, it is not waited for, which quick work would feel
    try:
        yield progress
    finally:
        ended.set()
        with writing:
            if is_live and shown:
                write("")
