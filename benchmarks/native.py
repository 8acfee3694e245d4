"""Every SDP with terms, from order 100 up: `native` against the fastest CVXPY solver, to the same width.

On max-cut that is an interior-point method. Elsewhere it is SCS: the interior-point methods' dense system has
thousands of rows there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

import numpy as np

from benchmarks.measure import Figure
from benchmarks.solving import Case, Timing, generated, timed, timed_to_width
from harness.data.dataset import Dataset
from harness.plugins.loading import activate, read_plugin
from harness.solvers import SOLVERS
from harness.suite.shipped import shipped_suites

SEED = 31415
WIDTH = 1e-5
MEAN_GOAL = 10.0
PEER_SECONDS = 4.0
PEER_MULTIPLE = 15.0  # a peer may always take this many times as long as `native`
QUICK_PEER_SECONDS = 0.5


@dataclass(frozen=True)
class Race:
    problem: str
    name: str
    ours: Timing
    peer: str
    theirs: Timing

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds

    def __str__(self) -> str:
        text = f"{self.name}: {self.ratio:.0f}"
        if self.theirs.width > WIDTH:
            text += f" or more ({self.peer} stopped at {self.theirs.width:.0e})"
        if self.ours.width > WIDTH:
            text += f" (native stopped at {self.ours.width:.0e})"
        return text


def figures(quick: bool) -> Iterator[Figure]:
    activate([read_plugin(shipped_suites()["maxcut"].parent / "plugins" / "maxcut.py")])
    every = []
    for problem, cases in _cases().items():
        races = [_race(name, case, quick) for name, case in cases[: 1 if quick else None]]
        every += races
        yield _figure(f"{problem} to a certified width of {WIDTH:.0e}, geometric mean", races, MEAN_GOAL)
    worst = min(every, key=lambda race: race.ratio)
    yield _figure(f"the worst of those instances ({worst.problem})", [worst], 1.0)
    activate([])


def _race(name: str, case: Case, quick: bool) -> Race:
    ours = timed_to_width(case, "native", WIDTH, 60, WIDTH)
    if ours.seconds < 1:
        ours = timed(case, "native", accuracy=ours.accuracy, repeats=3)
    seconds = QUICK_PEER_SECONDS if quick else max(PEER_SECONDS, PEER_MULTIPLE * ours.seconds)
    timings = {peer: timed_to_width(case, peer, WIDTH, seconds, WIDTH) for peer in _peers(case)}
    peer = min(timings, key=lambda peer: timings[peer].seconds)
    return Race(case.problem, name, ours, peer, timings[peer])


def _peers(case: Case) -> list[str]:
    interior = ("sdpa", "mosek") if case.problem == "maxcut" else ()
    return [peer for peer in interior if SOLVERS[peer].unavailable() is None] or ["scs"]


def _figure(what: str, races: list[Race], goal: float) -> Figure:
    return Figure(
        what,
        geometric_mean(race.ours.seconds for race in races),
        " or ".join(sorted({race.peer for race in races})),
        geometric_mean(race.theirs.seconds for race in races),
        goal,
        note="; ".join(map(str, races)),
    )


def _cases() -> dict[str, list[tuple[str, Case]]]:
    """Return named cases by problem, the smallest first."""
    draw = partial(generated, SEED)
    mixture = partial(draw, generator="gaussian_mixture")
    blocks = partial(draw, generator="block_model")
    spiked = partial(draw, generator="sparse_spiked")
    sources = partial(draw, generator="mixed_sources", rows=5000)
    table: dict[str, list[tuple[str, Dataset, dict[str, object]]]] = {
        "kmeans": [
            ("100 points apart", mixture(rows=100, cols=3, clusters=3, separation=6), {"k": 3}),
            ("150 on moons", draw(generator="moons", rows=150), {"k": 2}),
            ("200 overlapping", mixture(rows=200, cols=8, clusters=5, separation=4), {"k": 5}),
        ],
        "spectral_clustering": [
            ("100 nodes", blocks(rows=100, clusters=2, inside=0.5, between=0.3), {"k": 2}),
            ("120 neighbours", mixture(rows=120, cols=4, clusters=4), {"k": 4, "cut": "normalized"}),
            ("200 nodes", blocks(rows=200, clusters=4, inside=0.5, between=0.1), {"k": 4}),
        ],
        "sparse_pca": [
            ("100 spiked", spiked(rows=200, cols=100, support=10), {"nonzeros": 6}),
            ("100 of noise", draw(generator="gaussian", rows=300, cols=100), {"nonzeros": 5}),
            ("250 spiked", spiked(rows=300, cols=250, support=15, spikes=2), {"nonzeros": 12}),
        ],
        "sparse_subspace": [
            ("100 spiked", spiked(rows=200, cols=100, spikes=4), _penalised(4, 0.1)),
            ("120 of noise", draw(generator="gaussian", rows=200, cols=120), _penalised(10, 0.05)),
            ("250 spiked", spiked(rows=300, cols=250, support=15, spikes=2), _penalised(2, 0.1)),
        ],
        "ica": [
            ("14 Laplace sources", sources(cols=14, source="laplace"), {"components": 1}),
            ("16 uniform", sources(cols=16, source="uniform"), {"components": 1}),
            ("20 mixed", sources(cols=20, source="mixed"), {"components": 1}),
        ],
        "maxcut": [
            ("100 nodes", _graph(100, 0.5), {}),
            ("250 nodes", _graph(250, 0.02), {}),
            ("400 nodes", _graph(400, 0.05), {}),
        ],
    }
    return {
        problem: [(name, Case(problem, data, parameters)) for name, data, parameters in rows]
        for problem, rows in table.items()
    }


def _penalised(k: int, penalty: float) -> dict[str, object]:
    return {"k": k, "penalty": penalty, "relative": True}


def _graph(nodes: int, density: float) -> Dataset:
    upper = np.triu(np.random.default_rng(SEED).random((nodes, nodes)) < density, 1)
    return Dataset((upper | upper.T).astype(float))
