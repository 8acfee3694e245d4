"""Polynomial problems written in FLINT's own polynomials, and sessions that judge their points."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache

import numpy as np
from flint import fmpq, fmpq_mpoly_ctx

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.exact import ExactBall, objects
from harness.forms.cones import Limits
from harness.polynomial.groups import Groups
from harness.polynomial.polynomials import PAD, Polynomials
from harness.polynomial.problem import ConeConstraint, PolynomialProblem
from harness.problems.polynomial.enumeration import enumerate_all
from harness.problems.polynomial.feasible import point_value
from harness.problems.polynomial.lagrangian import framed_bound, lagrangian_bound
from harness.problems.polynomial.search.landscape import Landscape
from harness.problems.polynomial.search.points import PointSearch
from harness.problems.session import Session, SolveOptions
from harness.problems.statement import Statement, value_of
from harness.proof.evidence import Role, Route
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind, Sense


def variables(*shape):
    return objects(fmpq_mpoly_ctx.get(("x", int(np.prod(shape)))).gens()).reshape(shape)


def rational(values):
    """Return floats as the rational numbers that they are."""
    return ExactBall.exact(np.asarray(values, float)).entries[()]


def fraction(value):
    return Fraction(int(value.p), int(value.q))


def enclosed(rationals, ball):
    exact = ExactBall(objects(map(fmpq, rationals)))
    if ball is not FloatBall:
        return exact if ball is ExactBall else exact.intervals()
    return FloatBall(exact.mid, np.where((exact - exact.mid).is_zero(), 0.0, np.spacing(abs(exact.mid))))


def table(polynomials, count, ball):
    rows, monomials, values = [], [], []
    for row, polynomial in enumerate(polynomials):
        for powers, value in polynomial.to_dict().items():
            rows.append(row)
            monomials.append([variable for variable, power in enumerate(powers) for _ in range(int(power))])
            values.append(value)
    width = max(map(len, monomials), default=0)
    factors = np.array([[PAD] * (width - len(each)) + each for each in monomials], np.intp)
    factors = factors.reshape(len(rows), width)
    return Polynomials.of_terms(
        np.array(rows, np.intp), factors, enclosed(values, ball), len(polynomials), count
    )


@dataclass(eq=False)
class Model:
    objective: object
    zero: list = field(default_factory=list)
    nonnegative: list = field(default_factory=list)
    lower: object = -np.inf
    upper: object = np.inf
    integer: object = False
    maximized: bool = False
    groups: tuple[Groups, ...] = ()
    cones: tuple = ()

    def __post_init__(self):
        self.count = self.objective.context().nvars()
        self.problem = cache(self.problem)

    def problem(self, ball):
        def rows(polynomials):
            return table(
                polynomials.ravel() if isinstance(polynomials, np.ndarray) else polynomials, self.count, ball
            )

        lower, upper, integer = (
            np.broadcast_to(each, self.count) for each in (self.lower, self.upper, self.integer)
        )
        return PolynomialProblem(
            self.maximized,
            rows([self.objective]),
            Limits.between(lower.astype(float), upper.astype(float), ball),
            integer.copy(),
            rows(self.zero),
            rows(self.nonnegative),
            tuple(ConeConstraint(rows(entries), cone) for entries, cone in self.cones),
            self.groups,
            rows([]),
        )

    def exactly(self):
        return self.problem(ExactBall)

    def session(self, seed=0):
        route = Route("shor", Role.CLOSED_FORM, "shor")
        return Session(Judge(self, FloatBall), SolveOptions(route, seed=seed), None)

    def searcher(self, session):
        return PointSearch(session, lambda: Landscape(self.problem(FloatBall), self.exactly))

    def search(self, moments=None, seed=0):
        """Return the evidence of the best point, once Arb has agreed with it."""
        session = self.session(seed)
        self.searcher(session).run(moments)
        assert session.best(Kind.POINT), session.rejected
        return self.rechecked(session.best(Kind.POINT))

    def rechecked(self, evidence):
        value = value_of(evidence.step("shor"), Judge(self, ArbBall))
        assert evidence.low <= value.lower <= value.upper <= evidence.high
        return evidence


class Judge(Statement):
    name = "polynomial"

    def __init__(self, model, ball):
        self.model, self.ball = model, ball
        self.sense = Sense.MAXIMIZE if model.maximized else Sense.MINIMIZE

    def evaluate(self, kind, relaxation, witness):
        if kind is Kind.EXHAUSTIVE:
            return enumerate_all(self.model.exactly()).proved_bound()
        return point_value(self.model.problem(self.ball), self.model.exactly, witness)

    def rules(self):
        return {
            (Kind.BOUND, "lagrangian"): lambda _, arrays: lagrangian_bound(
                self.model.problem(self.ball), arrays
            ),
            (Kind.EXHAUSTIVE, "lagrangian"): lambda _, arrays: framed_bound(
                self.model.problem(self.ball), self.model.exactly(), arrays
            ),
            (Kind.INFEASIBLE, "enumerated"): lambda *_: (
                enumerate_all(self.model.exactly()).require_empty() or self.ball.exact(0.0)
            ),
        }


def identity(order):
    return np.eye(order, dtype=int).astype(object)


def synchronisation(rng, nodes, order, noise):
    """Return the variables R, stacked, and tr(R'CR) for noisy measurements C of the products R_i R_j'."""
    truth = np.linalg.qr(rng.normal(size=(nodes, order, order)))[0]
    truth[:, :, 0] *= np.linalg.det(truth)[:, None]
    stacked, errors = truth.reshape(-1, order), np.triu(rng.normal(size=(nodes * order,) * 2))
    cost = (stacked @ stacked.T + noise * (errors + errors.T)) * np.kron(
        1 - np.eye(nodes), np.ones((order, order))
    )
    x = variables(nodes * order, order)
    return x.reshape(nodes, order, order), (x * (rational(cost) @ x)).sum(), cost
