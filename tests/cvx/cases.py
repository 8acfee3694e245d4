"""An expression or a constraint for each way in which a supported atom can be written."""

from fractions import Fraction
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine import wraps
from cvxpy.constraints import RSOC
from cvxpy.transforms import indicator
from cvxpy.transforms.partial_optimize import partial_optimize
from scipy import sparse

RNG = np.random.default_rng(0)
A, B, C = RNG.standard_normal((3, 4)), RNG.standard_normal((4, 2)), RNG.standard_normal((3, 3))
K = C + 1j * RNG.standard_normal((3, 3))
GRAM, HERMITIAN, a = C @ C.T + np.eye(3), K @ K.conj().T + np.eye(3), RNG.uniform(0.5, 2, 4)


def variables():
    """Return fresh variables, whose values are inside every atom's domain."""
    rng = np.random.default_rng(1)

    def normal(*shape, complex=False):
        real = rng.standard_normal(shape)
        return real + 1j * rng.standard_normal(shape) if complex else real

    values = {
        "t": (1.7, {}),
        "s": (0.6, {"nonneg": True}),
        "x": (normal(4), {}),
        "p": (rng.uniform(0.5, 2, 4), {}),
        "n": (rng.uniform(0.5, 1, 4), {"nonneg": True}),
        "long": (normal(2, 70), {}),
        "X": (normal(3, 4), {}),
        "P": (rng.uniform(0.5, 2, (3, 4)), {}),
        "Q": (normal(3, 3), {}),
        "T": (normal(2, 3, 3), {}),
        "U": (rng.uniform(0.5, 2, (2, 3, 2)), {}),
        "S": (GRAM, {"symmetric": True}),
        "z": (normal(3, complex=True), {"complex": True}),
        "Z": (normal(3, 2, complex=True), {"complex": True}),
        "H": (HERMITIAN, {"hermitian": True}),
    }
    made = {name: cp.Variable(np.shape(value), name=name, **has) for name, (value, has) in values.items()}
    for name, variable in made.items():
        variable.value = variable.project(values[name][0])
    return SimpleNamespace(**made)


def _cases(text):
    return [line.strip() for line in text.strip().splitlines()]


def built(case):
    """Evaluate a case's text with fresh variables."""
    names = {each.__name__: each for each in (Fraction, RSOC, indicator, partial_optimize)}
    return eval(case, {**globals(), **names, "sparse": sparse, "wraps": wraps, **vars(variables())})


AFFINE = _cases("""
    A @ x + 2 - X[:, 1]
    x @ B - t
    C @ X @ B
    sparse.csr_array(A * (A > 0)) @ x
    X @ sparse.csc_array(B * (B > 0))
    cp.Constant(sparse.eye_array(3, 4, k=1)).T @ X
    a @ x
    T @ C
    C @ T @ C[0]
    T[:, :2] @ np.stack([C, GRAM])
    cp.multiply(A, X) / 3
    cp.multiply(sparse.csr_array(A * (A > 0)), X)
    X / a + x
    X[:, :1] + X[:1]
    -X.T
    cp.transpose(U, (2, 0, 1)) + cp.moveaxis(U, [-1], [0])
    X[::-1, 1::2]
    X[[0, 2, 2], [1, 1, 3]]
    X[A > 0]
    x[None, 1:]
    cp.reshape(X, (2, 6), order="F") + 2 * cp.reshape(X, (2, 6), order="C")
    cp.hstack([t, x, 1.5])
    cp.vstack([x, X, a])
    cp.concatenate([T, T[:, :1]], axis=1)
    cp.stack([x, p], axis=1)
    cp.bmat([[Q, X], [X.T, np.eye(4)]])
    cp.broadcast_to(x, (2, 3, 4))
    cp.diag(x, 1) + cp.diag(p[:3], -2)
    cp.diag(Q, -1)
    cp.vec(cp.upper_tri(Q), order="F")
    cp.vec_to_upper_tri(x[:3])
    cp.sum(X) + cp.sum(X, axis=0) + cp.sum(X, axis=1, keepdims=True)
    cp.sum(U, axis=(0, 2))
    cp.mean(X, axis=1)
    cp.trace(Q) + cp.trace(A.T @ X)
    cp.trace(T)
    cp.cumsum(X) + cp.cumsum(X, axis=1)
    cp.cumsum(X, axis=None)
    cp.cumsum(U, axis=1)
    cp.cumsum(long.T, axis=0)
    cp.diff(X, 2, axis=1)
    cp.kron(B, X)
    cp.kron(X, B)
    cp.outer(a, x)
    cp.convolve(a[:3], x)
    cp.conv(a[:3], x)
    cp.einsum("ij,jk->ki", X, B)
    cp.partial_trace(cp.kron(B[:2], Q), (2, 3), 1)
    cp.partial_transpose(cp.kron(B[:2], Q), (2, 3), 1)
    wraps.nonneg_wrap(p) + wraps.nonpos_wrap(-n)
    wraps.psd_wrap(S) + wraps.nsd_wrap(-S) / 2 + wraps.symmetric_wrap(S) + wraps.skew_symmetric_wrap(Q - Q.T)
    cp.real(K @ z) + cp.imag(z.H @ K)
    cp.imag(cp.multiply(K[0], cp.conj(z)) / 3)
    cp.real(cp.trace(K @ wraps.hermitian_wrap(H))) + cp.imag(H)
    cp.imag(cp.kron(K, Z))
    cp.real(cp.hstack([z, x, 1j]))
    cp.power(x, 1) + cp.power(x, 0)
    cp.sqrt(2) * x + cp.exp(a) - cp.log(a) + cp.log1p(a) + cp.entr(a) + cp.logistic(a) + cp.inv_pos(a)
    x / cp.norm(a) + cp.norm(a, 3) + cp.norm1(K) + cp.norm_inf(a) + cp.pnorm(a, 0.5) + cp.sum_squares(K)
    cp.multiply(cp.maximum(a, 1), x) + cp.minimum(a, 1) + cp.max(A, axis=0) - cp.min(A, axis=0) + cp.abs(-a)
    x + cp.kl_div(a, 2) + cp.rel_entr(a, 3) + cp.log_sum_exp(A, axis=0) + cp.power(a, 1.3)
""")

CURVED = _cases("""
    cp.abs(X)
    cp.abs(z)
    cp.pos(x) + cp.neg(x - 1) + cp.scalene(x, 2, 3)
    cp.maximum(X, x, t - 1, -0.3)
    cp.minimum(X, x, 0.3)
    cp.max(X) + cp.max(X, axis=0) + cp.max(X, axis=1, keepdims=True)
    cp.min(U, axis=(0, 2))
    cp.ptp(x)
    cp.cummax(X, axis=1) + cp.cummax(X)
    cp.sum_largest(x, 2) + cp.sum_largest(X, 1.5, axis=0) + cp.sum_largest(x, 4)
    cp.sum_smallest(X, 5)
    cp.cvar(x, 0.4)
    cp.dotsort(x, [1, -2, 1])
    cp.dotsort(cp.abs(x), [3, 0.5])
    cp.dotsort(cp.sqrt(p), -a)
    cp.norm1(X) + cp.norm1(X, axis=1) + cp.norm(z, 1)
    cp.norm_inf(X, axis=0) + cp.norm(z, "inf")
    cp.norm(X, 1) + cp.norm(X, "inf")
    cp.norm(x) + cp.norm(X, "fro") + cp.norm(X, axis=1) + cp.norm(z)
    cp.norm(cp.multiply(A > 0, X), axis=0)
    cp.norm(cp.hstack([cp.abs(x), 1, cp.square(t)])[:5])
    cp.mixed_norm(X, 2, 1)
    cp.pnorm(x, 3)
    cp.pnorm(X, 1.5)
    cp.pnorm(z, 4)
    cp.pnorm(x, 2.7, approx=False)
    cp.pnorm(p, 0.5)
    cp.pnorm(p, 0.37, approx=False)
    cp.pnorm(p, -2)
    cp.harmonic_mean(p)
    cp.std(X, axis=0) + cp.var(x)
    cp.tv(X) + cp.tv(x)
    cp.square(X - 1) + cp.square(3 * X)
    cp.square(cp.pos(x)) + cp.square(cp.minimum(x, 0))
    cp.square(cp.sum_largest(n, 2)) + cp.square(cp.sum_squares(x) / 9)
    cp.power(x, 4)
    cp.power(p, 3)
    cp.power(p, 1.5)
    cp.power(cp.abs(x), 2.5)
    cp.power(x, 6, approx=False)
    cp.power(p, np.pi, approx=False)
    cp.sqrt(P)
    cp.power(p, Fraction(2, 3))
    cp.power(p, 0.3)
    cp.power(p, 0.9)
    cp.inv_pos(cp.sqrt(p))
    cp.power(p, -0.7)
    cp.power(2, x)
    cp.inv_prod(p[:3])
    cp.geo_mean(p)
    cp.geo_mean(P)
    cp.geo_mean(p, [1, 0, 2, 4])
    cp.geo_mean(p[:3], [0.11, 0.37, 0.7], approx=False)
    cp.geo_mean(U, [1, 2, 3, 4], axis=(0, 2))
    cp.geo_mean(P[:2], list(range(1, 9)))
    cp.geo_mean(p[:1])
    cp.sum_squares(A @ x - 1) + cp.sum_squares(X, axis=0) + cp.sum_squares(Z)
    cp.quad_over_lin(x, t)
    cp.quad_over_lin(X, cp.sqrt(t), axis=1) + cp.quad_over_lin(x, 3)
    cp.quad_form(x[:3], GRAM)
    cp.quad_form(A @ x - 1, -GRAM)
    cp.quad_form(cp.hstack([t, 2 * t, x[0]]), GRAM, assume_PSD=True)
    cp.quad_form(x, sparse.diags_array([1.0, 0, 2, 3]))
    cp.quad_form(x[:2], np.array([[1.0, 3], [3, 9]]))
    cp.quad_form(z, HERMITIAN)
    cp.quad_form(z, GRAM) + cp.quad_form(x[:3], HERMITIAN)
    cp.huber(X, 0.7) + cp.huber(cp.abs(x))
    cp.huber(x, 0.7, t=t)
    cp.exp(cp.abs(x))
    cp.log(P) + cp.log1p(p)
    cp.entr(P)
    cp.kl_div(P[0], p) + cp.kl_div(p, 2)
    cp.rel_entr(p, cp.sqrt(P[0]))
    cp.rel_entr(np.array([0, 0.5, 0, 1]), p)
    cp.kl_div(np.array([0, 0.5, 0, 1]), p)
    cp.logistic(X)
    cp.log_sum_exp(X) + cp.log_sum_exp(X, axis=1)
    cp.xexp(n)
    cp.loggamma(p)
    cp.log_normcdf(x)
    cp.lambda_max(S) - cp.lambda_min(H)
    cp.lambda_max(T + cp.swapaxes(T, 1, 2))
    cp.lambda_sum_largest(S, 2) + cp.lambda_sum_largest(H, 1.5) + cp.lambda_sum_largest(S, 0.5)
    cp.lambda_sum_smallest(S, 3)
    cp.sigma_max(X) + cp.sigma_max(Z)
    cp.normNuc(X) + cp.normNuc(Z)
    cp.log_det(S) + cp.log_det(H)
    cp.tr_inv(S)
    cp.matrix_frac(X, S)
    cp.matrix_frac(z, H)
    cp.matrix_frac(x[:3], cp.Constant(GRAM))
    cp.von_neumann_entr(0.25 * S)
    cp.abs(t) + indicator([t >= 1.6])
    cp.perspective(cp.sum_squares(x - 1) + cp.quad_form(x[:3] + 2, GRAM) + cp.norm1(x) - 30, s)
    cp.perspective(cp.log(t + 1) + cp.sqrt(t) - 2, s) - cp.square(t)
    cp.norm(cp.cumsum(cp.hstack([n] * 20)) / 80 + cp.abs(t))
    cp.norm(A, 2) * cp.norm(x) + cp.norm(K[:2], "nuc") * cp.abs(t) + cp.geo_mean(a, [1, 2, 0, 1]) * t
    cp.square(t) + cp.log_det(HERMITIAN) - cp.lambda_sum_largest(GRAM, 1.5) - cp.tr_inv(GRAM)
""")

UNSOLVED = _cases("""
    cp.quad_form(cp.abs(x[:3]), np.abs(GRAM))
    cp.kl_div(P, p) + cp.rel_entr(p, cp.sqrt(P))
    cp.von_neumann_entr(0.1 * H)
    partial_optimize(cp.Problem(cp.Minimize(cp.norm(x - p) + cp.sum(p)), [p >= 1]), [p], solver="CLARABEL")
    partial_optimize(cp.Problem(cp.Maximize(a @ n), [n <= p]), [n], solver="CLARABEL")
""")  # CVXPY has their values, but fails to compile them

CONSTRAINTS = _cases("""
    A @ x <= -1
    X >= x
    A @ x == 1
    K @ z == 1j
    cp.NonNeg(2 * x - 1)
    cp.NonPos(x + p)
    cp.Zero(x[:2] - p[:2])
    Q >> 1
    S << np.eye(3)
    H << 2 * np.eye(3)
    cp.constraints.PSD(T)
    cp.SOC(t - 1, x)
    cp.SOC(p - 1, X)
    cp.SOC(p[:3] - 1, X, axis=1)
    cp.SOC(t - 1, z)
    RSOC(t / 9, p[0], x)
    RSOC(p / 9, n, X)
    cp.ExpCone(X, P, 2 * P - 1)
    cp.PowCone3D(p, n, 3 * x, a / 3)
    cp.PowCone3DApprox(t, n[0], 9 * x[0], 0.25)
    cp.PowConeND(p, 2 * t, a / a.sum())
    cp.PowConeND(P, 4 * x[:3], np.tile([0.25, 0.25, 0.125, 0.375], (3, 1)), axis=1)
""")
