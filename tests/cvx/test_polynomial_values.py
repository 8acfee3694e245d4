"""What is read is the polynomial that the user wrote: against CVXPY's values, and against Fractions."""

import random
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from harness.arithmetic.exact import ExactBall
from harness.cvx import capture_polynomial
from harness.cvx.polynomial import draft, forest
from harness.cvx.polynomial import values as node_values
from harness.forms.storage import variables_of
from harness.polynomial.problem import problem_of
from harness.proof.floating import FloatBall
from tests.cvx import cases
from tests.cvx.support import exactly, fractions

# ruff: noqa: E501
PRODUCTS = """
    t * x; cp.multiply(X, x); x @ x; X @ x; X.T @ X; T @ T; T @ Q; Q[0] @ T; x @ A.T @ C @ A @ x; x @ (A.T @ A - 1) @ x
    cp.kron(C, X**2); cp.outer(x, p); cp.quad_form(x + p, A.T @ A - np.eye(4)); cp.sum_squares(A @ x - t)
    cp.sum_squares(X, axis=1); cp.quad_over_lin(X @ x, 3); cp.prod(p); cp.prod(X, axis=0); cp.prod(Q, axis=1, keepdims=True)
    cp.cumprod(X, axis=1); x**3; (x - t) ** 5; x**0; x**1; x**2.0; cp.square(X @ x); x**4 / 3; cp.multiply(x, p) / a
    cp.trace(C.T @ Q.T @ Q); cp.trace(Q @ Q + S); cp.trace(T @ T); cp.diag(Q @ Q); cp.diag(x**2); cp.cumsum(x**2); cp.var(x)
    cp.norm(x) ** 2; cp.square(2 * cp.norm(X, axis=0)); cp.norm(X, 'fro') ** 4; cp.abs(x - t) ** 2; cp.abs(z) ** 6
    cp.sum_squares(cp.abs(z)); cp.multiply(*[cp.abs(z)] * 2); (cp.abs(K @ z) ** 2 - 1) ** 2; cp.sum_squares(Z)
    z.H @ K @ z; z @ HERMITIAN @ z; cp.quad_form(z, HERMITIAN); cp.quad_form(Q[0], HERMITIAN); Z @ Z.H; cp.conj(z[0]) * z[1] / 2j
    cp.real(cp.trace(K @ Z @ Z.H)); cp.trace(H @ H); cp.trace(Z @ Z.H + H); cp.vdot(z, z); cp.imag(cp.multiply(z, z))
    cp.hstack([t * t, 1, x[2] * x[-1]]); cp.bmat([[Q @ Q, X], [X.T, np.eye(4)]]); (X.T @ X)[[0, 2], [1, 1]]
    cp.sum(cp.multiply(T, T), axis=(0, 2)); cp.reshape(X @ X.T, 9, order='F'); cp.upper_tri(S @ S); cp.einsum('ij,j->i', A, x**2)
    cp.exp(2) * t * t; cp.abs(-a) @ x**2; cp.max(a) * t**3; x @ sparse.csr_array(A.T @ A) @ p; cp.sum(x**2) + X
"""
WRITTEN = [case.strip() for line in PRODUCTS.strip().splitlines() for case in line.split(";")]


def built(case, variables):
    return eval(case, {**vars(cases), **vars(variables), "sparse": sparse})


def point_of(captured, variables):
    """Solve the linear map from the stored variables to the user's for their values."""
    count = len(captured.data.extras["integer"])

    def flat(arrays):
        entries = np.concatenate([np.ravel(each) for each in arrays])
        return np.concatenate([entries.real, entries.imag])

    images = [variables_of(captured.data, unit) for unit in np.eye(count)]
    matrix = np.array([flat(image[captured.keys[each.id]] for each in variables) for image in images])
    return matrix @ flat(each.value for each in variables) / (matrix**2).sum(axis=1)


def lifted(expressions, ball):
    variables = list(
        {each.id: each for expression in expressions for each in expression.variables()}.values()
    )
    problem = cp.Problem(cp.Minimize(sum(cp.real(cp.sum(each) * (1 + 0j)) for each in variables)))
    captured = capture_polynomial(problem, expressions)
    return problem_of(captured.data, ball).lift.at(ball.exact(point_of(captured, variables)))


def assert_values(expressions):
    values = [
        np.ravel(each.value.toarray() if sparse.issparse(each.value) else each.value) for each in expressions
    ]
    parts = [part for value in values for part in (value.real, value.imag) if abs(part).max() > 1e-9]
    found = lifted(expressions, FloatBall).mid
    expected = np.concatenate([np.zeros(0), *parts])
    assert found[abs(found) > 1e-9] == pytest.approx(expected[abs(expected) > 1e-9], rel=1e-9)


@pytest.mark.parametrize("case", WRITTEN + [case for case in cases.AFFINE if "long" not in case])
def test_an_atom_has_cvxpys_value_alone_and_in_a_batch(case):
    first, second = cases.variables(), cases.variables()
    for variable in vars(second).values():
        variable.value = variable.value * 0.75
    if built(case, first).variables():
        assert_values([built(case, first)])
        assert_values([built(case, first), built(case, second)])


def test_large_nodes_and_inner_products_have_the_same_values(monkeypatch):
    for module in (forest, node_values):
        monkeypatch.setattr(module, "LARGE", 2)
    monkeypatch.setattr(draft, "_suits_gram", lambda *_: True)
    variables = cases.variables()
    assert_values([built(case, variables) for case in WRITTEN])


def random_tree(rng, depth, leaves):
    """Return a 2 x 2 expression, and its value in Fractions."""
    floats = np.array([rng.uniform(-2, 2) * 10.0 ** rng.choice([0, 0, -9, 9]) for _ in range(4)]).reshape(
        2, 2
    )
    if not depth:
        return rng.choice([*leaves, (cp.Constant(floats), exactly(floats))])
    (a, p), (b, q) = (random_tree(rng, rng.randrange(depth), leaves) for _ in range(2))
    return rng.choice(
        [
            lambda: (a + b, p + q),
            lambda: (a - b.T, p - q.T),
            lambda: (a @ b, p @ q),
            lambda: (cp.multiply(a, b), p * q),
            lambda: (a[0, 1] * b[::-1], p[0, 1] * q[::-1]),
            lambda: (a / floats, p / exactly(floats)),
            lambda: (a**3, p**3),
            lambda: (cp.sum_squares(a) + b, (p * p).sum() + q),
            lambda: (cp.trace(a @ b) * floats, np.trace(p @ q) * exactly(floats)),
            lambda: (cp.outer(a[0], b[:, 1]), np.outer(p[0], q[:, 1])),
            lambda: (cp.kron(floats, b)[1:3, :2], np.kron(exactly(floats), q)[1:3, :2]),
            lambda: (cp.prod(a[1]) - cp.abs(b) ** 2, p[1, 0] * p[1, 1] - q * q),
        ]
    )()


@pytest.mark.parametrize("seed", range(12))
def test_random_trees_are_read_exactly(seed):
    rng, leaves = random.Random(seed), []
    for symmetric in (False, True):
        variable = cp.Variable((2, 2), symmetric=symmetric)
        values = np.array([rng.randrange(-99, 99) / 32 for _ in range(4)]).reshape(2, 2)
        variable.value = values + values.T * symmetric
        leaves.append((variable, exactly(variable.value)))
    trees = leaves + [random_tree(rng, rng.choice([1, 2, 2, 3]), leaves) for _ in range(8)]
    found = fractions(lifted([tree for tree, _ in trees], ExactBall))
    assert found.tolist() == [Fraction(entry) for _, value in trees for entry in value.flat]
