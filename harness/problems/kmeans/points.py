"""The points of k-means, and their offsets from the centroids, computed without cancellation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array

ALL = slice(None)


class Runs(NamedTuple):
    """The runs of one column's values: the first and last of each, and the run of every point."""

    column: int
    firsts: Array
    lasts: Array
    run: Array


@dataclass(frozen=True, eq=False)
class Points:
    """The rows of stored / scales. Only differences are ever formed, so the origin does not matter."""

    stored: Array
    scales: Array | None
    ball: type[Ball]

    def differences(self, first: Array | slice, second: Array, places: Array | slice = ALL) -> Ball:
        """Return the rows `first` minus the rows `second[places]`."""
        exact = self.ball.exact
        return self._scaled(exact(self.stored[first]) - exact(self.stored[second])[places])

    def runs(self, length: float) -> Iterator[Runs]:
        """Yield the columns whose sorted values take steps of more than twice `length`, parted there."""
        ascending = np.sort(self.stored, axis=0)
        steps = np.diff(ascending, axis=0)  # one that overflows may be short once it is scaled
        long = np.isfinite(steps) & (steps / (1.0 if self.scales is None else self.scales) > 2 * length)
        for column in np.flatnonzero(long.any(axis=0)):
            firsts = ascending[np.append(True, long[:, column]), column]
            lasts = ascending[np.append(long[:, column], True), column]
            yield Runs(int(column), firsts, lasts, np.searchsorted(lasts, self.stored[:, column]))

    def contracted(self, length: float) -> Ball:
        """Return the points with each long, empty stretch of a column shortened to `length`.

        No distance grows, and points that no such stretch parts keep theirs.
        """
        if not 0 < length < np.inf:
            raise UnprovedError("the length of the stretches is not positive")
        anchors = np.tile(self.stored.min(axis=0), (len(self.stored), 1))
        places = np.zeros(self.stored.shape, dtype=np.int64)
        positions = self.ball.exact(np.zeros(1))  # of each run's first value
        for column, firsts, lasts, run in self.runs(length):
            anchors[:, column], places[:, column] = firsts[run], positions.shape[0] + run
            widths = (self.ball.exact(lasts) - firsts) / (1.0 if self.scales is None else self.scales[column])
            positions = self.ball.concatenate([positions, np.tri(len(firsts), k=-1) @ (widths + length)])
        return self._scaled(self.ball.exact(self.stored) - anchors) + positions[places]

    def _scaled(self, values: Ball) -> Ball:
        return values if self.scales is None else values / self.scales


class Centred:
    """Each centroid is held as a member of its cluster plus a shift, which is as small as the cluster."""

    def __init__(self, points: Points, labels: Array) -> None:
        self.points, self.labels = points, labels
        self.sizes, self.members = np.bincount(labels), np.unique(labels, return_index=True)[1]
        offsets, cols = points.differences(ALL, self.members, labels), points.stored.shape[1]
        places = (labels[:, None] * cols + np.arange(cols)).ravel()
        sums = offsets.reshape(-1).accumulate(places, len(self.sizes) * cols)
        self.shifts = sums.reshape(-1, cols) / self.sizes[:, None]
        self.residuals = offsets - self.shifts[labels]

    @cached_property
    def sum_of_squares(self) -> Ball:
        stored = self.points.stored
        if (stored == stored[self.members[self.labels]]).all():
            return self.points.ball.exact(0.0)
        return (self.residuals * self.residuals).sum()

    def steps_from(self, cluster: int) -> Ball:
        """Return every centroid minus that of `cluster`."""
        between = self.points.differences(self.members, self.members[[cluster]])
        return between + (self.shifts - self.shifts[cluster])
