"""Anderson acceleration of a fixed-point iteration."""

import numpy as np

from harness.arrays import Array

MEMORY = 10
RELAXATION = 1.6  # the plain step is this multiple of the residual
ALLOWED_GROWTH = 2.0  # an extrapolation that lengthens the residual more is taken back
REGULARISATION = 1e-5


class Anderson:
    """Type-II extrapolation from the last differences, which single precision holds well enough."""

    def __init__(self, size: int) -> None:
        self.residual_changes = np.zeros((MEMORY, size), dtype=np.float32)
        self.image_changes = np.zeros((MEMORY, size), dtype=np.float32)
        self.gram = np.zeros((MEMORY, MEMORY))
        self.reset()

    def reset(self) -> None:
        self.count = 0
        self.last: tuple[Array, Array, float] | None = None

    def advance(self, point: Array, residual: Array, size: float) -> Array:
        """Return the next point, given the `residual` at `point` and its length."""
        last = self.last
        if last and self.count and size > ALLOWED_GROWTH * last[2]:
            self.reset()
            return last[0]
        image, single = point + RELAXATION * residual, residual.astype(np.float32)
        self.last = image, single, size
        if last is None:
            return image
        slot = self.count % MEMORY
        self.count += 1
        used = min(self.count, MEMORY)
        changes = self.residual_changes[:used]
        np.subtract(single, last[1], out=changes[slot])
        np.subtract(image, last[0], out=self.image_changes[slot], casting="same_kind")
        self.gram[slot, :used] = self.gram[:used, slot] = changes @ changes[slot]
        gram = self.gram[:used, :used]
        damping = REGULARISATION * (gram.diagonal() + size * size) + 1e-300
        weights = np.linalg.solve(gram + np.diag(damping), changes @ single)
        return np.asarray(image - weights.astype(np.float32) @ self.image_changes[:used])
