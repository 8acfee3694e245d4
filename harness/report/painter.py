"""A second process that draws the figures.

It imports matplotlib while this one reads the rows, and draws while this one sets the tables. The caller's
own matplotlib, with its settings and open figures, is never touched.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from harness.report.charts import Chart


class Painter:
    """Starts on entry and is gone on exit. It takes one order."""

    def __enter__(self) -> Self:
        search_path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "harness.report.studio"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": search_path, "MPLBACKEND": "agg", "OPENBLAS_NUM_THREADS": "1"},
        )
        self._waiter = ThreadPoolExecutor(1)
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()
            self._waiter.shutdown()

    def draw(self, charts: "Mapping[Path, Chart]") -> Future[None]:
        """Have each chart saved at its path, with the suffixes .png and .pdf."""
        return self._waiter.submit(self._deliver, pickle.dumps(charts))

    def _deliver(self, order: bytes) -> None:
        _, complaint = self._process.communicate(order)
        if self._process.returncode != 0:
            raise ChildProcessError(f"the figures could not be drawn:\n{complaint.decode(errors='replace')}")
