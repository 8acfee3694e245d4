"""The painter's process: load matplotlib, wait for the order, and draw it on the cores at hand."""

import gc
import multiprocessing
import os
import pickle
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from harness.report.charts import Chart

MOST_PROCESSES = 4


def shares(charts: Mapping[Path, Chart], count: int) -> list[dict[Path, Chart]]:
    """Divide the work evenly. A figure costs about as much as one more of its plots."""
    divided: list[dict[Path, Chart]] = [{} for _ in range(max(1, min(count, len(charts))))]
    for path, chart in sorted(charts.items(), key=lambda item: -len(item[1].plots)):
        min(divided, key=lambda share: sum(1 + len(own.plots) for own in share.values()))[path] = chart
    return divided


def main() -> None:
    gc.disable()  # imports make no garbage, and collecting during them costs a tenth of their time
    from harness.report.drawing import save

    for backend in ("agg", "pdf"):
        import_module(f"matplotlib.backends.backend_{backend}")
    gc.freeze()
    gc.enable()
    charts = pickle.load(sys.stdin.buffer)  # from the parent process, never from a file
    # Forking spares the imports. It is safe on Linux, in this fresh process with its one thread.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    own, *others = shares(charts, min(cores, MOST_PROCESSES))
    forks = [multiprocessing.get_context("fork").Process(target=save, args=(share,)) for share in others]
    for fork in forks:
        fork.start()
    save(own)
    for fork in forks:
        fork.join()
    sys.exit(any(fork.exitcode for fork in forks))


if __name__ == "__main__":
    main()
