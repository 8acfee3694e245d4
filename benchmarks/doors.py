"""Every problem through every door, at a usual size and at ten times that size.

The peer is one solve of the same relaxation through CVXPY, which rounds and proves nothing. Against a whole
process of ours, it is charged for importing CVXPY too.
"""

import json
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import harness
from benchmarks.measure import Figure, best_time
from benchmarks.processes import TIGHTNESS, peak_mb_of, seconds_of
from benchmarks.solving import Case, generated, timed
from harness.problems import PROBLEMS

SEED = 7007
PEER_SECONDS = 15.0
GROWTH = 10


@dataclass(frozen=True)
class Door:
    """`usual` is a size in `unit`s. `keys` are the problem's."""

    problem: str
    usual: int
    unit: str
    data: Mapping[str, Any]
    keys: Mapping[str, Any] = field(default_factory=dict)
    peer: str = "scs"

    def sized(self, size: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the data's keys and the problem's."""
        if self.unit == "bins":
            return {}, {"counts": [index * index % 37 for index in range(size)]}
        shapes = {"columns": {"rows": 4 * size, "cols": size}, "variables": {"rows": size // 2, "cols": size}}
        return {**self.data, **shapes.get(self.unit, {"rows": size})}, dict(self.keys)


DOORS = (
    Door("pca", 30, "columns", {"generator": "spiked"}, {"k": 4}),
    Door(
        "kmeans", 25, "points", {"generator": "balls", "cols": 3, "clusters": 3, "separation": 2.4}, {"k": 3}
    ),
    Door("spectral_clustering", 24, "nodes", {"generator": "block_model", "clusters": 3}, {"k": 3}),
    Door("sparse_pca", 18, "columns", {"generator": "sparse_spiked", "support": 6}, {"nonzeros": 6}),
    Door(
        "sparse_subspace",
        18,
        "columns",
        {"generator": "sparse_spiked", "support": 5, "spikes": 2},
        {"k": 2, "penalty": 0.15, "relative": True},
    ),
    Door("ica", 2000, "samples", {"generator": "mixed_sources", "cols": 7, "source": "mixed"}),
    Door("lp", 40, "variables", {"generator": "random_lp"}, peer="highs"),
    Door("qp", 40, "variables", {"generator": "random_qp"}, peer="clarabel"),
    Door("svm", 300, "points", {"generator": "gaussian_mixture", "cols": 8}, peer="clarabel"),
    Door("histogram", 50, "bins", {}, peer="clarabel"),
)


def figures(quick: bool) -> Iterator[Figure]:
    importing = seconds_of("-c", "import cvxpy", repeats=3)
    for door in DOORS[:1] if quick else DOORS:
        with tempfile.TemporaryDirectory() as folder:
            usual = list(_through_each(door, door.usual, Path(folder, "usual"), importing))
            larger = _through_each(door, GROWTH * door.usual, Path(folder, "larger"), importing)
            for small, large in zip(usual, larger, strict=True):
                yield _with_growth(small, large, door)


def _with_growth(small: Figure, large: Figure, door: Door) -> Figure:
    growth = f"at {door.usual} {door.unit}: {small.seconds:.2g} s, ratio {small.ratio:.2g}"
    growth += f", {small.peak_mb:.0f} MB" if small.peak_mb else ""
    note = "; ".join(filter(None, (growth, large.note)))
    return Figure(large.what, large.seconds, large.peer, large.peer_seconds, None, large.peak_mb, note)


def _through_each(door: Door, size: int, folder: Path, importing: float) -> Iterator[Figure]:
    kind, (data, keys) = PROBLEMS[door.problem], door.sized(size)
    relaxation, name = kind.default_relaxations[0], f"{door.problem}, {size:,} {door.unit}"
    case = Case(door.problem, generated(SEED, **data), keys, relaxation)
    peer = timed(case, door.peer, program="" if door.peer == "scs" else "primal", seconds=PEER_SECONDS)
    capped = f"{door.peer} was stopped at its limit" if peer.status == "timeout" else ""

    def in_python() -> Any:
        return harness.check(door.problem, data or None, seed=SEED, relaxation=relaxation, **keys)

    checked = in_python()
    note = "; ".join(filter(None, (f"{checked.verdict}, {checked.proof}", capped)))
    yield Figure(f"{name}: harness.check", best_time(in_python), door.peer, peer.seconds, note=note)

    def process(what: str, *arguments: object) -> Figure:
        seconds, peak_mb = seconds_of(*TIGHTNESS, *arguments), peak_mb_of(*TIGHTNESS, *arguments)
        return Figure(f"{name}: {what}", seconds, door.peer, importing + peer.seconds, None, peak_mb)

    given = {**data, **keys, "seed": SEED, "relaxation": relaxation}
    yield process("tightness check", "check", door.problem, *map(partial(_flag, given), given))
    folder.mkdir()
    described = {"problem": door.problem, **keys, **({"data": data} if data else {})}
    suite = {"seed": SEED, "solvers": kind.default_solvers[:1], "cases": [described]}
    (folder / "suite.yaml").write_text(json.dumps(suite))
    yield process(
        "suite, all routes", folder / "suite.yaml", "--out", folder / "run", "--fresh", "--no-report"
    )
    if checked.proof == "rigorous":
        yield process("verify", "verify", folder / "run")


def _flag(keys: Mapping[str, Any], name: str) -> str:
    value = keys[name]
    return (
        f"--{name}"
        if value is True
        else f"--{name}={json.dumps(value) if isinstance(value, list) else value}"
    )
