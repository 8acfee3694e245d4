"""How far a run has come."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta

LOG_SECONDS = 15.0


class Progress:
    """Counts the steps of the current phase, and shows nothing."""

    def __init__(self) -> None:
        self.phase = ""
        self.total = self.done = self.stored = 0

    def begin(self, phase: str, total: int) -> None:
        self.phase, self.total, self.done, self.stored = phase, total, 0, 0

    def advance(self, steps: int = 1, *, stored: bool = False) -> None:
        self.done += steps
        self.stored += steps * stored

    def __str__(self) -> str:
        count = f": {self.done:,} of {self.total:,}" if self.total else ""
        return self.phase + count + (f" ({self.stored:,} from the store)" if self.stored else "")


@contextmanager
def displayed() -> Iterator[Progress]:
    """Show progress on standard error: a bar on a terminal, and a line now and then in a log."""
    progress = Progress()
    with _bar(progress) if sys.stderr.isatty() else _log(progress):
        yield progress


def _bar(progress: Progress) -> AbstractContextManager[object]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar

    started = time.monotonic()

    def picture() -> Group:
        line = f"{timedelta(seconds=round(time.monotonic() - started))} {progress}"
        return Group(line, ProgressBar(progress.total or None, progress.done, width=60))

    return Live(console=Console(stderr=True, highlight=False), transient=True, get_renderable=picture)


@contextmanager
def _log(progress: Progress) -> Iterator[None]:
    ended = threading.Event()

    def write() -> None:
        while not ended.wait(LOG_SECONDS):
            print(progress, file=sys.stderr)

    threading.Thread(target=write, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
