"""The search for a proof of the components' angles. Nothing here is trusted: `angles` says what holds.

With few columns, a whole basis is computed from F, once for all of an instance's solves. Otherwise the
solver's own axes come first, with a level that parts their eigenvalues from the later ones. Where that
leaves a component unsettled, as on graded data, a whole basis is computed from F, and at last from A. None of
this touches the bracket.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.problems.axes import Complement, graded_eigenpairs, is_graded
from harness.problems.pca import angles
from harness.problems.pca.components import components_of, from_the_data
from harness.problems.pca.exact import ExactTable
from harness.proof.candidates.eigenbound import Ritz
from harness.proof.floating import FloatBall

DROPS = 2.0 ** np.array([-11, -15, -19])  # relative to the eigenvalue above; the first is half of 0.1%
APART = 1e3  # eigenvalues nearer than so many residuals are taken together
SETTLED_ANGLE, SETTLED_RESIDUAL = (
    1e-6,
    4e-10,
)  # the second, relative to its value, gives the first at DROPS[0]
KNOWN = 1e3  # an eigenvalue so far above its rounding errors is not noise
LEAST_FLOOR = 2.0**-960
VERIFY_SLACK = 2.0**-6  # Arb rounds its radii up to 30 bits
MOST_COLUMNS, MOST_WIDE_COLUMNS = 2500, 300  # for a whole basis; wider data needs only one of its rows
MOST_WORK_ON_DATA = 3e10  # the long side times the square of the short
SECONDS_PER_ENTRY = 2e-7
SECONDS_PER_CUBE, SECONDS_PER_DATA_WORK = 2e-9, 6e-10  # generous: what a whole basis takes, per n^3 and m n^2
BLOCK_ROWS = 1024
FEW_COLUMNS = 24  # up to which a whole basis costs no more than the solver's axes


@dataclass(frozen=True, eq=False)
class Level:
    """tI + GG' - S is semidefinite, for t = `level`, G = `factor` and the SDP's cost S."""

    level: float
    factor: Array


@dataclass(frozen=True, eq=False)
class Proof:
    """A witness with its claims. A sharper argument might improve `unsettled` of the components' bounds."""

    witness: dict[str, Array]
    unsettled: int


def separations(ritz: Ritz, k: int) -> Iterator[tuple[int, float]]:
    """Yield how many pairs to put above the level, and by how much, the most useful first.

    That is the first clear gap from value k on, then the last before it. What follows the last is a guess.
    """
    values = ritz.values
    noise = np.sqrt(np.cumsum(np.square(ritz.residuals).sum(axis=0))) + ritz.room(k)
    halves = np.append(values[:-1] - values[1:], np.inf) / 2
    clear = np.flatnonzero(halves > APART / 2 * noise) + 1
    for count in clear[clear >= k][:1].tolist():
        deepest = min(halves[count - 1], DROPS[0] * abs(values[count - 1]))
        drops = deepest * DROPS / DROPS[0]
        yield from ((count, drop) for drop in drops[drops > APART / 2 * noise[count - 1]].tolist())
    for count in clear[clear < k][-1:].tolist():
        yield count, float(halves[count - 1])


class AngleSearch:
    def __init__(
        self, table: ExactTable, k: int, given: Array | None, remaining: Callable[[], float]
    ) -> None:
        self._table, self._data, self._k, self._given = table, table.data, k, given
        self._remaining = remaining

    def settled(self) -> dict[str, Array] | None:
        """Return a `witness` that owes nothing to a solver, if the data is small and that is enough."""
        if self._data.cols > FEW_COLUMNS:
            return None
        with suppress(UnprovedError), np.errstate(all="ignore"):
            return None if (proof := self._from_gram()).unsettled else proof.witness
        return None

    def witness(self, ritz: Ritz, level: Level | None) -> dict[str, Array]:
        """Return the components, as `vectors`, with all that is proved of them."""
        count = self._count(level)
        values, vectors = ritz.values[:count] * ritz.unit, ritz.vectors[:, :count]
        with np.errstate(all="ignore"):
            best = self._by_level(values, components_of(self._data, vectors, count), level)
            for attempt in self._attempts(values, level):
                if not best.unsettled:
                    break
                with suppress(UnprovedError):
                    best = min(attempt(), best, key=lambda proof: proof.unsettled)
        return best.witness

    def _attempts(self, values: Array, level: Level | None) -> Iterator[Callable[[], Proof]]:
        data, is_table = self._data, self._data.layout is not Layout.GRAM
        most = MOST_COLUMNS if data.rows >= data.cols else MOST_WIDE_COLUMNS
        if data.cols <= most and SECONDS_PER_CUBE * data.cols**3 < self._remaining():
            yield self._from_gram
            work = data.rows * data.cols**2
            has_time = SECONDS_PER_CUBE * data.cols**3 + SECONDS_PER_DATA_WORK * work < self._remaining()
            if is_table and has_time and is_graded(values, abs(values[0])):
                yield partial(self._from_data, on_data=work <= MOST_WORK_ON_DATA)
        elif data.rows < data.cols and self._affords_rows():
            yield self._from_rows
        elif is_graded(values, float(np.abs(values).max())):
            gram = self._table.gram
            if is_table or gram is None:
                yield lambda: self._by_level(*from_the_data(data, len(values)), level)
            else:
                yield lambda: self._by_level(*graded_eigenpairs(gram.mid, len(values)), level)

    def _affords_rows(self) -> bool:
        entries, count = self._data.rows * self._data.cols, max(self._data.rows, self._k)
        seconds = entries * (SECONDS_PER_ENTRY + count * SECONDS_PER_CUBE)
        return entries * count <= MOST_WORK_ON_DATA and seconds < self._remaining()

    def _count(self, level: Level | None) -> int:
        return self._k if level is None else max(self._k, level.factor.shape[1])

    def _by_level(self, values: Array, vectors: Array, level: Level | None) -> Proof:
        count = self._count(level)
        vectors = vectors if vectors.shape[1] == count else Complement(vectors).basis(count)
        witness = {"values": np.append(values, np.zeros(count - len(values))), "vectors": vectors}
        if level is not None:
            proof = {**witness, "level": np.array(level.level), "factor": level.factor}
            with suppress(UnprovedError):
                return self._claimed(angles.by_level(self._table, proof, self._k), proof)
        return Proof(witness, self._k)

    def _from_gram(self) -> Proof:
        table, gram = self._with_gram()
        values, vectors = np.linalg.eigh(gram)
        if is_graded(values[-self._k :], float(np.abs(values).max())):
            return self._by_whole_basis(table, _completed(graded_eigenpairs(gram, self._k)[1], gram))
        return self._by_whole_basis(table, np.ascontiguousarray(vectors[:, ::-1]))

    def _from_data(self, *, on_data: bool) -> Proof:
        table, gram = self._with_gram()
        vectors = _completed(from_the_data(self._data, min(self._k, self._data.rows))[1], gram)
        return self._by_whole_basis(
            _ByRows(self._data, FloatBall, table.gram, table.sums) if on_data else table, vectors
        )

    def _from_rows(self) -> Proof:
        """A wide table's rows span all its components that explain anything."""
        data = self._data
        vectors = Complement(from_the_data(data, data.rows)[1]).basis(max(data.rows, self._k))
        sizes = self._table.column_sums(squared=True).mid
        return self._by_whole_basis(self._table, vectors, heavy=np.argsort(-sizes)[: data.rows])

    def _with_gram(self) -> tuple[ExactTable, Array]:
        """Return the table with A'A, even if it is wide, and about the exact Gram matrix."""
        table, data = self._table, self._data
        if (gram := table.gram) is None:
            gram = FloatBall.gram(data.matrix, data.means, data.scales, wide=False)
            table = ExactTable(data, FloatBall, gram, table.sums)
        sums, stretch = table.sums.mid, table.stretch.mid
        return table, (gram.mid - np.outer(sums, sums / data.rows)) * np.outer(stretch, stretch)

    def _by_whole_basis(self, table: ExactTable, vectors: Array, **others: Array) -> Proof:
        """Values are weighed by their own size, down to the least of the first k that is not noise."""
        witness = {"vectors": vectors, **others}
        compressed = FloatBall.exact(angles.compressed_by(table, witness))
        values, k = compressed.mid.diagonal().copy(), self._k
        known = np.abs(values[:k])[np.abs(values[:k]) > KNOWN * compressed.radii.diagonal()[:k]]
        floor = known.min() if len(known) else max(np.abs(values).max(), LEAST_FLOOR)
        sizes = np.maximum(np.abs(values), floor)
        weights = np.sqrt(sizes)
        radii = (np.abs(compressed.mid - np.diag(values)) + compressed.radii) @ (1 / weights) * weights
        shifts = sizes[:k] + 2 * max(0.0, float((radii - values).max()))
        witness |= {"values": values, "weights": weights, "shifts": shifts}
        return self._claimed(angles.by_whole_basis(compressed, witness, k), witness)

    def _claimed(self, enclosure: angles.Enclosure, witness: dict[str, Array]) -> Proof:
        k, values, residuals = self._k, enclosure.values, enclosure.residuals.upper
        if enclosure.shifts is not None:
            residuals = residuals * np.sqrt(values + enclosure.shifts)
        gaps = enclosure.lower[:-1] - enclosure.upper[1:]
        is_end = np.append(gaps > APART * residuals[np.minimum(np.arange(len(gaps)), k - 1)], True)
        ends = np.flatnonzero(is_end) + 1
        witness = {**witness, "group_ends": ends[: np.searchsorted(ends, k) + 1]}
        claims = {
            name: sines * (1 - VERIFY_SLACK)
            if name.endswith("least")
            else np.minimum(sines * (1 + VERIFY_SLACK), 1)
            for name, sines in angles.claims(enclosure, witness, self._given).items()
        }
        is_rough = ~(residuals <= SETTLED_RESIDUAL * np.abs(values)) | np.isinf(enclosure.lower[:k])
        return Proof(witness | claims, int((is_rough & (claims["angle_at_most"] > SETTLED_ANGLE)).sum()))


class _ByRows(ExactTable):
    """Encloses W'A'AW from AW, which keeps what two large columns differ by. A'A has lost it."""

    def _compressed(self, vectors: Ball) -> Ball:
        data = self.data
        total = self.ball.exact(np.zeros((data.cols, data.cols)))
        for start in range(0, data.rows, BLOCK_ROWS):
            rows = Dataset(data.matrix[start : start + BLOCK_ROWS]).stored()
            scores = self.preprocessed(rows, slice(None)) @ vectors
            total = total + scores.T @ scores
        return total


def _completed(axes: Array, gram: Array) -> Array:
    """Return the axes, followed by F's eigenvectors among the other directions."""
    complement = Complement(axes)
    if not complement.dimension:
        return axes
    _, others = np.linalg.eigh(complement.reduce(complement.reduce(gram).T))
    return np.hstack([axes, complement.expand(others[:, ::-1])])
