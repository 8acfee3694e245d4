"""Programs in a vector, handed to Clarabel, SCS and OSQP in their own forms."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from harness.arrays import Array, Sparse
from harness.forms.approximate import Stack
from harness.forms.cones import (
    Cone,
    Constraint,
    Exponential,
    Limits,
    PositiveSemidefinite,
    Power,
    SecondOrder,
    VectorProgram,
)
from harness.forms.conic import ConicProgram
from harness.forms.solution import INFEASIBLE, UNBOUNDED, Claim, Solution
from harness.proof.floating import FloatBall
from harness.solvers.protocol import STOP, NotApplicableError, Stopwatch

RECENT, FEW_ENTRIES = 8, 10_000  # so many programs, of this size, are kept for the next solve
CONE_ORDER = (SecondOrder, PositiveSemidefinite, Exponential, Power)  # as SCS wants them

CLARABEL_CLAIMS = {
    "Solved": Claim.OPTIMAL,
    "AlmostSolved": Claim.OPTIMAL_INACCURATE,
    "PrimalInfeasible": Claim.INFEASIBLE,
    "AlmostPrimalInfeasible": Claim.INFEASIBLE_INACCURATE,
    "DualInfeasible": Claim.UNBOUNDED,
    "AlmostDualInfeasible": Claim.UNBOUNDED_INACCURATE,
    "MaxIterations": Claim.LIMIT,
    "MaxTime": Claim.LIMIT,
    "CallbackTerminated": Claim.LIMIT,
}
CLEAN_CLAIMS = (Claim.OPTIMAL, Claim.INFEASIBLE, Claim.UNBOUNDED)
STEADIER_REGULARIZATION = 1e-7  # ten times Clarabel's own, which is the more accurate where it works
SCS_CLAIMS = {
    1: Claim.OPTIMAL,
    2: Claim.OPTIMAL_INACCURATE,
    -1: Claim.UNBOUNDED,
    -6: Claim.UNBOUNDED_INACCURATE,
    -2: Claim.INFEASIBLE,
    -7: Claim.INFEASIBLE_INACCURATE,
}
SCS_INTERRUPTED = -5
OSQP_CLAIMS = {
    "solved": Claim.OPTIMAL,
    "solved inaccurate": Claim.OPTIMAL_INACCURATE,
    "primal infeasible": Claim.INFEASIBLE,
    "primal infeasible inaccurate": Claim.INFEASIBLE_INACCURATE,
    "dual infeasible": Claim.UNBOUNDED,
    "dual infeasible inaccurate": Claim.UNBOUNDED_INACCURATE,
    "maximum iterations reached": Claim.LIMIT,
    "run time limit reached": Claim.LIMIT,
}


@dataclass(frozen=True, eq=False)
class Standard:
    """Minimise x'Px / 2 + q'x with b - Ax in K, whose first rows are zero and the next nonnegative.

    Row i is `factors[i]` times row `rows[i]` of the stack, less its limit. A semidefinite cone's entries off
    the diagonal have a factor too. Solvers need a row, so the last nonnegative one may be 1 >= 0.
    """

    program: VectorProgram
    stack: Stack
    rows: Array
    factors: Array
    matrix: Sparse
    rhs: Array
    zero: int
    nonnegative: int
    cones: list[Cone]

    @classmethod
    def of(cls, program: VectorProgram, *, by_columns: bool = False, off_diagonal: float = 2**0.5) -> Self:
        """Triangles are lower ones by rows, or `by_columns`."""
        entries = program.domain.size + sum(len(term.matrix.row) + term.cone.size for term in program.terms)
        arrange = _recently_arranged if entries <= FEW_ENTRIES else _arranged
        return cls(program, *arrange(tuple(program.terms), program.domain, by_columns, off_diagonal))

    def of_kind(self, kind: type[Cone]) -> list[Any]:
        return [cone for cone in self.cones if isinstance(cone, kind)]

    def cone_sizes(self) -> dict[str, Any]:
        """Return the cones under the names that SCS gives them."""
        return {
            "z": self.zero,
            "l": self.nonnegative,
            "q": [length for cone in self.of_kind(SecondOrder) for length in cone.lengths.tolist()],
            "s": [order for cone in self.of_kind(PositiveSemidefinite) for order in cone.orders.tolist()],
            "ep": sum(cone.count for cone in self.of_kind(Exponential)),
            "p": [exponent for cone in self.of_kind(Power) for exponent in cone.exponents.mid.tolist()],
        }

    def solution(
        self, claim: Claim, point: Any, dual: Any, value: float | None, steps: int | None, slack: Any = None
    ) -> Solution:
        """Take the solver's x, its multipliers, and its own b - Ax; None for any that it has not."""
        multipliers: tuple[Array, ...] = ()
        if dual is not None:
            signed = -np.bincount(self.rows, self.factors * np.asarray(dual), len(self.stack.shift))
            multipliers = self.stack.split(signed)
        point = None if point is None else np.asarray(point)
        solution = _solution(self.program, claim, point, multipliers, value, steps)
        if slack is None or solution.point is None or not self.cones:
            return solution
        return replace(solution, slacks=self._slacks(np.asarray(slack)))

    def _slacks(self, slack: Array) -> tuple[Array, ...]:
        """Of a row with two limits, the second slack is kept."""
        values, real = np.zeros(len(self.stack.shift)), self.factors != 0
        rows = self.rows[real]
        values[rows] = (slack - self.rhs)[real] / self.factors[real] + self.stack.shift[rows]
        return self.stack.split(values)[:-1]


def _arranged(
    terms: tuple[Constraint, ...], domain: Limits, by_columns: bool, off_diagonal: float
) -> tuple[Stack, Array, Array, Sparse, Array, int, int, list[Cone]]:
    """Return the fields of `Standard` that do not depend on the objective."""
    stack = Stack(terms, domain)
    lower, upper = stack.ends
    fixed = np.flatnonzero(stack.fixed)
    above, below = (np.flatnonzero(np.isfinite(end) & ~stack.fixed) for end in (lower, upper))
    curved = sorted(stack.curved, key=lambda pair: CONE_ORDER.index(type(pair[0])))
    spare = np.zeros(0 if len(fixed) + len(above) + len(below) + len(curved) else 1, int)
    rows, limits = [fixed, above, below, spare], [lower[fixed], lower[above], upper[below], spare]
    factors = [np.repeat([1.0, -1.0, 0.0], [len(fixed) + len(above), len(below), len(spare)])]
    for cone, span in curved:
        places, weights = np.arange(cone.size), np.ones(cone.size)
        if isinstance(cone, PositiveSemidefinite):
            if by_columns:
                places = np.concatenate([each[np.triu_indices(len(each))] for each in cone.squares()])
            weights = np.where(cone.on_diagonal[places], 1.0, off_diagonal)
        rows.append(span.start + places)
        factors.append(weights)
        limits.append(np.zeros(cone.size))
    row, factor = np.concatenate(rows), np.concatenate(factors)
    rhs = np.where(factor == 0, 1.0, factor * (stack.shift[row] - np.concatenate(limits)))
    counts = len(fixed), len(above) + len(below) + len(spare)
    return stack, row, factor, _matrix(stack, row, factor), rhs, *counts, [cone for cone, _ in curved]


_recently_arranged = lru_cache(RECENT)(_arranged)  # small programs often differ only in their cost


def _matrix(stack: Stack, rows: Array, factors: Array) -> Sparse:
    """Put A together from the entries, since each step through SciPy costs as much as a tiny solve.

    A row of the stack is in A at most once with each sign.
    """
    row, col, values = stack.entries
    places = np.full((2, len(stack.shift)), -1)
    for side, own in zip(places, (factors > 0, factors < 0), strict=True):
        side[rows[own]] = np.flatnonzero(own)
    side, entry = np.nonzero((places >= 0)[:, row])
    place = places[side, row[entry]]
    entries = values[entry] * -factors[place], (place, col[entry])
    return sparse.csc_matrix(entries, shape=(len(rows), stack.domain.size))


def _solution(
    program: VectorProgram,
    claim: Claim,
    point: Array | None,
    multipliers: tuple[Array, ...],
    value: float | None,
    steps: int | None,
) -> Solution:
    if claim in INFEASIBLE:
        return Solution(claim, multipliers=multipliers, iterations=steps)
    if claim in UNBOUNDED:
        return Solution(claim, iterations=steps, ray=point)
    if point is None:
        return Solution(claim, iterations=steps)
    return Solution(claim, point, multipliers, None if value is None else program.constant - value, steps)


def _upper_triangle(program: VectorProgram) -> Sparse:
    if program.hessian is None:
        return _zeros(program.domain.size)
    return sparse.csc_matrix(sparse.triu(program.hessian.mid))


@lru_cache(1)
def _zeros(size: int) -> Sparse:
    return sparse.csc_matrix((size, size))


def solve_clarabel(program: VectorProgram, options: dict[str, Any], start: Solution | None) -> Solution:
    import clarabel

    form, settings = Standard.of(program), clarabel.DefaultSettings()
    for name, value in {"verbose": False, **options}.items():
        if not hasattr(settings, name):
            raise TypeError(f"Clarabel has no setting `{name}`")
        setattr(settings, name, value)
    cones = [clarabel.ZeroConeT(form.zero), clarabel.NonnegativeConeT(form.nonnegative)]
    for cone in form.cones:
        match cone:
            case SecondOrder(lengths):
                cones += map(clarabel.SecondOrderConeT, lengths.tolist())
            case PositiveSemidefinite(orders):
                cones += map(clarabel.PSDTriangleConeT, orders.tolist())
            case Exponential(count):
                cones += [clarabel.ExponentialConeT()] * count
            case Power(exponents):
                cones += map(clarabel.PowerConeT, exponents.mid.tolist())
    data = _upper_triangle(program), -program.cost.mid, form.matrix, form.rhs
    watch = Stopwatch()

    def attempt() -> tuple[Claim, Any]:
        with watch:
            solver = clarabel.DefaultSolver(*data, cones, settings)
        if (stop := STOP.get()) is not None:
            # Not a lambda: an exception sent to this thread would arrive in it, and be printed and lost.
            solver.set_termination_callback(partial(getattr, stop, "requested"))
        with watch:
            found = solver.solve()
        return CLARABEL_CLAIMS.get(str(found.status), Claim.GAVE_UP), found

    claim, found = attempt()
    added: tuple[tuple[str, object], ...] = ()
    steps, has_stalled = found.iterations, claim not in (*CLEAN_CLAIMS, Claim.LIMIT)
    if has_stalled and not form.cones and "static_regularization_constant" not in options:
        # Equations and free variables have no pivot but the regularisation, so factors can lose all digits.
        settings.static_regularization_constant = STEADIER_REGULARIZATION
        settings.time_limit -= found.solve_time
        second, again = attempt()
        steps += again.iterations
        if second in CLEAN_CLAIMS:
            claim, found = second, again
            added = (("static_regularization_constant", STEADIER_REGULARIZATION),)
    solution = form.solution(claim, found.x, found.z, found.obj_val, steps, found.s)
    return replace(solution, seconds=watch.seconds, added_options=added)


def solve_scs(program: VectorProgram, options: dict[str, Any], start: Solution | None) -> Solution:
    import scs

    form = Standard.of(program, by_columns=True)
    data = {"A": form.matrix, "b": form.rhs, "c": -program.cost.mid}
    if program.hessian is not None:
        data["P"] = _upper_triangle(program)
    earlier: Any = start and start.state
    if earlier:
        options = {"scale": earlier["info"]["scale"], **options}
    guess, watch = {name: earlier[name] for name in "xys"} if earlier else {"warm_start": False}, Stopwatch()
    with watch:
        found = scs.SCS(data, form.cone_sizes(), **{"verbose": False, **options}).solve(**guess)
    info = found["info"]
    if info["status_val"] == SCS_INTERRUPTED:
        raise KeyboardInterrupt
    claim = SCS_CLAIMS.get(info["status_val"], Claim.GAVE_UP)
    solution = form.solution(claim, found["x"], found["y"], info["pobj"], info["iter"], found["s"])
    return replace(solution, state=found, seconds=watch.seconds)


def limited_rows(stack: Stack) -> tuple[Array, Array, Array]:
    """Mark the rows that OSQP gets, and return their limits."""
    if stack.curved:
        raise NotApplicableError("osqp takes linear constraints only")
    limited = np.isfinite(stack.ends[0]) | np.isfinite(stack.ends[1])
    limited[0] = True  # it needs a row
    lower, upper = ((end - stack.shift)[limited] for end in stack.ends)
    return limited, lower, upper


def solve_osqp(program: VectorProgram, options: dict[str, Any], start: Solution | None) -> Solution:
    import osqp

    stack = Stack(program.terms, program.domain)
    limited, lower, upper = limited_rows(stack)
    solver, matrix = osqp.OSQP(algebra="builtin"), sparse.csc_matrix(stack.matrix[limited])
    earlier: Any = start and start.state
    if earlier:
        options = {"rho": earlier.info.rho_estimate, **options}
    data, watch = (_upper_triangle(program), -program.cost.mid, matrix, lower, upper), Stopwatch()
    with watch:
        solver.setup(*data, **{"verbose": False, **options})
        if earlier:
            solver.warm_start(earlier.x, earlier.y)
        found = solver.solve(raise_error=False)
    if found.info.status == "interrupted":
        raise KeyboardInterrupt
    claim, multipliers = OSQP_CLAIMS.get(found.info.status, Claim.GAVE_UP), np.zeros(len(limited))
    multipliers[limited] = found.prim_inf_cert if claim in INFEASIBLE else found.y
    point = found.dual_inf_cert if claim in UNBOUNDED else found.x
    solution = _solution(program, claim, point, stack.split(multipliers), found.info.obj_val, found.info.iter)
    return replace(solution, state=found, seconds=watch.seconds)


def least_program() -> VectorProgram:
    """Return max x over x <= 1, for a solver to warm up on."""
    return ConicProgram(
        FloatBall.exact(np.ones(1)), Limits.between(np.full(1, -np.inf), np.ones(1), FloatBall)
    )


DIRECT = {"clarabel": solve_clarabel, "scs": solve_scs, "osqp": solve_osqp}
