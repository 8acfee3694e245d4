"""A second process that draws the figures.

It imports matplotlib while the first reads the rows, and draws while the first sets the tables. The caller's
own matplotlib, with its settings and open figures, is never touched.
"""

import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from harness.report.figures.charts import Chart

MOST_PROCESSES = 4


class DrawingProcess:
    """Starts on entry and is gone on exit. It draws one batch of charts."""

    def __enter__(self) -> Self:
        search_path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": search_path, "MPLBACKEND": "agg", "OPENBLAS_NUM_THREADS": "1"},
        )
        self._waiter = ThreadPoolExecutor(1)
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()
            self._waiter.shutdown()

    def draw(self, charts: "Sequence[Chart]") -> Future[list[dict[str, bytes]]]:
        """Start on each chart's files, which come back by their suffix."""
        return self._waiter.submit(self._exchange, pickle.dumps(charts))

    def _exchange(self, charts: bytes) -> list[dict[str, bytes]]:
        files, errors = self._process.communicate(charts)
        if self._process.returncode != 0:
            raise ChildProcessError(f"the figures could not be drawn:\n{errors.decode(errors='replace')}")
        return list(pickle.loads(files))


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever once their parent is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    gc.set_threshold(200_000)  # frequent collections cost a tenth of the time of imports and of drawing
    from harness.report.figures.drawing import files_of, prepare

    prepare()
    gc.freeze()
    charts = pickle.load(sys.stdin.buffer)  # from the parent process, never from a file
    if sys.platform == "linux":  # where forking is safe, in this fresh process with its one thread
        count = min(len(os.sched_getaffinity(0)), MOST_PROCESSES)
        with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _end_with_parent) as pool:
            files = list(pool.map(files_of, charts))
    else:
        files = [files_of(chart) for chart in charts]
    pickle.dump(files, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)  # the parent need not wait for matplotlib to be torn down


if __name__ == "__main__":
    main()
