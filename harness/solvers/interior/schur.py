"""The Schur complement  M_ij = tr(A_i X A_j W),  where W is the inverse of Z.

Each group of blocks adds its part by the formula that suits its matrices:

    scalars     M is A diag(x w) A', and only the products that occur are formed
    dense       X A_j W is formed for each matrix, on a whole stack of blocks at once
    products    each matrix is a short sum of outer products, and a pair of those gives one number

Only the lower triangle of M is meant.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from harness.arrays import Array, Sparse
from harness.solvers.interior.blocks import Blocks, Group, Scalars
from harness.solvers.interior.products import Products, as_products
from harness.solvers.interior.standard import SymmetricEntries

# Costs, in the time of one floating-point operation in a large matrix product.
PAIR_COST = 25.0  # of a pair of outer products
TABLE_COST = 40.0  # of a pair of an outer product and a vector that is no unit vector
SPARSE_COST = 15.0  # of a multiplication in a sparse product
SCATTER_COST = 100.0  # of adding one number to a place in M
CALL_COST = 3e6  # of the calls that one block needs when it is taken by itself

DENSE_UP_TO = 2**14  # entries of a matrix that is quicker dense, however sparse it is
CACHED_BYTES = 2**18  # of each factor that is gathered at a time
MOST_DENSE_ENTRIES = 2**22  # of the matrices X A_j W that are held at a time
MOST_TABLE_ENTRIES = 2**26


class Summand(Protocol):
    def add(self, schur: Array, x: Array, inverse: Array) -> None: ...


class Schur:
    def __init__(self, blocks: Blocks, matrices: SymmetricEntries, count: int) -> None:
        self._matrix = np.empty((count, count))
        self._parts: list[Summand] = []
        number = np.empty(blocks.order, np.intp)
        for group in blocks.groups:
            number[:] = -1
            number[group.lines] = np.arange(group.count)[:, None]
            own = matrices if len(blocks.groups) == 1 else matrices.where(number[matrices.row] >= 0)
            if len(own.value):
                local = SymmetricEntries(own.owner, blocks.within[own.row], blocks.within[own.col], own.value)
                self._parts += _parts(group, number[own.row], local, count)

    def at(self, x: Array, inverse: Array, precision: type[np.floating] = np.float64) -> Array:
        """Return M, in an array that the next call overwrites."""
        schur = np.ndarray(self._matrix.shape, precision, self._matrix.data)
        schur.fill(0.0)
        for part in self._parts:
            part.add(schur, x, inverse)
        return schur


def _parts(group: Group, block: Array, entries: SymmetricEntries, count: int) -> list[Summand]:
    if isinstance(group, Scalars):
        return [ScalarPart(group.span, block, entries, count)]
    present = np.unique(block * count + entries.owner)
    most, area, lengths = int(np.bincount(present // count).max()), group.order**2, np.bincount(block)
    dense = group.count * most * (4 * group.order * area + most * SCATTER_COST / 2)
    dense += most * min(2 * SPARSE_COST * len(block), 2 * group.count * most * area)
    apart = group.count * CALL_COST + PAIR_COST * np.square(2.0 * lengths).sum()
    if dense <= min(apart, 6 * group.count * CALL_COST) and most * group.count * area <= MOST_DENSE_ENTRIES:
        return [StackPart(group, block, entries, present, count)]
    parts: list[Summand] = []
    for number in np.unique(block).tolist():
        start = group.span.start + number * area
        own = entries if group.count == 1 else entries.where(block == number)
        parts += _block_parts(Block(slice(start, start + area), group.order), own, count)
    return parts


class ScalarPart:
    def __init__(self, span: slice, column: Array, entries: SymmetricEntries, count: int) -> None:
        self._span = span
        order = np.lexsort((entries.owner, column))
        column, owner, value = column[order], entries.owner[order], entries.value[order]
        lengths = np.bincount(column, minlength=span.stop - span.start)
        is_long = lengths**2 * (SPARSE_COST + SCATTER_COST) > 2 * count**2
        self._long, long = np.flatnonzero(is_long), is_long[column]
        self._dense = np.zeros((count, len(self._long)))
        self._dense[owner[long], np.searchsorted(self._long, column[long])] = value[long]
        earlier = np.where(long, 0, np.arange(len(column)) - (np.cumsum(lengths) - lengths)[column] + 1)
        first = np.repeat(np.arange(len(column)), earlier)
        second = first - np.arange(len(first)) + (np.cumsum(earlier) - earlier)[first]
        self._places, self._column = owner[first] * count + owner[second], column[first]
        self._products = value[first] * value[second]

    def add(self, schur: Array, x: Array, inverse: Array) -> None:
        ratios = x[self._span] * inverse[self._span]
        _scatter(schur, self._places, self._products * ratios[self._column])
        if len(self._long):
            scaled = self._dense * np.sqrt(ratios[self._long])
            schur += scaled @ scaled.T


class StackPart:
    """Each block has its own matrices, padded with zeros to the same number, along the last axis."""

    def __init__(
        self, group: Group, block: Array, entries: SymmetricEntries, present: Array, count: int
    ) -> None:
        self._span, order, area = group.span, group.order, group.order**2
        of_block, owner = np.divmod(present, count)
        slots = np.arange(len(present)) - np.searchsorted(of_block, of_block)
        whole = replace(entries, owner=np.searchsorted(present, block * count + entries.owner)).mirrored()
        block, slot, most = of_block[whole.owner], slots[whole.owner], int(slots.max()) + 1
        self._matrices, self._half, self._products = np.zeros((3, group.count, order, order, most))
        self._matrices[block, whole.row, whole.col, slot] = whole.value
        places = block * area + whole.row * order + whole.col
        self._traces = operator(whole.owner, places, whole.value, (len(present), group.count * area))
        self._places = None
        if (group.count, most) != (1, count):
            first, step = np.nonzero(np.arange(most) <= slots[:, None])
            self._places = first * most + step, owner[first] * count + owner[first - slots[first] + step]

    def add(self, schur: Array, x: Array, inverse: Array) -> None:
        count, order, _, most = self._matrices.shape
        wide = (each.reshape(count, order, -1) for each in (self._matrices, self._half))
        np.matmul(x[self._span].reshape(count, order, order), *wide)
        np.matmul(inverse[self._span].reshape(count, 1, order, order), self._half, self._products)
        own = self._traces @ self._products.reshape(-1, most)
        if self._places is None:
            schur += own
        else:
            _scatter(schur, self._places[1], own.take(self._places[0]))


@dataclass(frozen=True)
class Block:
    span: slice
    order: int

    def of(self, flat: Array) -> Array:
        return flat[self.span].reshape(self.order, self.order)


def _block_parts(block: Block, entries: SymmetricEntries, count: int) -> list[Summand]:
    """Take the matrices that have the most products as dense, as far as that is quicker."""
    order, products = block.order, as_products(entries, block.order)
    lengths = np.bincount(products.owner, minlength=count)
    ranking = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    vectors = np.bincount(products.owner, np.maximum(products.left, products.right) >= order, count)
    kept, added = (np.concatenate([[0.0], np.cumsum(each[ranking])]) for each in (lengths, vectors))
    heavy = np.arange(len(ranking), -1, -1)
    costs = kept * (PAIR_COST * kept + (TABLE_COST + 2 * order) * added)
    costs += heavy * (4 * order**3 + 2 * min(SPARSE_COST * len(entries.value), count * order**2))
    bands = np.concatenate([[0], np.cumsum(np.diff(np.frexp(lengths[ranking])[1], prepend=-9) > 1)])
    costs += CALL_COST / 2 * (bands * (bands + 1) + (heavy > 0))
    costs[kept * added > MOST_TABLE_ENTRIES] = np.inf
    is_heavy = np.zeros(count, bool)
    is_heavy[ranking[int(np.argmin(costs)) :]] = True
    parts: list[Summand] = [HeavyPart(block, entries, is_heavy)] if is_heavy.any() else []
    light = ~is_heavy[products.owner]
    return [*parts, ProductPart(block, products.where(light))] if light.any() else parts


class HeavyPart:
    """The rows and columns of M that belong to the heavy matrices."""

    def __init__(self, block: Block, entries: SymmetricEntries, is_heavy: Array) -> None:
        self._block, area, whole = block, block.order**2, entries.mirrored()
        heavy, self._light = np.flatnonzero(is_heavy), np.flatnonzero(~is_heavy)
        places = whole.row * block.order + whole.col
        self._matrix = operator(whole.owner, places, whole.value, (len(is_heavy), area))
        step = max(1, MOST_DENSE_ENTRIES // area)
        self._batches = [heavy[start : start + step] for start in range(0, len(heavy), step)]
        self._only = _dense(self._matrix[heavy]) if len(self._batches) == 1 else None

    def add(self, schur: Array, x: Array, inverse: Array) -> None:
        order = self._block.order
        for batch in self._batches:
            tall = (_dense(self._matrix[batch]) if self._only is None else self._only).reshape(-1, order)
            products = self._block.of(x) @ (tall @ self._block.of(inverse)).reshape(-1, order, order)
            columns = self._matrix @ products.reshape(len(batch), -1).T
            schur[batch] += columns.T
            schur[self._light[:, None], batch] += columns[self._light]


def _dense(matrix: Array | Sparse) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def operator(row: Array, col: Array, value: Array, shape: tuple[int, int]) -> Array | Sparse:
    """Return the matrix with these entries, in the storage that multiplies faster."""
    if shape[0] * shape[1] > max(DENSE_UP_TO, SPARSE_COST / 2 * len(value)):
        return sparse.csr_array((value, (row, col)), shape=shape)
    matrix = np.zeros(shape)
    matrix[row, col] = value
    return matrix


@dataclass(frozen=True, eq=False)
class Band:
    """Matrices with equally many products. Row k of `slots` has the numbers of their k-th products."""

    owners: Array
    slots: Array

    @cached_property
    def columns(self) -> slice:
        return slice(self.slots[0, 0], self.slots[-1, -1] + 1)

    @cached_property
    def _is_range(self) -> bool:
        return bool(self.owners[-1] - self.owners[0] == len(self.owners) - 1)

    def places(self, start: int, stop: int) -> slice | Array:
        if not self._is_range:
            return self.owners[start:stop]
        first = int(self.owners[0])
        return slice(first + start, first + min(stop, len(self.owners)))


class ProductPart:
    """tr(uv' X st' W) = (v'Xs) (u'Wt). Tables hold these factors for each distinct v and u."""

    def __init__(self, block: Block, products: Products) -> None:
        self._block = block
        self._bands, sources = _banded(products.owner)
        left, right = products.left[sources], products.right[sources]
        self._weights = np.where(sources >= 0, products.weight[sources], 0.0)
        (lefts, self._left), (rights, self._right) = (
            np.unique(v, return_inverse=True) for v in (left, right)
        )
        self._lefts, self._rights = _rows_of(products, lefts), _rows_of(products, rights)

    def add(self, schur: Array, x: Array, inverse: Array) -> None:
        x, inverse = self._block.of(x), self._block.of(inverse)
        precision = schur.dtype
        of_x = self._rights(np.array(self._lefts(x)[self._left].T, precision, order="C"))
        weighted = self._rights(inverse)[self._right] * self._weights[:, None]
        of_inverse = self._lefts(np.array(weighted.T, precision, order="C"))
        for number, band in enumerate(self._bands):
            rights, lefts, weights = (each[band.slots] for each in (self._right, self._left, self._weights))
            weights = weights.astype(precision)
            is_even = bool((weights == weights[0]).all())
            for other in self._bands[: number + 1]:
                first, second = (
                    t[:, other.columns].reshape(-1, *other.slots.shape) for t in (of_x, of_inverse)
                )
                step = max(1, CACHED_BYTES // (len(band.slots) * other.slots.size * schur.itemsize))
                for start in range(0, len(band.owners), step):
                    own = slice(start, start + step)
                    stop = start + step if other is band else len(other.owners)
                    factors = first[rights[:, own], :, :stop]
                    if not is_even:
                        factors *= weights[:, own, None, None]
                    found = np.einsum("aibj,aibj->ij", factors, second[lefts[:, own], :, :stop])
                    if is_even:
                        found *= weights[0, own, None]
                    rows, cols = band.places(start, start + step), other.places(0, stop)
                    _add_at(schur, rows, cols, found)
                    if other is not band and other.owners[-1] > band.owners[start]:
                        _add_at(schur, cols, rows, found.T)


def _add_at(schur: Array, rows: slice | Array, cols: slice | Array, values: Array) -> None:
    if isinstance(rows, slice) or isinstance(cols, slice):
        schur[rows, cols] += values
    else:
        _scatter(schur, (rows[:, None] * len(schur) + cols).ravel(), values.ravel())


def _scatter(schur: Array, places: Array, values: Array) -> None:
    np.add.at(schur.reshape(-1), places, values.astype(schur.dtype, copy=False))  # mixed types are slow


def _banded(owner: Array) -> tuple[list[Band], Array]:
    """Sort the products into bands. Return those, and the product in each slot: -1 where it is padding."""
    order, lengths = np.argsort(owner, kind="stable"), np.bincount(owner)
    starts, bands, sources = np.cumsum(lengths) - lengths, [], []
    waiting, filled = lengths > 0, 0
    while waiting.any():
        # A band takes in the shorter matrices, as long as their padding costs less than another band's calls.
        most, (sizes, counts) = lengths[waiting].max(), np.unique(lengths[waiting], return_counts=True)
        waste = np.cumsum((counts * (most - sizes))[::-1])[::-1] * 2 * PAIR_COST * len(owner)
        owners = np.flatnonzero(waiting & (lengths >= sizes[waste <= CALL_COST][0]))
        steps = np.arange(most)[:, None]
        sources.append(np.where(steps < lengths[owners], order.take(starts[owners] + steps, mode="clip"), -1))
        bands.append(Band(owners, filled + np.arange(most * len(owners)).reshape(most, -1)))
        waiting[owners], filled = False, filled + most * len(owners)
    return bands, np.concatenate([each.ravel() for each in sources])


def _rows_of(products: Products, numbers: Array) -> Callable[[Array], Array]:
    """Return the function that multiplies a matrix from the left by these vectors, which are in order."""
    units = numbers[numbers < products.order]
    if products.vectors is None or len(units) == len(numbers):
        return (lambda matrix: matrix) if len(units) == products.order else (lambda matrix: matrix[units])
    others = products.vectors[numbers[len(units) :] - products.order].tocoo()
    row, col = np.concatenate([np.arange(len(units)), others.row + len(units)]), np.append(units, others.col)
    value = np.append(np.ones(len(units)), others.data)
    vectors = operator(row, col, value, (len(numbers), products.order))
    copies = {np.dtype(float): vectors, np.dtype(np.float32): vectors.astype(np.float32)}
    return lambda matrix: copies[matrix.dtype] @ matrix
