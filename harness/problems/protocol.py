"""What the harness asks of a problem."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset, Layout
from harness.data.memory import require_bytes
from harness.errors import InputError
from harness.forms.ball import Ball, UnprovedError
from harness.proof.evidence import Kind, Outcome, Role, Route, Sense, Verdict

if TYPE_CHECKING:
    from harness.problems.session import Session

MATRICES_IN_A_PROOF = 10  # of the order of F, alive at one time


class Parameters(BaseModel):
    """A problem's keys in a suite. Each becomes a column of the tables and a flag of `check`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


P = TypeVar("P", bound=Parameters)


class Problem(ABC, Generic[P]):
    """One instance of a problem, in one arithmetic.

    `run` looks for witnesses by any means. `evaluate` alone says what a witness proves, and uses nothing but
    the data, the parameters and `self.ball`, so that `verify` can repeat it in its own arithmetic.
    """

    name: ClassVar[str]
    sense: ClassVar[Sense]
    parameter_model: ClassVar[type[Parameters]] = Parameters
    relaxations: ClassVar[tuple[str, ...]] = ("sdp",)  # weakest first
    default_relaxations: ClassVar[tuple[str, ...]] = ("sdp",)
    default_solvers: ClassVar[tuple[str, ...]] = ("native", "scs")
    expect: ClassVar[Verdict | None] = None  # where a theorem gives the verdict
    layout: ClassVar[Layout | None] = Layout.TABLE  # how to take a bare matrix; None if it needs no data
    centers: ClassVar[bool] = False  # whether real data is centred by default
    imports: ClassVar[tuple[str, ...]] = ()  # modules that routes import late, loaded before the clock starts

    def __init__(self, data: Dataset, parameters: P, ball: type[Ball]) -> None:
        self.data = data
        self.parameters = parameters
        self.ball = ball

    @classmethod
    def prepare(cls, data: Dataset, parameters: P) -> Dataset:
        """Return the data that claims will be about, such as the graph made from points."""
        return data

    def validate(self) -> None:
        """Raise InputError, with the key at fault, if the parameters do not suit the prepared data."""

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [Route(name, Role.RELAXATION, relaxation=name) for name in relaxations]

    @abstractmethod
    def run(self, session: "Session") -> None:
        """Follow `session.route`, and submit each witness as it is found."""

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        """Return the value that `witness` proves, or raise UnprovedError."""
        raise UnprovedError(f"{self.name} has no rigorous evidence of kind `{kind}`")

    def describe(self, witness: Arrays) -> dict[str, Any]:
        """Return what a user wants from the best point: named arrays, series, frames or numbers."""
        return dict(witness)

    @classmethod
    def compare(cls, outcome: Outcome, others: Mapping[str, Outcome]) -> dict[str, float | None]:
        """Return further columns for one solve, given the instance's solver-free routes by name."""
        return {}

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
