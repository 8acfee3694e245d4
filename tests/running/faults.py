"""A plug-in whose solver and generator really do what `fault` says."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from harness.forms.solution import Claim, Solution
from harness.plugin import register_format, register_generator, register_solver
from harness.solvers.protocol import NotApplicableError, Solver

C = ctypes.PyDLL(None)  # its calls keep the interpreter's lock, so no thread of the worker can intervene
HOARD = []


def hang():
    C.puts(b"iteration 7 \x1b[2J")
    while True:
        C.sleep(1000)


def hang_with_a_child():
    child = subprocess.Popen(["sleep", "1000"])
    Path(os.environ["FAULTY_PIDS"]).write_text(f"{os.getpid()} {child.pid}\n")
    hang()


def segfault():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    C.puts(b"factorising")
    ctypes.string_at(0)


def devour():
    for _ in range(100):  # bounded, in case the limit is not enforced
        HOARD.append(np.ones(2**20))
        time.sleep(0.005)
    hang()


def devour_in_a_child():
    subprocess.run([sys.executable, "-c", "import time; held = b'x' * (200 << 20); time.sleep(1000)"])


def chatter():
    for _ in range(5000):
        C.puts(b"a long line of a solver's log, many more of which than a pipe can hold")
    print("and one on standard error", file=sys.stderr)


def suspend():
    """Be suspended for a second, the first time only."""
    if len(Path(os.environ["FAULTY_LOG"]).read_text().splitlines()) == 1:
        subprocess.Popen(["sh", "-c", f"kill -STOP {os.getpid()}; sleep 1; kill -CONT {os.getpid()}"]).wait()


def refuse():
    raise NotApplicableError("not this kind of program")


def require_two_threads():
    from threadpoolctl import threadpool_info

    assert {pool["num_threads"] for pool in threadpool_info()} == {min(2, len(os.sched_getaffinity(0)))}


def slower_each_time():
    HOARD.append(None)
    time.sleep(0.05 * len(HOARD))


FAULTS = {
    "none": lambda: None,
    "hang": hang,
    "hang_with_a_child": hang_with_a_child,
    "segfault": segfault,
    "exit": lambda: os._exit(0),
    "raise": lambda: 1 / 0,
    "devour": devour,
    "devour_in_a_child": devour_in_a_child,
    "spike": lambda: np.ones(100 * 2**17),
    "leak": lambda: HOARD.append(np.ones(100 * 2**17)),
    "chatter": chatter,
    "suspend": suspend,
    "refuse": refuse,
    "require_two_threads": require_two_threads,
    "slower_each_time": slower_each_time,
}


@register_solver
class Faulty(Solver):
    """Commits its fault and then, if it still can, solves PCA's relaxation. Each call is logged."""

    name = "faulty"

    def version(self):
        return os.environ.get("FAULTY_VERSION", "1")

    def unavailable(self):
        return os.environ.get("FAULTY_UNAVAILABLE")

    def warm_up(self):
        time.sleep(float(os.environ.get("FAULTY_WARM_UP", 0)))

    def solve(self, form, settings, start=None):
        fault = settings.options.get("fault", "none")
        if "FAULTY_LOG" in os.environ:
            with open(os.environ["FAULTY_LOG"], "a") as log:
                log.write(f"{fault} {os.getpid()}\n")
        time.sleep(settings.options.get("sleep", 0))
        FAULTS[fault]()
        values, vectors = np.linalg.eigh(form.cost.mid)
        basis = vectors[:, -form.k :]
        return Solution(Claim.OPTIMAL, basis @ basis.T, value=values[-form.k :].sum())


@register_generator
def faulty_data(rng, *, fault: str):
    FAULTS[fault]()
    return rng.standard_normal((6, 3))


@register_format("growing")
def read_and_grow(path):
    """Reads a file to which, if it says so, somebody is still writing."""
    with open(os.environ["FAULTY_LOG"], "a") as log:
        log.write(f"read {os.getpid()}\n")
    if path.read_text() == "unfinished":
        path.write_text("finished")
    return np.diag([3.0, 2.0, 1.0])
