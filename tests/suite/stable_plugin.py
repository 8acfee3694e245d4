"""Stable sets and Lovász's bound in both styles, with a generator, a file format and a solver."""

import cvxpy as cp
import numpy as np

from harness import plugin


def greedy(adjacent, weights):
    chosen = np.zeros(len(adjacent))
    for node in np.argsort(-weights):
        chosen[node] = adjacent[node] @ chosen == 0
    return {"chosen": chosen}


def size(adjacent, witness):
    chosen = witness["chosen"]
    plugin.require(np.isin(chosen, (0, 1)).all() and chosen @ adjacent @ chosen == 0, "the set is not stable")
    return chosen.sum()


def stable_sets(adjacent):
    sets = np.arange(2 ** len(adjacent))[:, None] >> np.arange(len(adjacent)) & 1
    return sets[((sets @ adjacent) * sets).sum(axis=1) == 0]


@plugin.register_problem
class Standard(plugin.SemidefiniteProblem):
    name = "stable"
    sense = plugin.Sense.MAXIMIZE

    @classmethod
    def prepare(cls, data, parameters):
        return plugin.as_graph(data)

    def relax(self, relaxation):
        n = self.data.rows
        i, j = np.nonzero(np.triu(self.data.dense(), 1))
        ones, zeros = self.ball.exact(np.ones(len(i))), self.ball.exact(np.zeros(len(i)))
        term = plugin.Equalities(np.arange(len(i)), i, j, ones, zeros)
        return plugin.Semidefinite(self.ball.exact(np.ones((n, n))), 1, (term,), interior=np.eye(n) / n)

    def round(self, relaxed, rng):
        return greedy(self.data.dense(), relaxed.matrix.diagonal())

    def objective(self, witness):
        return self.ball.exact(size(self.data.dense(), witness))

    def can_enumerate(self):
        return self.data.rows <= 10

    def enumerate(self):
        best = max(stable_sets(self.data.dense()), key=sum)
        return self.ball.exact(best.sum()), {"chosen": best}


@plugin.register_problem
class Modelled(plugin.ModelledProblem):
    name = "stable_model"
    sense = plugin.Sense.MAXIMIZE

    def model(self, relaxation):
        products = cp.Variable(self.data.matrix.shape, PSD=True, name="X")
        rules = [cp.trace(products) == 1, cp.multiply(self.data.dense(), products) == 0]
        return cp.Problem(cp.Maximize(cp.sum(products)), rules)

    def round(self, solved, rng):
        return greedy(self.data.dense(), solved["X"].diagonal())

    def objective(self, point):
        return size(self.data.dense(), point)

    def can_enumerate(self):
        return self.data.rows <= 10

    def candidates(self):
        return ({"chosen": chosen} for chosen in stable_sets(self.data.dense()))


@plugin.register_generator
def cycle(rng, *, nodes: int):
    following = np.roll(np.eye(nodes), 1, axis=1)
    return following + following.T


@plugin.register_format("bits")
def read_bits(path):
    return np.array([[int(bit) for bit in line] for line in path.read_text().split()])


@plugin.register_solver
class Idle(plugin.Solver):
    name = "idle"

    def solve(self, form, settings, start=None):
        return plugin.Solution(plugin.Claim.LIMIT, form.interior)
