"""`tightness check` on small inputs, against a bare script that solves the same model with CVXPY.

Both are whole processes. The script reads its data in the quickest way, and rounds and proves nothing. It
uses the solver that CVXPY chooses when MOSEK is not installed, at its default accuracy.
"""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import families
from benchmarks.measure import Figure
from benchmarks.processes import TIGHTNESS, times_of
from harness.arrays import Array
from harness.data.bundled import wine

OPENING = "import sys\nimport cvxpy as cp\nimport numpy as np\n"
ENDING = "problem.solve(sys.argv[2])\nassert problem.status.startswith('optimal')\nprint(problem.value)\n"
TABLE = "A = np.loadtxt(sys.argv[1], delimiter=',', skiprows=1)\nA -= A.mean(axis=0)\n"
PCA = """
F = A.T @ A
X = cp.Variable(F.shape, PSD=True)
constraints = [cp.trace(X) == 2, X << np.eye(len(F))]
problem = cp.Problem(cp.Maximize(cp.trace(F / np.trace(F) @ X)), constraints)
"""
KMEANS = """
F = A @ A.T
X = cp.Variable(F.shape, PSD=True)
constraints = [cp.trace(X) == 3, cp.sum(X, axis=0) == 1, X >= 0]
problem = cp.Problem(cp.Maximize(cp.trace(F / np.trace(F) @ X)), constraints)
"""
LP = """
import highspy, scipy.sparse
highs = highspy.Highs()
highs.silent()
highs.readModel(sys.argv[1])
lp = highs.getLp()
A = scipy.sparse.csc_array((lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_))
x = cp.Variable(lp.num_col_, nonneg=True)
problem = cp.Problem(cp.Minimize(np.array(lp.col_cost_) @ x), [A @ x <= np.array(lp.row_upper_)])
"""
SDP = """
lines = open(sys.argv[1]).read().splitlines()
order, cost, entries = int(lines[2]), np.array(lines[3].split(), float), np.loadtxt(lines[4:])
F = np.zeros((len(cost) + 1, order, order))
number, _, row, column = entries[:, :4].astype(int).T
F[number, row - 1, column - 1] = F[number, column - 1, row - 1] = entries[:, 4]
x = cp.Variable(len(cost))
S = cp.reshape(x @ F[1:].reshape(len(cost), -1), (order, order), order="C") - F[0]
problem = cp.Problem(cp.Minimize(cost @ x), [S >> 0])
"""


def figures(quick: bool) -> Iterator[Figure]:
    rng = np.random.default_rng(2024)
    points = (rng.standard_normal((30, 3)) + 4 * np.repeat(np.eye(3), 10, axis=0)).round(3)
    with tempfile.TemporaryDirectory() as name:
        table = _csv(Path(name, "table.csv"), rng.standard_normal((100, 8)).round(4))
        bundled, cloud = _csv(Path(name, "wine.csv"), wine().stored()), _csv(Path(name, "cloud.csv"), points)
        mps, sdpa = _mps(Path(name, "plan.mps"), rng, 30, 40), Path(name, "theta.dat-s")
        sdpa.write_text(families.theta(families.random_graph(rng, 15, 4)))
        inputs = {
            "pca, the bundled wine": (("pca", "wine", "-k", 2), TABLE + PCA, bundled),
            "pca, a 100 x 8 CSV file": (("pca", table, "-k", 2), TABLE + PCA, table),
            "kmeans, a CSV file of 30 points": (("kmeans", cloud, "-k", 3), TABLE + KMEANS, cloud),
            "lp, a 30 x 40 MPS file": (("lp", mps), LP, mps),
            "sdp, an SDPA file of order 15": (("sdp", sdpa), SDP, sdpa),
        }
        for what, (arguments, model, file) in list(inputs.items())[: 1 if quick else None]:
            commands = (
                (*TIGHTNESS, "check", *arguments),
                ("-c", OPENING + model + ENDING, file, "CLARABEL" if model is LP else "SCS"),
            )
            yield _in_turn(f"tightness check {what}", commands, 1 if quick else 5)

        if not quick:
            mixed = _csv(Path(name, "mixed.csv"), (points - 2 * np.repeat(np.eye(3), 10, axis=0)).round(3))
            commands = (
                (*TIGHTNESS, "check", "kmeans", mixed, "-k", 3),
                ("-c", OPENING + TABLE + KMEANS + ENDING, mixed, "SCS"),
            )
            yield _in_turn("tightness check kmeans, 30 overlapping points, on to `cuts`", commands, 5)


def _in_turn(what: str, commands: tuple[tuple[object, ...], ...], repeats: int) -> Figure:
    best = np.full((2, 2), math.inf)
    for _ in range(repeats):
        best = np.minimum(best, [times_of(*command) for command in commands])
    (ours, our_cpu), (theirs, their_cpu) = best.tolist()
    return Figure(what, ours, "a CVXPY script", theirs, 1, note=f"CPU: {our_cpu:.3f} s and {their_cpu:.3f} s")


def _csv(path: Path, matrix: Array) -> Path:
    header = ",".join(f"x{column}" for column in range(matrix.shape[1]))
    np.savetxt(path, matrix, "%g", ",", header=header, comments="")
    return path


def _mps(path: Path, rng: np.random.Generator, rows: int, cols: int) -> Path:
    """Write a packing problem: the most profit from a few limited resources."""
    lines = ["NAME plan", "ROWS", " N cost", *(f" L r{row}" for row in range(rows)), "COLUMNS"]
    for col in range(cols):
        lines.append(f" x{col} cost {-rng.uniform(1, 9):.2f}")
        used = np.union1d(rng.choice(rows, 3), [col % rows])
        lines += (f" x{col} r{row} {rng.uniform(1, 9):.2f}" for row in used)
    lines += ["RHS", *(f" rhs r{row} {rng.uniform(50, 99):.1f}" for row in range(rows)), "ENDATA"]
    path.write_text("\n".join(lines) + "\n")
    return path
