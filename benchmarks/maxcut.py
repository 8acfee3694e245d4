"""The max-cut plug-in: `native` against the fastest CVXPY solver, on Gset graphs where they are at hand.

SDPA's time includes the check of residuals that its Python package runs after every solve.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measure import Figure
from benchmarks.solving import Case, race, timed_to_width
from harness.data.dataset import Dataset
from harness.data.loading import load
from harness.data.source import Source
from harness.plugins.loading import activate, read_plugin
from harness.solvers import SOLVERS
from harness.suite.shipped import shipped_suites

PEERS = ("sdpa", "mosek", "cvxopt", "scs", "clarabel")
GOAL = 2.0
WIDTH = 1e-6
PEER_SECONDS = 60.0
TRIAL_NODES = 60


def figures(quick: bool) -> Iterator[Figure]:
    activate([read_plugin(shipped_suites()["maxcut"].parent / "plugins" / "maxcut.py")])
    nodes = TRIAL_NODES // 2 if quick else TRIAL_NODES
    peer = _fastest_peer(nodes)
    for name, graph in _graphs(quick):
        case = Case("maxcut", graph, {})
        figure = race(f"max-cut bound, {name}", case, peer, goal=GOAL, width=WIDTH, seconds=PEER_SECONDS)
        yield replace(figure, note=f"{figure.note}; {peer} was the fastest peer on {nodes} nodes")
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
