"""The native solver for programs in a vector, with linear and semidefinite constraints."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from harness.arrays import Array, Sparse
from harness.forms.cones import VectorProgram
from harness.forms.solution import INFEASIBLE, SOLVED, UNBOUNDED, Kernels, Solution
from harness.forms.units import Units, has_uneven_lines
from harness.solvers.general import iteration_limit
from harness.solvers.interior.blocks import Blocks
from harness.solvers.interior.diagonal import by_low_rank_factor
from harness.solvers.interior.exposing import dual_face, hidden_face, primal_face
from harness.solvers.interior.path import Allowance, CentralPath, follow
from harness.solvers.interior.scaled import ScaledPair
from harness.solvers.interior.standard import ConeRows, Form, Pair, Point, SymmetricEntries, smaller_form
from harness.solvers.protocol import DEFAULT_ACCURACY, NotApplicableError, Settings

STEPS, STEP_SECONDS, OPERATION_SECONDS = 18, 3e-4, 3e-11
MOST_UNKNOWNS = 20_000  # their Schur complement and the factor of their Gram matrix take 6.4 GB


@np.errstate(all="ignore")
def solve(program: VectorProgram, settings: Settings) -> Solution:
    """The method starts from multiples of I and measures by norms, so the lines must be of one size."""
    allowance = Allowance(settings, iteration_limit(settings))
    if has_uneven_lines(program):
        units = Units.of(program).if_needed()
        return units.unscaled(_answer(units.scaled(program), allowance))
    return _answer(program, allowance)


def _answer(program: VectorProgram, allowance: Allowance) -> Solution:
    rows = ConeRows(program)
    form = smaller_form(rows)
    if form.unknowns > MOST_UNKNOWNS:
        raise NotApplicableError(f"native takes {MOST_UNKNOWNS:,} unknowns, and this has {form.unknowns:,}")
    answers = _Answers(program, rows, form, _solved(form.pair(), allowance))
    return replace(answers.best(), iterations=allowance.iterations)


def expected_seconds(program: VectorProgram) -> float:
    """Return a rough time for `solve`, from the program's sizes; infinity if it does not take the program."""
    try:
        rows = ConeRows(program)
    except NotApplicableError:
        return math.inf
    form = smaller_form(rows)
    unknowns, entries = float(form.unknowns), float((rows.row < rows.semidefinite_entries).sum())
    free = len(rows.shift) - rows.conic if form.is_image else rows.size + unknowns - len(rows.shift)
    entries = entries if form.is_image else len(rows.row) - rows.size + free
    cubes, squares = (float((rows.orders**power).sum()) for power in (3.0, 2.0))
    schur = min(100.0 * entries**2, unknowns * (4 * cubes + 2 * unknowns * squares))
    operations = unknowns**2 * (unknowns / 3 + 100 + (600 + 4 * free) * (free > 0)) + 30 * cubes + schur
    return math.inf if unknowns > MOST_UNKNOWNS else STEPS * (STEP_SECONDS + OPERATION_SECONDS * operations)


def _solved(pair: Pair, allowance: Allowance) -> CentralPath:
    if not pair.order:  # the method needs a cone
        first = np.zeros(1, np.intp)
        pair = replace(pair, order=1, cost=SymmetricEntries(first, first, first, np.ones(1)))
    blocks = Blocks(pair)
    if (face := primal_face(pair, blocks) or dual_face(pair, blocks)) is not None:
        return face.lifted(_solved(face.reduced, allowance))
    if (path := by_low_rank_factor(pair, blocks, allowance)) is not None:
        return path
    path = follow(scaled := ScaledPair(pair, blocks), allowance)
    is_wanted = path.claim in SOLVED and allowance.settings.accuracy <= DEFAULT_ACCURACY
    if path.is_x_feasible or not is_wanted or (hidden := hidden_face(pair, scaled, allowance)) is None:
        return path
    on_face = hidden.lifted(_solved(hidden.reduced, allowance))
    return _with_x_of(on_face, path) if on_face.claim in SOLVED else path


def _with_x_of(on_face: CentralPath, path: CentralPath) -> CentralPath:
    """Z has an interior as it is, and its iterates are better than those lifted from a hidden face."""

    def joined(x: Callable[[], Point], z: Callable[[], Point]) -> Point:
        return replace(z(), x=(own := x()).x, w=own.w)

    points = [partial(joined, *makers) for makers in zip(on_face.points, path.points, strict=False)]
    best = replace(path.best, x=on_face.best.x, w=on_face.best.w)
    return replace(path, best=best, points=list(points), x_kernel=on_face.x_kernel)


def _on_first(kernel: Sparse, lines: int) -> Array:
    """Return the vectors' parts on so many lines, without those that are zero there."""
    parts = kernel[:, :lines]
    return np.asarray(parts[np.diff(parts.indptr) > 0].toarray())


class _Answers:
    """A path of the pair, in the program's own terms."""

    def __init__(self, program: VectorProgram, rows: ConeRows, form: Form, path: CentralPath) -> None:
        self._program, self._rows, self._form, self._path = program, rows, form, path
        self._claim = path.claim if form.is_image else path.claim.opposite

    @cached_property
    def _places(self) -> Array:
        """Where the rows are in a flat array; just past its end for those between blocks, which are zero."""
        rows, blocks = self._rows, self._path.blocks
        places = blocks.places(rows.left, rows.right)
        places[blocks.block[rows.left] != blocks.block[rows.right]] = blocks.size
        return places

    @np.errstate(all="ignore")
    def _of(self, point: Point, *, is_ray: bool = False) -> Solution:
        x, z = (np.append(flat, 0.0)[self._places] for flat in (point.x, point.z))
        vector, duals = self._form.answer(x, point.w, point.y, z, is_ray=is_ray)
        value = float(self._rows.cost @ vector) + self._program.constant
        return Solution(self._claim, vector, self._rows.multipliers(duals), value)

    def _earlier(self) -> Iterator[Solution]:
        return (self._of(make()) for make in self._path.points)

    def best(self) -> Solution:
        path, lines = self._path, self._rows.semidefinite_lines
        kernels = [
            None if each is None else _on_first(each, lines) for each in (path.z_kernel, path.x_kernel)
        ]
        is_ray = self._claim in INFEASIBLE or self._claim in UNBOUNDED
        found = self._of(path.best, is_ray=is_ray)
        if self._claim in INFEASIBLE:
            found = Solution(self._claim, multipliers=found.multipliers)
        elif self._claim in UNBOUNDED:
            found = Solution(self._claim, ray=found.point)
        return replace(
            found, iterates=self._earlier, kernels=Kernels(*kernels[:: 1 if self._form.is_image else -1])
        )
