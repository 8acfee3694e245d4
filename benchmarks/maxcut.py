"""The max-cut plug-in: `native` against the fastest CVXPY solver, on Gset graphs where they are at hand."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Figure
from benchmarks.solving import Case, race, timed_to_width
from harness.data.dataset import Dataset
from harness.data.loading import load
from harness.data.source import Source
from harness.solvers import SOLVERS
from harness.suite.plugins import activate, read_plugin
from harness.suite.shipped import shipped_suites

PEERS = ("sdpa", "mosek", "cvxopt", "scs", "clarabel")
GOAL = 2.0
WIDTH = 1e-6
PEER_SECONDS = 60.0
TRIAL_NODES = 60


def figures(quick: bool) -> Iterator[Figure]:
    activate([read_plugin(shipped_suites()["maxcut"].parent / "plugins" / "maxcut.py")])
    peer = _fastest_peer(TRIAL_NODES // 2 if quick else TRIAL_NODES)
    for name, graph in _graphs(quick):
        yield race(f"max-cut bound, {name}", Case("maxcut", graph, {}), peer, goal=GOAL, seconds=PEER_SECONDS)
    activate([])


def _fastest_peer(nodes: int) -> str:
    """Choose on a small graph: at 800 nodes Clarabel needs more memory than a machine has."""
    case = Case("maxcut", _random_graph(nodes), {})
    installed = [name for name in PEERS if SOLVERS[name].unavailable() is None]
    return min(installed, key=lambda name: timed_to_width(case, name, WIDTH, PEER_SECONDS).seconds)


def _graphs(quick: bool) -> Iterator[tuple[str, Dataset]]:
    folder = os.environ.get("TIGHTNESS_TEST_DATA")
    if quick or not folder:
        nodes = 100 if quick else 800
        yield f"random graph of {nodes} nodes", _random_graph(nodes)
        return
    for name in ("G11", "G14"):
        source = Source({"file": str(Path(folder, "graphs", f"{name}.txt")), "format": "gset"})
        yield name, load(source, layout=None, memory_mb=4096)


def _random_graph(nodes: int) -> Dataset:
    """Return a graph with unit weights and mean degree 12, as G14 has."""
    upper = np.triu(np.random.default_rng(nodes).random((nodes, nodes)) < 12 / nodes, 1)
    return Dataset((upper | upper.T).astype(float))
