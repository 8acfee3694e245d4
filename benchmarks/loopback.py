"""A real Dask scheduler and workers that listen on this machine only."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
START_SECONDS = 120


class LoopbackCluster:
    """Its processes run, and write their logs, in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._started: list[psutil.Popen] = []
        announcement = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(announcement))
        self.address = ""
        deadline = time.monotonic() + START_SECONDS
        while not self.address:
            if self.scheduler.poll() is not None or time.monotonic() > deadline:
                self.close()
                raise RuntimeError(f"the scheduler did not start; see {folder / 'dask.log'}")
            time.sleep(0.05)
            with suppress(OSError, ValueError):
                self.address = json.loads(announcement.read_text())["address"]

    def add_worker(self, environment: Mapping[str, str] | None = None) -> psutil.Popen:
        options = ("--nthreads", "1", "--no-nanny", "--local-directory", str(self._folder))
        return self._start("worker", self.address, *options, environment=environment)

    def close(self) -> None:
        for process in reversed(self._started):
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()

    def _start(self, *arguments: str, environment: Mapping[str, str] | None = None) -> psutil.Popen:
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        with (self._folder / "dask.log").open("ab") as log:
            process = psutil.Popen(
                command, cwd=self._folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._started.append(process)
        return process
