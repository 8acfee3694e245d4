"""Each atom and constraint against CVXPY's own solve, and against its own numerical value."""

import cvxpy as cp
import numpy as np
import pytest

from benchmarks.gallery import MODELS
from harness.cvx import NotConvexError, capture, compiler, constraints
from harness.errors import InputError
from tests.cvx.cases import AFFINE, CONSTRAINTS, CURVED, HERMITIAN, UNSOLVED, built
from tests.cvx.support import solved

pytestmark = pytest.mark.filterwarnings("ignore")  # CVXPY's, about deprecated atoms and its approximations


def valued(node):
    """The inner variables of a partial optimum have no value."""
    return [each for each in node.variables() if each.value is not None]


def distance(node):
    """Hold each variable near its value."""
    return sum(cp.sum_squares(cp.vec(each - each.value, order="F")) for each in valued(node))


def weighted(expression):
    weights = np.random.default_rng(2).uniform(0.5, 1, expression.shape)
    return cp.sum(cp.multiply(weights if expression.is_convex() else -weights, expression))


@pytest.mark.parametrize("case", AFFINE + CURVED + UNSOLVED)
def test_an_atom_has_its_value_at_a_point_also_inside_a_constraint(case):
    total, bound = weighted(built(case)), cp.Variable()
    held = [each == each.value for each in valued(total)]
    assert solved(cp.Problem(cp.Minimize(bound), [total <= bound, *held])).value == pytest.approx(
        total.value, rel=2e-6, abs=2e-6
    )


@pytest.mark.parametrize("case", CURVED)
def test_an_atom_has_the_optimum_that_cvxpy_finds(case):
    total = weighted(built(case))
    problem = cp.Problem(cp.Minimize(total + 2 * distance(total)))
    assert solved(problem).value == pytest.approx(problem.solve("CLARABEL"), rel=2e-6, abs=2e-6)


@pytest.mark.parametrize("case", CONSTRAINTS)
def test_a_projection_on_a_constraint_is_the_one_that_cvxpy_finds(case):
    constraint = built(case)
    problem = cp.Problem(cp.Minimize(distance(constraint)), [constraint])
    ours = solved(problem)
    assert ours.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-6) and ours.value > 0.01
    for variable in problem.variables():
        assert ours.variables[variable.id] == pytest.approx(variable.value, abs=1e-3)
    if type(constraint).__name__ in ("Equality", "Inequality", "NonNeg", "Zero", "PSD"):
        assert ours.multipliers[0] == pytest.approx(constraint.dual_value, abs=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_of_the_gallery_has_the_optimum_that_cvxpy_finds(name):
    problem = MODELS[name](4)
    assert solved(problem).value == pytest.approx(problem.solve("CLARABEL"), rel=1e-6, abs=1e-7)


def test_the_trace_of_a_hermitian_inverse_is_the_sum_of_the_inverse_eigenvalues():
    x = cp.Variable((3, 3), hermitian=True)
    problem = cp.Problem(cp.Minimize(cp.tr_inv(x)), [x == (HERMITIAN + HERMITIAN.conj().T) / 2])
    assert solved(problem).value == pytest.approx((1 / np.linalg.eigvalsh(HERMITIAN)).sum())


def descendants(kind):
    children = {child for child in kind.__subclasses__() if child.__module__.startswith("cvxpy.")}
    return children.union(*map(descendants, children))


def classes_in(node):
    return {type(node).__name__}.union(*map(classes_in, getattr(node, "args", ())))


def test_every_class_of_cvxpy_is_either_tested_or_refused_by_name():
    bases = """
        AffAtom Atom AxisAtom BinaryOperator Cone Elementwise Leaf LogicExpression UnaryOperator Wrap
        _NaryLogicExpression CallbackParam Constant Parameter Variable
    """
    known = {kind.__name__ for kind in descendants(cp.Expression) | descendants(cp.Constraint)} - set(
        bases.split()
    )
    supported, refused = {*compiler.ATOMS, *constraints.RULES}, {*compiler.NOT_DCP, *compiler.UNTREATED}
    assert supported | refused == known and not supported & refused
    assert supported <= set().union(
        *(classes_in(built(case)) for case in AFFINE + CURVED + UNSOLVED + CONSTRAINTS)
    )


@pytest.mark.parametrize(
    ("case", "name", "kind"),
    [
        ("cp.ceil(t)", "ceil", NotConvexError),
        ("cp.prod(p)", "Prod", NotConvexError),
        ("cp.quantum_rel_entr(S, S)", "quantum_rel_entr", InputError),
        ("cp.von_neumann_entr(S, (2, 2))", "quad_approx", InputError),
        ("cp.suppfunc(p, [p <= 1])(x)", "SuppFuncAtom", InputError),
        ("type('abs', (cp.abs,), {'__module__': 'mine'})(t)", "abs", InputError),
        ("cp.FiniteSet(t, [1, 2])", "FiniteSet", NotConvexError),
        ("cp.RelEntrConeQuad(p, n, x, 2, 2)", "RelEntrConeQuad", InputError),
    ],
)
def test_what_cannot_be_treated_is_refused_with_its_name_and_place(case, name, kind):
    node = built(case)
    constraint = node if isinstance(node, cp.Constraint) else node <= 1
    with pytest.raises(InputError, match=rf"^constraints\[1\]: .*`{name}`") as refusal:
        capture(cp.Problem(cp.Minimize(0), [cp.Variable() >= 0, constraint]))
    assert refusal.type is kind
