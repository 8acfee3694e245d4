"""How far a run or a check has come."""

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

    def show() -> None:
        pause, width = after or interval, 0
        while not ended.wait(pause):
            pause, width = interval, shutil.get_terminal_size((110, 24)).columns - 1
            stream.write(f"\r{progress!s:<{width}.{width}}" if is_live else f"{progress}\n")
            stream.flush()
        if is_live and width:
            stream.write(f"\r{'':<{width}}\r")

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield progress
    finally:
        ended.set()
        thread.join()
