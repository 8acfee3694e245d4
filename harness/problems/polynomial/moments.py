"""The first and second moments of the user's variables at a rung's solution, and its violated cuts."""

import numpy as np

from harness.arrays import Array
from harness.polynomial.lifting import Lifting
from harness.polynomial.polynomials import Polynomials, joined
from harness.polynomial.programs import TRIANGLE_SIGNS, Programs
from harness.polynomial.system import Scaling
from harness.problems.polynomial.search.rounding import CliqueMoments

MOST_COMPLETED = 500  # variables, up to which the cliques' matrices are completed to one
NEGLIGIBLE_VARIANCE = 1e-9  # of the largest


class MomentReader:
    """A moment that the program lacks is taken as that of a variable with no variance, at zero if need be."""

    def __init__(self, lifting: Lifting, scaling: Scaling) -> None:
        self._scaling, self._count = scaling, lifting.system.variables
        self._cliques = [np.array(clique) for clique in lifting.cliques.members]
        pairs = [clique[np.column_stack(np.triu_indices(len(clique)))] for clique in self._cliques]
        monomials = joined([np.arange(self._count)[:, None], *pairs])
        wanted = Polynomials.of_monomials(monomials, self._count, lifting.objective.ball)
        matrix, shift, self._is_missing = lifting.linearised(lifting.reduced(wanted))
        self._matrix, self._shift = matrix.mid, shift.mid

    def at(self, point: Array) -> CliqueMoments:
        values = self._matrix @ point + self._shift
        mean, start, covariances = values[: self._count], self._count, []
        for clique in self._cliques:
            upper, second = np.triu_indices(len(clique)), np.zeros((len(clique), len(clique)))
            own = slice(start, start := start + len(upper[0]))
            second[upper] = second.T[upper] = np.where(self._is_missing[own], np.nan, values[own])
            covariance = second - np.outer(mean[clique], mean[clique])
            is_known = ~np.isnan(covariance.diagonal())
            covariances.append((clique, np.nan_to_num(covariance) * np.outer(is_known, is_known)))
        if self._count <= MOST_COMPLETED:
            covariances = [(np.arange(self._count), _completed(covariances, self._count))]
        first, scale = self._scaling.centre + self._scaling.scale * mean, self._scaling.scale
        seconds = (
            (
                clique,
                covariance * np.outer(scale[clique], scale[clique]) + np.outer(first[clique], first[clique]),
            )
            for clique, covariance in covariances
        )
        return CliqueMoments(first, tuple(seconds))


def _completed(covariances: list[tuple[Array, Array]], count: int) -> Array:
    """Make each clique's new variables independent of the earlier ones, given those that it shares."""
    whole, is_seen = np.zeros((count, count)), np.zeros(count, bool)
    for clique, covariance in covariances:
        old = is_seen[clique]
        if old.any():
            inverse = np.linalg.pinv(covariance[old][:, old], NEGLIGIBLE_VARIANCE, hermitian=True)
            rows = covariance[~old][:, old] @ inverse @ whole[clique[old]]
            whole[clique[~old]], whole[:, clique[~old]] = rows, rows.T
        whole[np.ix_(clique, clique)], is_seen[clique] = covariance, True
    return whole


def moment_matrix(first: Array, second: Array) -> Array:
    """Return the matrix that stands for (1, x)(1, x)'."""
    return np.block([[np.ones((1, 1)), first[None]], [first[:, None], second]])


class Separator:
    """Evaluates every triangle inequality of a lifting."""

    def __init__(self, programs: Programs) -> None:
        self._sides = programs.sides(programs.all_cuts[::4])
        matrix, shift = programs.pair_moments
        self._matrix, self._shift = matrix.mid, shift.mid

    def slacks(self, point: Array) -> Array:
        """Return the value of each of `all_cuts`."""
        return np.ravel((self._matrix @ point + self._shift)[self._sides] @ TRIANGLE_SIGNS.T + 1)
