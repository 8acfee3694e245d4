"""A worker as its parent sees it: a fresh interpreter that neither outlives it nor reaches the terminal."""

import fcntl
import os
import pickle
import selectors
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import filterfalse
from multiprocessing.connection import Pipe

import psutil

from harness.execution.messages import LENGTH, STAMP, Reply

THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS", "RAYON_NUM_THREADS",
)  # fmt: skip
START = """
import sys
from harness import startup
startup.begin()
startup.trim_imports()
from harness.execution.worker import main
main(*map(int, sys.argv[1:]))
"""
# A worker stuck in C cannot notice that its parent is gone. This shell leads the worker's process group,
# waits for the end of a pipe that only the parent holds, and then kills the group.
WATCHDOG = ("/bin/sh", "-c", "read line; kill -s KILL 0")
TAIL_BYTES = 500
PIPE_BYTES = 1 << 16
# Room for a usual batch; a worker whose journal is full waits for the next poll. Linux by default allows all
# of a user's pipes 64 MB together, and beyond that makes each new one tiny.
JOURNAL_BYTES = 1 << 18


class Process:
    def __init__(self, threads: int | None) -> None:
        self._tail = self._unread = b""
        self._has_output = False
        self._watchdog = subprocess.Popen(
            WATCHDOG,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.connection, theirs = Pipe()
        self._output, printed = os.pipe()
        self._stamps, stamped = os.pipe()
        self._journal, journalled = os.pipe()
        with suppress(OSError, AttributeError):
            fcntl.fcntl(journalled, fcntl.F_SETPIPE_SZ, JOURNAL_BYTES)
        passed = theirs.fileno(), stamped, journalled, self._output
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", START, *map(str, passed)],
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            pass_fds=passed,
            process_group=self._watchdog.pid,
            env=_environment(threads),
        )
        theirs.close()
        for ours, its in ((self._output, printed), (self._stamps, stamped), (self._journal, journalled)):
            os.set_blocking(ours, False)
            os.close(its)
        self._watched = psutil.Process(self._child.pid)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self.connection, selectors.EVENT_READ)
        self._selector.register(self._output, selectors.EVENT_READ)

    def alive(self) -> bool:
        return self._child.poll() is None

    def wait(self, seconds: float) -> bool:
        """Wait for output or a message; return whether a message, or the connection's end, has come."""
        ready = {key.fd for key, _ in self._selector.select(seconds)}
        self._has_output = self._output in ready
        return self.connection.fileno() in ready

    def take_output(self) -> None:
        """Take in what was printed, if the last `wait` has found any."""
        if not self._has_output:
            return
        with suppress(BlockingIOError, KeyError):
            if printed := os.read(self._output, PIPE_BYTES):
                self._tail = (self._tail + printed)[-TAIL_BYTES:]
            else:
                self._selector.unregister(self._output)

    def last_output(self) -> str:
        """Return the end of what was printed since the last call, as one line of harmless characters."""
        tail, self._tail = self._tail.decode(errors="replace"), b""
        lines = ("".join(filter(str.isprintable, line.expandtabs(1))).strip() for line in tail.splitlines())
        return " | ".join(line for line in lines if line)

    def journal(self) -> list[Reply]:
        """Return the replies since the last call."""
        with suppress(BlockingIOError):
            while written := os.read(self._journal, PIPE_BYTES):
                self._unread += written
        replies, unread, start = [], self._unread, LENGTH.size
        while start <= len(unread):
            if (end := start + LENGTH.unpack_from(unread, start - LENGTH.size)[0]) > len(unread):
                break
            replies.append(pickle.loads(unread[start:end]))
            start = end + LENGTH.size
        self._unread = unread[start - LENGTH.size :]
        return replies

    def last_stamp(self) -> tuple[float, bool, int] | None:
        """Return the newest STAMP since the last call."""
        with suppress(BlockingIOError):
            if stamps := os.read(self._stamps, PIPE_BYTES // STAMP.size * STAMP.size):
                return STAMP.unpack(stamps[-STAMP.size :])
        return None

    def resident(self) -> int:
        return _resident(self._watched)

    def activity(self) -> tuple[float, bool]:
        """Return the processor time used so far, and whether the worker sleeps of its own accord."""
        with suppress(psutil.Error):
            return sum(self._watched.cpu_times()[:2]), self._watched.status() == psutil.STATUS_SLEEPING
        return 0.0, True

    def resident_in_children(self) -> int:
        """Return the bytes of the programs that the worker has started. This scans all processes.

        Its own workers are left out, since each is watched under a limit of its own.
        """
        with suppress(psutil.Error):
            return sum(
                map(_resident, filterfalse(self._is_in_a_worker, self._watched.children(recursive=True)))
            )
        return 0

    def _is_in_a_worker(self, child: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            leader = os.getpgid(child.pid)
            return leader != self._watchdog.pid and tuple(psutil.Process(leader).cmdline()) == WATCHDOG
        return False

    def ending(self) -> str:
        """Say how a worker that has hung up ended."""
        try:
            code = self._child.wait(timeout=2)
        except subprocess.TimeoutExpired:
            return "the worker closed its connection"
        self._has_output = True
        if code >= 0:
            return f"the worker exited with code {code}"
        return f"the worker was killed by signal {-code} ({signal.strsignal(-code)})"

    def kill(self) -> None:
        """End the worker and all it started. The group's number is ours until `close` reaps its leader."""
        if self._watchdog.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
                os.killpg(self._watchdog.pid, signal.SIGKILL)
        self._child.kill()

    def close(self) -> None:
        self.kill()
        self._child.wait()
        self._watchdog.communicate()
        self._selector.close()
        self.connection.close()
        for descriptor in (self._output, self._stamps, self._journal):
            os.close(descriptor)


def _environment(threads: int | None) -> dict[str, str]:
    """Return the parent's environment and import path, with this number of threads if one is given."""
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
    fixed = {"PYTHONPATH": path, "PYTHONHASHSEED": "0", "PYTHONIOENCODING": "utf-8:replace"}
    return {**os.environ, **fixed, **dict.fromkeys(THREAD_VARIABLES if threads else (), str(threads))}


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
