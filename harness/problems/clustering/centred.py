"""Points as offsets from their clusters' centroids, computed without cancellation."""

from dataclasses import dataclass

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array
from harness.problems.clustering.labels import first_members


@dataclass(frozen=True, eq=False)
class Points:
    """The rows of stored / scales. Only differences are ever formed, so the origin does not matter."""

    stored: Array
    scales: Array | None
    ball: type[Ball]

    def differences(self, first: Array | slice, second: Array) -> Ball:
        stored = self.ball.exact(self.stored[first]) - self.stored[second]
        return stored if self.scales is None else stored / self.scales


class Centred:
    """Each centroid is held as a member of its cluster plus a shift, which is as small as the cluster."""

    def __init__(self, points: Points, labels: Array) -> None:
        self.points, self.labels = points, labels
        self.sizes, self.members = np.bincount(labels), first_members(labels)
        offsets, cols = points.differences(slice(None), self.members[labels]), points.stored.shape[1]
        places = (labels[:, None] * cols + np.arange(cols)).ravel()
        sums = offsets.reshape(-1).accumulate(places, len(self.sizes) * cols)
        self.shifts = sums.reshape(-1, cols) / self.sizes[:, None]
        self.residuals = offsets - self.shifts[labels]

    def sum_of_squares(self) -> Ball:
        stored = self.points.stored
        if (stored == stored[self.members[self.labels]]).all():
            return self.points.ball.exact(0.0)
        return (self.residuals * self.residuals).sum()

    def steps_from(self, cluster: int) -> Ball:
        """Return every centroid minus that of `cluster`."""
        between = self.points.differences(self.members, self.members[[cluster]])
        return between + (self.shifts - self.shifts[cluster])
