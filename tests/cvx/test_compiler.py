"""What a model means: its variables, its domains, its bad input, and the shape of its program."""

import pickle
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.atoms.affine.wraps import nonneg_wrap
from cvxpy.transforms.partial_optimize import partial_optimize
from scipy import sparse

import harness
from benchmarks.gallery import MODELS
from harness.cvx import NotConvexError, capture
from harness.errors import InputError
from harness.forms.solution import Claim
from tests.cvx.cases import C, K, built
from tests.cvx.support import exact_program, fractions, solved

PATTERN = ([0, 1, 2], [1, 1, 0])


def nearest_semidefinite(matrix):
    values, vectors = np.linalg.eigh((matrix + matrix.conj().T) / 2)
    return vectors * values.clip(min=0) @ vectors.conj().T


@pytest.mark.parametrize(
    ("attributes", "nearest"),
    [
        ({}, C),
        ({"nonneg": True}, C.clip(min=0)),
        ({"pos": True}, C.clip(min=0)),
        ({"nonpos": True}, C.clip(max=0)),
        ({"bounds": [-0.5, None]}, C.clip(min=-0.5)),
        ({"bounds": [np.where(np.eye(3), 0, -np.inf), 0.5]}, C.clip(np.where(np.eye(3), 0, -np.inf), 0.5)),
        ({"bounds": [cp.Parameter(value=-np.inf), cp.Parameter(value=1.0) / 4]}, C.clip(max=0.25)),
        ({"symmetric": True}, (C + C.T) / 2),
        ({"symmetric": True, "nonneg": True}, (C + C.T).clip(min=0) / 2),
        ({"diag": True}, np.diag(C.diagonal())),
        ({"sparsity": PATTERN}, C * sparse.coo_array((np.ones(3), PATTERN), (3, 3)).toarray()),
        ({"PSD": True}, nearest_semidefinite(C)),
        ({"NSD": True}, -nearest_semidefinite(-C)),
        ({"complex": True}, K),
        ({"imag": True}, 1j * K.imag),
        ({"complex": True, "diag": True}, np.diag(K.diagonal())),
        ({"complex": True, "PSD": True}, nearest_semidefinite(K)),
        ({"hermitian": True}, (K + K.conj().T) / 2),
    ],
)
def test_a_variable_ranges_over_the_set_that_its_attributes_name(attributes, nearest):
    x = cp.Variable((3, 3), **attributes)
    found = solved(cp.Problem(cp.Minimize(cp.sum_squares(x - K)))).variables[x.id]
    assert found == pytest.approx(nearest, abs=1e-4) and np.iscomplexobj(found) == bool(x.is_complex())


def test_keys_are_unique_names_that_do_not_depend_on_earlier_models():
    every = [cp.Variable(name=name) for name in (None, "x", "x", "var1", "x_2", None)]
    captured = capture(cp.Problem(cp.Minimize(cp.norm(cp.hstack(every)))))
    assert [captured.keys[each.id] for each in every] == ["var2", "x", "x_3", "var1", "x_2", "var3"]


@pytest.mark.parametrize("name", ["lasso", "portfolio_with_risk_limit", "quantum_state_discrimination"])
def test_the_same_model_gives_the_same_bytes_and_is_left_as_it_was(name):
    problem = MODELS[name](3)
    problem.solve("CLARABEL")
    leaves = [*problem.variables(), *problem.parameters(), *problem.constants()]

    def state():
        return pickle.dumps([problem.value, str(problem), [leaf.value for leaf in leaves]])

    before = state()
    assert capture(problem).data.digest == capture(MODELS[name](3)).data.digest
    assert state() == before


def test_a_parameter_counts_with_its_present_value():
    x, level = cp.Variable(), cp.Parameter(value=2.0)
    problem = cp.Problem(cp.Minimize(level * cp.abs(x)), [x >= cp.CallbackParam(lambda: level.value + 1)])
    assert solved(problem).value == pytest.approx(6)
    level.value = 3.0
    assert solved(problem).value == pytest.approx(12)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("x <= np.array([1, 2, np.nan, 4])", r"a constant is nan at \[2\]"),
        ("x <= np.inf", "a constant is inf;"),
        ("sparse.coo_array(([np.inf], ([2], [1])), (3, 4)) @ x <= 1", r"a constant is inf at \[2, 1\]"),
        ("t <= cp.Parameter(name='cap')", "the parameter `cap` has no value"),
        ("t <= cp.Parameter(name='cap', value=np.inf)", "the parameter `cap` is inf"),
        ("cp.power(t, cp.Parameter()) <= 1", "its exponent must be set"),
        ("cp.huber(t, cp.Parameter(name='M', nonneg=True)) <= 1", "the parameter `M` has no value"),
        ("cp.Variable(name='k', integer=True) <= 1", "the variable `k` is integer"),
        ("cp.Variable(2, name='k', boolean=[(0,)]) <= 1", "the variable `k` is boolean"),
        ("cp.real(cp.Variable((2, 2), name='h', hermitian=True, bounds=[0, 1])) <= 1", "`h` is complex"),
        ("cp.perspective(cp.exp(cp.Variable(bounds=[1, 2])), s) <= 1", "write them as constraints"),
        ("x / np.array([1, 0, 1, 1]) <= 1", "divides by zero"),
        ("cp.max(x[:0]) <= 1", "its argument is empty"),
        ("cp.sum_largest(x, np.nan) <= 1", "is nan, and must be finite"),
        ("cp.power(cp.abs(t) - 1, 3) <= 1", "may be negative.*cp.pos"),
        ("t <= cp.log(0)", "no finite value"),
        ("t <= cp.sqrt(-1)", "no finite value"),
        ("t <= cp.inv_pos(0)", "divides by zero"),
        ("t <= cp.exp(1000)", "no finite value"),
        ("(1e-9 + 1j) * (1j * t) <= 1", "imaginary part"),
        ("cp.PowConeND(p[:2], t, np.array([0.5, 0.5000001]))", "must add up to 1"),
    ],
)
def test_bad_input_is_named_with_its_place(case, message):
    with pytest.raises(InputError, match=rf"^constraints\[0\]: .*{message}"):
        capture(cp.Problem(cp.Minimize(0), [built(case)]))


@pytest.mark.parametrize(
    "case",
    [
        "cp.sqrt(t)",
        "x @ p",
        "1 / t",
        "cp.abs(t) - cp.abs(x[0])",
        "cp.square(cp.abs(t) - 1)",
        "cp.square(cp.sqrt(t))",
        "cp.exp(-cp.abs(t))",
        "cp.norm(cp.log(p))",
        "cp.sum(cp.abs(x) - cp.multiply(cp.abs(x)[::-1], [0, 0, 0, 1.5]))",
        "cp.lambda_max(cp.abs(S))",
        "-cp.entr(cp.sqrt(t))",
        "cp.xexp(t)",
        "cp.perspective(cp.log(t), s)",
        "partial_optimize(cp.Problem(cp.Maximize(t), [t <= x]), [t])",
        "cp.dotsort(cp.abs(x), [1, -1])",
        "cp.quad_form(cp.abs(x[:2]), np.array([[1, -0.5], [-0.5, 1]]))",
        "cp.quad_form(x[:2], np.array([[1, 2], [2, 1]]), assume_PSD=True)",
        "cp.quad_form(x, sparse.diags_array([1.0, -1e-12, 1, 1]))",
        "cp.quad_form(long[0], sparse.diags_array([1.0, 1, 1], offsets=[-1, 0, 1], shape=(70, 70)))",
        "cp.Parameter(nonneg=True, value=-1e-12) * cp.abs(t)",
        "cp.trace(cp.psd_wrap(cp.Constant(-np.eye(2)))) * cp.abs(t)",
        "(cp.sqrt(2) - cp.sqrt(2)) * cp.abs(t)",
    ],
)
def test_convexity_is_not_taken_on_trust(case):
    with pytest.raises(NotConvexError, match=r"^the objective: .*not DCP"):
        capture(cp.Problem(cp.Minimize(built(case))))


def test_a_sign_that_is_only_asserted_is_not_believed():
    x = cp.Variable()
    problem = cp.Problem(cp.Minimize(cp.square(nonneg_wrap(cp.abs(x) - 1))))
    assert problem.is_dcp()
    with pytest.raises(NotConvexError):
        capture(problem)


@pytest.mark.parametrize(
    "case", ["cp.abs(t) >= 1", "cp.abs(t) == 1", "cp.abs(Q) >> 0", "cp.SOC(cp.abs(t), x)"]
)
def test_a_constraint_that_is_not_convex_is_refused(case):
    with pytest.raises(NotConvexError, match=r"^constraints\[0\]"):
        capture(cp.Problem(cp.Minimize(0), [built(case)]))


@pytest.mark.parametrize(
    "atom", [cp.log, cp.sqrt, cp.entr, cp.inv_pos, cp.geo_mean, cp.harmonic_mean, lambda x: x**3]
)
def test_an_atom_of_weight_zero_leaves_only_its_domain(atom):
    x = cp.Variable(2)
    program = exact_program(cp.Problem(cp.Minimize(cp.sum(x) + 0 * cp.sum(atom(x)))))
    assert not program.terms and list(program.domain.has_lower) == [True, True]
    assert program.domain.lower.is_zero().all()


def test_an_unused_entry_or_variable_leaves_no_trace():
    x, idle = cp.Variable(3), cp.Variable(2, bounds=[2, 5])
    problem = cp.Problem(
        cp.Minimize(np.array([1, 0, 0]) @ cp.exp(cp.abs(x)) + 0 * cp.norm(idle)), [x[1] <= -1]
    )
    assert capture(problem).data.matrix.shape == (5, 3)
    found = solved(problem).variables
    assert found[x.id] == pytest.approx([0, -1, 0], abs=1e-6) and list(found[idle.id]) == [2, 2]


def test_the_domain_of_an_odd_power_is_cvxpys_and_is_noted():
    x = cp.Variable()
    problem = cp.Problem(cp.Minimize(x**3 + x), [x >= -1])
    assert solved(problem).value == pytest.approx(0, abs=1e-7)
    assert capture(problem).data.notes == ("x^3 has CVXPY's domain, x >= 0",)
    assert not capture(cp.Problem(cp.Minimize(cp.abs(x) ** 3))).data.notes


def test_a_matrix_must_be_symmetric_for_its_eigenvalues_but_for_rounding():
    x = cp.Variable()
    really = cp.bmat([[0, x], [2 - x, 0]])
    assert solved(cp.Problem(cp.Minimize(cp.lambda_max(really) + x))).value == pytest.approx(2)
    nearly = cp.bmat([[0, x * (0.1 + 0.2)], [x * 0.3, 0]])
    problem = cp.Problem(cp.Minimize(cp.lambda_max(nearly)), [x >= 1])
    assert solved(problem).value == pytest.approx(0.3) and "symmetric part" in capture(problem).data.notes[0]


def test_rows_that_repeat_or_always_hold_are_dropped():
    x, h = cp.Variable((3, 3), symmetric=True), cp.Variable((3, 3), hermitian=True)
    constraints = [C @ x + x @ C.T == np.eye(3), x == x.T, K @ h @ K.conj().T == np.eye(3), x - x <= 1]
    (term,) = exact_program(cp.Problem(cp.Minimize(0), constraints)).terms
    assert term.matrix.shape == (6 + 9, 6 + 9) and term.cone.fixed.all()


def test_limits_on_one_row_or_variable_are_merged_exactly():
    x = cp.Variable(2)
    total, third = x[0] + 0.1 * x[1], 1 / 3
    limits = [total <= 2, -total >= -1, total >= 0, x[0] >= third, 3 * x[0] >= 1, x[1] <= 4, x[1] >= 4]
    program = exact_program(cp.Problem(cp.Minimize(0), limits))
    (term,) = (term for term in program.terms)
    rows = {
        tuple(row): (low, high)
        for row, low, high in zip(term.matrix.mid.toarray(), *term.cone.ends, strict=True)
    }
    assert rows[1, 0.1] == (0, 1) and list(program.domain.fixed) == [False, True]
    assert 3 * max(fractions(program.domain.lower)[0], *fractions(term.cone.lower)) == 1


@pytest.mark.parametrize(
    "cases",
    [
        lambda x: [x[0] >= 2, x[0] <= 1],
        lambda x: [x[0] == 2, x[0] == 1],
        lambda x: [x[0] == 2, x[0] <= 1],
        lambda x: [cp.sum(x) == 1, -cp.sum(x) == 1],
        lambda x: [cp.inv_pos(0 * x - 1) <= 1],
        lambda x: [x[0] == 0.1 + 0.2, x[0] == 0.3],
        lambda x: [cp.sum(x) >= 1e-300, cp.sum(x) <= 0],
        lambda x: [x - x >= 1e-300],
        lambda x: [x - x == -1e-300],
        lambda x: [x - x == 1e-300],
        lambda x: [cp.rel_entr(x[0], 0) <= 1, x[0] >= 1],
    ],
)
def test_a_contradiction_is_plain_to_a_solver_however_small(cases):
    problem = cp.Problem(cp.Minimize(0), cases(cp.Variable(2)))
    low, high = exact_program(problem).domain.ends
    assert solved(problem).claim is Claim.INFEASIBLE and (low <= high).all()


@pytest.mark.parametrize("seed", range(25))
def test_merged_rows_admit_exactly_the_points_that_the_constraints_do(seed):
    rng = np.random.default_rng(seed)
    rows = np.array([[1, 0], [3, 0], [0, -2], [1, 1], [-1, -1], [1, -1], [0, 0]])[rng.integers(7, size=5)]
    ends, is_equation, x = rng.integers(-2, 5, 5), rng.random(5) < 0.15, cp.Variable(2)
    constraints = [
        a @ x == b if equal else a @ x <= b for a, b, equal in zip(rows, ends, is_equation, strict=True)
    ]
    program = exact_program(cp.Problem(cp.Minimize(cp.sum(x)), constraints))
    points = np.mgrid[-3:3.5:0.5, -3:3.5:0.5].reshape(2, -1).T
    inside = np.ones(len(points), bool)
    for values, limits in [
        (points, program.domain),
        *((points @ t.matrix.mid.T, t.cone) for t in program.terms),
    ]:
        inside &= ((limits.ends[0] <= values) & (values <= limits.ends[1])).all(axis=1)
    assert (
        inside == np.where(is_equation, points @ rows.T == ends, points @ rows.T <= ends).all(axis=1)
    ).all()


def test_multipliers_of_merged_limits_go_to_the_constraints_that_bind():
    x = cp.Variable(2)
    constraints = [x[0] <= 5, 2 * x[0] <= 2, x[1] >= -1, -3 * x[1] == 1.5, x[0] >= -7]
    found = solved(cp.Problem(cp.Maximize(3 * x[0] + x[1]), constraints)).multipliers
    assert [float(found[index]) for index in range(5)] == pytest.approx([0, 1.5, 0, -1 / 3, 0], abs=1e-6)


def test_a_problem_without_variables_or_with_empty_ones_has_its_value():
    empty = cp.Variable(0)
    assert solved(cp.Problem(cp.Maximize(3))).value == pytest.approx(3)
    cost = (
        cp.sum(empty) + cp.norm(empty) + cp.norm_inf(empty) + cp.sum_squares(empty) + np.ones(0) @ empty + 2
    )
    assert solved(cp.Problem(cp.Minimize(cost), [empty >= 1])).value == pytest.approx(2)


@pytest.mark.parametrize(
    ("function", "limit"),
    [
        (lambda x: cp.abs(x - 1) + 5, 2),
        (cp.huber, 4),
        (lambda x: -cp.log(x) + 3 * x, 6),
        (lambda x: cp.exp(-x) + cp.inv_pos(cp.sqrt(x)), 0),
    ],
)
def test_a_perspective_at_zero_is_its_limit(function, limit):
    x, s = cp.Variable(), cp.Variable(nonneg=True)
    problem = cp.Problem(cp.Minimize(cp.perspective(function(x), s)), [x == 2, s == 0])
    assert solved(problem).value == pytest.approx(limit, abs=1e-3)


def test_a_perspective_leaves_alone_an_expression_that_it_shares():
    x, s = cp.Variable(), cp.Variable(nonneg=True)
    shared = cp.square(x - 1)
    problem = cp.Problem(cp.Minimize(shared + cp.perspective(shared, s) + shared), [x == 6, s == 2])
    assert solved(problem).value == pytest.approx(25 + 2 * 4 + 25)


def test_each_partial_optimum_has_inner_variables_of_its_own():
    x, y, inner = cp.Variable(), cp.Variable(), cp.Variable()
    distance = partial_optimize(cp.Problem(cp.Minimize(cp.abs(x - inner)), [cp.abs(inner) <= 1]), [inner])
    problem = cp.Problem(cp.Minimize(distance + distance.tree_copy({id(x): y})), [x == 3, y == -4])
    assert solved(problem).value == pytest.approx(2 + 3)


def test_partial_optima_nest():
    x, y, z = cp.Variable(), cp.Variable(), cp.Variable()
    inner = partial_optimize(cp.Problem(cp.Minimize(cp.square(y - z)), [z <= 0]), [z])
    for which in ({"opt_vars": [y]}, {"dont_opt_vars": [x]}):
        outer = partial_optimize(cp.Problem(cp.Minimize(cp.square(x - y) + inner)), **which)
        assert solved(cp.Problem(cp.Minimize(outer), [x == 4, y == 9, z == 9])).value == pytest.approx(8)


def test_a_partial_optimum_that_is_not_attained_gets_no_false_bound():
    x, y = cp.Variable(), cp.Variable()
    zero = partial_optimize(cp.Problem(cp.Minimize(cp.quad_over_lin(x, y))), [y])
    checked = harness.check(cp.Problem(cp.Minimize(x), [zero <= 0, x >= -1]))
    assert checked.verdict != "infeasible" and (checked.lower is None or not checked.lower > -1)


def test_a_complex_variable_keeps_its_structure_with_a_note():
    x = cp.Variable((2, 2), name="D", complex=True, diag=True)
    assert "`D` keeps the structure" in capture(cp.Problem(cp.Minimize(cp.norm1(x)))).data.notes[0]


def test_a_deep_tree_is_evaluated():
    x = value = cp.Variable()
    for _ in range(300):
        value = -value
    assert solved(cp.Problem(cp.Minimize(value), [x >= 2])).value == pytest.approx(2)


def test_a_large_sparse_matrix_is_never_made_dense():
    order = 100_000
    x, laplacian = (
        cp.Variable(order),
        sparse.diags_array([-1.0, 2.1, -1], offsets=[-1, 0, 1], shape=(order, order)),
    )
    problem = cp.Problem(cp.Minimize(cp.quad_form(x, laplacian, True)), [cp.Constant(laplacian).T @ x <= 1])
    assert capture(problem).data.matrix.nnz == 3 * order - 2


def test_the_stored_program_is_read_without_cvxpy():
    code = "import sys, harness.forms.storage, harness.cvx; sys.exit('cvxpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
