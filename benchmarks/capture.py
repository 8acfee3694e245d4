"""Writing a model as an exact conic program, against CVXPY's own compilation of it for Clarabel."""

import time
import warnings
from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import Any

import cvxpy as cp
import numpy as np

from benchmarks.gallery import MODELS
from benchmarks.measure import Figure
from harness.cvx import capture

PEER = "CVXPY's get_problem_data"
LARGE = {
    "lasso": 400,
    "portfolio": 700,
    "portfolio_with_risk_limit": 400,
    "discrete_lyapunov": 25,
    "model_predictive_control": 100,
}


def figures(quick: bool) -> Iterator[Figure]:
    size, repeats = (3, 1) if quick else (20, 3)
    warnings.simplefilter("ignore")  # CVXPY's, about its approximations
    _times(MODELS["portfolio"], 3, 1)  # the imports
    ours, theirs = zip(*(_times(build, size, repeats) for build in MODELS.values()), strict=True)
    what = f"Capturing the gallery's {len(MODELS)} models at size {size}, geometric mean"
    yield Figure(what, geometric_mean(ours), PEER, geometric_mean(theirs), goal=1.0)
    for name, size in {} if quick else LARGE.items():
        seconds, peer_seconds = _times(MODELS[name], size, repeats)
        yield Figure(f"Capturing {name} at size {size}", seconds, PEER, peer_seconds)
    seconds, peer_seconds = _times(_divided_residual, 10 * size, repeats)
    yield Figure(f"Capturing (A @ x - b) / 7, A {30 * size} x {10 * size}", seconds, PEER, peer_seconds)


def _divided_residual(size: int) -> Any:
    rng, x = np.random.default_rng(0), cp.Variable(size)
    residual = rng.standard_normal((3 * size, size)) @ x - rng.standard_normal(3 * size)
    return cp.Problem(cp.Minimize(cp.sum_squares(residual / 7)))


def _times(build: Callable[[int], Any], size: int, repeats: int) -> tuple[float, float]:
    def timed(work: Callable[[Any], object]) -> float:
        problem = build(size)  # a fresh one, since CVXPY keeps what it compiled
        started = time.process_time()
        work(problem)
        return time.process_time() - started

    def best(work: Callable[[Any], object]) -> float:
        return min(timed(work) for _ in range(repeats))

    return best(capture), best(lambda problem: problem.get_problem_data("CLARABEL"))
