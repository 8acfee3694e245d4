"""Convex models as CVXPY's users write them. Each is a function of a size, and always draws the same data."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from harness.arrays import Array

MODELS: dict[str, Callable[[int], Any]] = {}


def model(build: Callable[[int, np.random.Generator], Any]) -> Callable[[int], Any]:
    MODELS[build.__name__] = lambda size: build(size, np.random.default_rng(size))
    return MODELS[build.__name__]


def regression(n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    features = rng.standard_normal((3 * n, n))
    truth = rng.standard_normal(n) * (np.arange(n) % 3 == 0)
    return features, features @ truth + rng.standard_normal(3 * n)


def covariance(n: int, rng: np.random.Generator) -> Array:
    returns = 0.1 * rng.standard_normal((4 * n, n)) + 0.05 * rng.standard_normal((4 * n, 1))
    return np.cov(returns, rowvar=False)


def stable(n: int, rng: np.random.Generator) -> Array:
    matrix = rng.standard_normal((n, n))
    return np.asarray(0.9 * matrix / np.abs(np.linalg.eigvals(matrix)).max())


@model
def lasso(n: int, rng: np.random.Generator) -> Any:
    (a, b), x = regression(n, rng), cp.Variable(n, name="x")
    weight = cp.Parameter(nonneg=True, value=0.3 * n)
    return cp.Problem(cp.Minimize(0.5 * cp.sum_squares(a @ x - b) + weight * cp.norm1(x)))


@model
def ridge(n: int, rng: np.random.Generator) -> Any:
    (a, b), x = regression(n, rng), cp.Variable(n, name="x")
    return cp.Problem(cp.Minimize(cp.pnorm(a @ x - b, 2) ** 2 + 0.1 * cp.pnorm(x, 2) ** 2))


@model
def elastic_net(n: int, rng: np.random.Generator) -> Any:
    (a, b), x, intercept = regression(n, rng), cp.Variable(n, name="x"), cp.Variable(name="intercept")
    loss = cp.sum_squares(a @ x + intercept - b) / (2 * len(b))
    return cp.Problem(cp.Minimize(loss + 0.07 * cp.norm(x, 1) + 0.015 * cp.sum_squares(x)))


@model
def nonnegative_least_squares(n: int, rng: np.random.Generator) -> Any:
    (a, b), x = regression(n, rng), cp.Variable(n, name="x")
    return cp.Problem(cp.Minimize(cp.norm(a @ x - b)), [x >= 0])


@model
def huber_regression(n: int, rng: np.random.Generator) -> Any:
    (a, b), x = regression(n, rng), cp.Variable(n, name="x")
    b[::7] += 20
    return cp.Problem(cp.Minimize(cp.sum(cp.huber(a @ x - b, 1.345))))


@model
def quantile_regression(n: int, rng: np.random.Generator) -> Any:
    (a, b), x = regression(n, rng), cp.Variable(n, name="x")
    residual = b - a @ x
    return cp.Problem(cp.Minimize(cp.sum(cp.maximum(0.9 * residual, -0.1 * residual))))


@model
def logistic_regression(n: int, rng: np.random.Generator) -> Any:
    (a, b), x = regression(n, rng), cp.Variable(n, name="x")
    likelihood = cp.sum(cp.multiply(b > 0, a @ x) - cp.logistic(a @ x))
    return cp.Problem(cp.Maximize(likelihood / len(b) - 0.02 * cp.norm(x, 1)))


@model
def support_vector_machine(n: int, rng: np.random.Generator) -> Any:
    (a, b), w, offset = regression(n, rng), cp.Variable(n, name="w"), cp.Variable(name="offset")
    hinge = cp.sum(cp.pos(1 - cp.multiply(np.sign(b), a @ w - offset)))
    return cp.Problem(cp.Minimize(hinge / len(b) + 0.05 * cp.sum_squares(w)))


@model
def basis_pursuit(n: int, rng: np.random.Generator) -> Any:
    a, x = rng.standard_normal((n, 3 * n)), cp.Variable(3 * n, name="x")
    return cp.Problem(cp.Minimize(cp.norm(x, 1)), [a @ x == a[:, : 1 + n // 5].sum(axis=1)])


@model
def portfolio(n: int, rng: np.random.Generator) -> Any:
    mean, w = rng.uniform(0.02, 0.1, n), cp.Variable(n, name="w")
    utility = mean @ w - 3.3 * cp.quad_form(w, covariance(n, rng))
    return cp.Problem(cp.Maximize(utility), [cp.sum(w) == 1, w >= 0])


@model
def portfolio_with_risk_limit(n: int, rng: np.random.Generator) -> Any:
    mean, risk, w = rng.uniform(0.02, 0.1, n), covariance(n, rng), cp.Variable(n, name="w")
    limits = [cp.sum(w) == 1, cp.norm(w, 1) <= 1.5, cp.quad_form(w, risk) <= 1.2 * risk.mean()]
    return cp.Problem(cp.Maximize(mean @ w), limits)


@model
def conditional_value_at_risk(n: int, rng: np.random.Generator) -> Any:
    returns, w = 0.01 + 0.1 * rng.standard_normal((10 * n, n)), cp.Variable(n, nonneg=True, name="w")
    return cp.Problem(cp.Minimize(cp.cvar(-returns @ w, 0.9)), [cp.sum(w) == 1])


@model
def kelly_betting(n: int, rng: np.random.Generator) -> Any:
    payoffs, bets = rng.uniform(0.5, 1.7, (3 * n, n)), cp.Variable(n, name="bets")
    growth = rng.dirichlet(np.ones(3 * n)) @ cp.log(payoffs @ bets)
    return cp.Problem(cp.Maximize(growth), [cp.sum(bets) == 1, bets >= 0])


@model
def maximum_entropy(n: int, rng: np.random.Generator) -> Any:
    moments, known, p = (
        rng.standard_normal((n, 4 * n)),
        rng.dirichlet(np.ones(4 * n)),
        cp.Variable(4 * n, name="p"),
    )
    return cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), [moments @ p == moments @ known, cp.sum(p) == 1])


@model
def nearest_distribution(n: int, rng: np.random.Generator) -> Any:
    prior, cost, p = rng.dirichlet(np.full(n, 5.0)), np.linspace(0, 1, n), cp.Variable(n, name="p")
    return cp.Problem(cp.Minimize(cp.sum(cp.kl_div(p, prior))), [cp.sum(p) == 1, cost @ p <= 0.2])


@model
def water_filling(n: int, rng: np.random.Generator) -> Any:
    noise, power = rng.uniform(0.5, 2, n), cp.Variable(n, name="power")
    return cp.Problem(cp.Maximize(cp.sum(cp.log(noise + power))), [power >= 0, cp.sum(power) == n / 4])


@model
def geometric_program(n: int, rng: np.random.Generator) -> Any:
    (a, b), y = regression(n, rng), cp.Variable(n, name="y")
    return cp.Problem(cp.Minimize(cp.log_sum_exp(a @ y + b)), [cp.sum(cp.exp(y)) <= 2 * n, y >= -3])


@model
def geometric_mean(n: int, rng: np.random.Generator) -> Any:
    use, x = rng.uniform(0, 1, (1 + n // 2, n)), cp.Variable(n, name="x")
    return cp.Problem(cp.Maximize(cp.geo_mean(x)), [use @ x <= 1])


@model
def market_impact(n: int, rng: np.random.Generator) -> Any:
    signal, trades = rng.standard_normal(n), cp.Variable(n, name="trades")
    profit = signal @ trades - 0.4 * cp.sum(cp.power(cp.abs(trades), 1.5))
    return cp.Problem(cp.Maximize(profit), [cp.sum(trades) == 0, cp.pnorm(trades, 3) <= 2])


@model
def queueing_delay(n: int, rng: np.random.Generator) -> Any:
    load, capacity = rng.uniform(1, 2, n), cp.Variable(n, name="capacity")
    delay = load @ cp.inv_pos(capacity - load)
    return cp.Problem(cp.Minimize(delay), [cp.sum(cp.power(capacity, 1.3)) <= 4 * n])


@model
def enclosing_ellipsoid(n: int, rng: np.random.Generator) -> Any:
    shape, centre = cp.Variable((n, n), PSD=True, name="A"), cp.Variable(n, name="b")
    inside = [cp.norm(shape @ point + centre) <= 1 for point in rng.standard_normal((5 * n, n))]
    return cp.Problem(cp.Maximize(cp.log_det(shape)), inside)


@model
def sparse_inverse_covariance(n: int, rng: np.random.Generator) -> Any:
    sample, precision = 100 * covariance(n, rng), cp.Variable((n, n), PSD=True, name="precision")
    likelihood = cp.log_det(precision) - cp.trace(sample @ precision)
    return cp.Problem(cp.Maximize(likelihood - 0.1 * cp.sum(cp.abs(precision))))


@model
def experiment_design(n: int, rng: np.random.Generator) -> Any:
    probes, shares = rng.standard_normal((n, 3 * n)), cp.Variable(3 * n, nonneg=True, name="shares")
    return cp.Problem(cp.Maximize(cp.lambda_min(probes @ cp.diag(shares) @ probes.T)), [cp.sum(shares) == 1])


@model
def lyapunov(n: int, rng: np.random.Generator) -> Any:
    a, p = stable(n, rng) - np.eye(n), cp.Variable((n, n), symmetric=True, name="P")
    return cp.Problem(cp.Minimize(cp.trace(p)), [p >> np.eye(n), a.T @ p + p @ a << -np.eye(n)])


@model
def discrete_lyapunov(n: int, rng: np.random.Generator) -> Any:
    a, p = stable(n, rng), cp.Variable((n, n), PSD=True, name="P")
    return cp.Problem(cp.Minimize(cp.trace(p)), [a.T @ p @ a - p + np.eye(n) << 0])


@model
def nearest_correlation(n: int, rng: np.random.Generator) -> Any:
    noisy, x = rng.uniform(-1, 1, (n, n)), cp.Variable((n, n), symmetric=True, name="X")
    return cp.Problem(cp.Minimize(cp.norm(x - (noisy + noisy.T) / 2, "fro")), [x >> 0, cp.diag(x) == 1])


@model
def max_cut_relaxation(n: int, rng: np.random.Generator) -> Any:
    weights, x = np.triu(rng.random((n, n)) < 0.5, 1), cp.Variable((n, n), PSD=True, name="X")
    return cp.Problem(cp.Maximize(cp.sum(cp.multiply(weights, 1 - x)) / 2), [cp.diag(x) == 1])


@model
def matrix_completion(n: int, rng: np.random.Generator) -> Any:
    truth, seen = rng.standard_normal((n, 2)) @ rng.standard_normal((2, n)), rng.random((n, n)) < 0.6
    x = cp.Variable((n, n), name="X")
    return cp.Problem(cp.Minimize(cp.normNuc(x)), [cp.multiply(seen, x) == seen * truth])


@model
def fastest_mixing_chain(n: int, rng: np.random.Generator) -> Any:
    apart, p = np.abs(np.subtract.outer(*[np.arange(n)] * 2)) > 1, cp.Variable((n, n), name="P")
    chain = [p >= 0, p == p.T, cp.sum(p, axis=1) == 1, p[apart] == 0]
    return cp.Problem(cp.Minimize(cp.norm(p - np.ones((n, n)) / n, 2)), chain)


@model
def quantum_state_discrimination(n: int, rng: np.random.Generator) -> Any:
    roots = rng.standard_normal((3, n, n)) + 1j * rng.standard_normal((3, n, n))
    states = [root @ root.conj().T / np.linalg.norm(root) ** 2 for root in roots]
    effects = [cp.Variable((n, n), hermitian=True, name=f"E{index}") for index in range(3)]
    success = (
        sum(cp.real(cp.trace(state @ effect)) for state, effect in zip(states, effects, strict=True)) / 3
    )
    return cp.Problem(cp.Maximize(success), [sum(effects) == np.eye(n), *(effect >> 0 for effect in effects)])


@model
def beamforming(n: int, rng: np.random.Generator) -> Any:
    steering = np.exp(1j * np.pi * np.outer(np.linspace(0.1 + 1 / n, 1, 4 * n), np.arange(n)))
    w = cp.Variable(n, complex=True, name="w")
    return cp.Problem(cp.Minimize(cp.max(cp.abs(steering @ w)) + 0.1 * cp.norm(w)), [cp.sum(w) == 1])


@model
def total_variation_denoising(n: int, rng: np.random.Generator) -> Any:
    image, x = np.tri(n) + 0.2 * rng.standard_normal((n, n)), cp.Variable((n, n), name="image")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - image) + 0.4 * cp.tv(x)))


@model
def trend_filtering(n: int, rng: np.random.Generator) -> Any:
    series, trend = np.cumsum(rng.standard_normal(10 * n)), cp.Variable(10 * n, name="trend")
    return cp.Problem(cp.Minimize(0.5 * cp.sum_squares(series - trend) + 5 * cp.norm(cp.diff(trend, 2), 1)))


@model
def chebyshev_centre(n: int, rng: np.random.Generator) -> Any:
    normals, centre, radius = (
        rng.standard_normal((5 * n, n)),
        cp.Variable(n, name="centre"),
        cp.Variable(name="r"),
    )
    return cp.Problem(cp.Maximize(radius), [a @ centre + radius * cp.norm(a) <= 1 for a in normals])


@model
def robust_linear_program(n: int, rng: np.random.Generator) -> Any:
    x = cp.Variable(n, bounds=[-5, 5], name="x")
    rows = [(rng.standard_normal(n), 0.1 * rng.standard_normal((3, n))) for _ in range(2 * n)]
    return cp.Problem(cp.Minimize(rng.standard_normal(n) @ x), [a @ x + cp.norm(p @ x) <= 1 for a, p in rows])


@model
def transportation(n: int, rng: np.random.Generator) -> Any:
    supply, flow = rng.integers(1, 20, n), cp.Variable((n, n), nonneg=True, name="flow")
    balance = [cp.sum(flow, axis=1) == supply, cp.sum(flow, axis=0) == rng.permutation(supply)]
    return cp.Problem(cp.Minimize(cp.sum(cp.multiply(rng.random((n, n)), flow))), balance)


@model
def model_predictive_control(n: int, rng: np.random.Generator) -> Any:
    a, b, steps = stable(6, rng), rng.standard_normal((6, 2)), 2 * n
    x, u = cp.Variable((6, steps + 1), name="x"), cp.Variable((2, steps), name="u")
    cost, constraints = 0, [x[:, 0] == 3 * rng.standard_normal(6)]
    for t in range(steps):
        cost += cp.quad_form(x[:, t + 1], np.diag([1, 1, 2, 2, 0.5, 0])) + 0.1 * cp.sum_squares(u[:, t])
        constraints += [x[:, t + 1] == a @ x[:, t] + b @ u[:, t], cp.norm(u[:, t], "inf") <= 0.5]
    return cp.Problem(cp.Minimize(cost), constraints)


@model
def battery_dispatch(n: int, rng: np.random.Generator) -> Any:
    hours = 24 * n
    price, charging = (
        2 + np.sin(np.arange(hours) / 4) + 0.3 * rng.random(hours),
        cp.Variable(hours, name="charging"),
    )
    stored = 2 + cp.cumsum(charging)
    cost = price @ charging + 0.05 * cp.sum(cp.square(charging))
    return cp.Problem(cp.Minimize(cost), [cp.abs(charging) <= 1, stored >= 0, stored <= 5, stored[-1] == 2])
