"""What a witness proves: the part of a problem that `verify` trusts. A statement holds no search."""

from typing import ClassVar, Generic, TypeVar

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset, Layout
from harness.data.memory import require_bytes
from harness.errors import InputError
from harness.proof.evidence import Kind, Sense

MATRICES_IN_A_PROOF = 10  # of the order of F, alive at one time

P = TypeVar("P")


class Statement(Generic[P]):
    """One instance of a problem, in one arithmetic.

    `evaluate` uses nothing but the data, the parameters and `self.ball`, so that `verify` can repeat it in
    its own arithmetic.
    """

    name: ClassVar[str]
    sense: Sense
    relaxations: ClassVar[tuple[str, ...]] = ("sdp",)  # weakest first
    layout: ClassVar[Layout | None] = Layout.TABLE  # how to take a bare matrix; None if it needs no data

    def __init__(self, data: Dataset, parameters: P, ball: type[Ball]) -> None:
        self.data = data
        self.parameters = parameters
        self.ball = ball
        self.sense = self.sense_of(data)

    @classmethod
    def sense_of(cls, data: Dataset) -> Sense:
        """Return the class's `sense`. A program that is given as data has its own."""
        return cls.sense

    def validate(self) -> None:
        """Raise InputError, with the key at fault, if the parameters do not suit the prepared data."""

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        """Return the value that `witness` proves, or raise UnprovedError."""
        raise UnprovedError(f"{self.name} has no rigorous evidence of kind `{kind}`")

    def require_columns(self, key: str, count: int) -> None:
        """Refuse a parameter that asks for more columns than the data has."""
        if self.data.layout is Layout.PROGRAM:
            raise InputError(f"{self.name} needs a matrix, and {self.data.name} is a program", key="data")
        if count > self.data.cols:
            raise InputError(f"{key} is {count}, but {self.data.name} has {self.data.cols} columns", key=key)

    def table(self) -> Ball:
        """Return the preprocessed data, dense."""
        values = self.ball.exact(self.data.stored())
        if self.data.means is not None:
            values = values - self.data.means
        return values if self.data.scales is None else values / self.data.scales

    def gram(self, *, wide: bool = False) -> Ball:
        """Return F = A'A, or AA' if `wide`; the data itself if it is given as F."""
        order = self.data.rows if wide else self.data.cols
        require_bytes(MATRICES_IN_A_PROOF * 8 * order**2, f"an SDP of order {order:,}")
        if self.data.layout is Layout.GRAM:
            return self.ball.exact(self.data.stored())
        return self.ball.gram(self.data.matrix, self.data.means, self.data.scales, wide=wide)


def shaped(witness: Arrays, name: str, *shape: int) -> Array:
    """Return one array of a witness, which must have this shape."""
    if witness[name].shape != shape:
        raise UnprovedError(f"`{name}` has shape {witness[name].shape}, not {shape}")
    return witness[name]
