"""The proof tree: typed steps, each of which proves one number about a statement."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

from harness.arrays import Arrays


class Sense(IntEnum):
    MAXIMIZE = 1
    MINIMIZE = -1


class Verdict(StrEnum):
    TIGHT = "tight"
    GAP = "gap"
    UNDECIDED = "undecided"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    CONTRADICTION = "contradiction"


class Kind(StrEnum):
    """What a step proves."""

    POINT = "point"  # the objective at a feasible point of the hard problem
    BOUND = "bound"  # a bound on the relaxation, and so on the hard problem
    RELAXED = "relaxed"  # the objective at a feasible point of the relaxation
    EXHAUSTIVE = "exhaustive"  # a bound on the hard problem alone, as from enumeration
    INFEASIBLE = "infeasible"  # a Farkas ray: nothing is feasible; the value means nothing
    UNBOUNDED = "unbounded"  # a feasible point and an improving ray; likewise
    RELAXED_RAY = "relaxed_ray"  # the same for the relaxation alone, which then has no bound


class Method(StrEnum):
    """How a step proves it."""

    LEAF = "leaf"  # by a formula of its arrays
    SPLIT = "split"  # as the weakest bound of cases that cover the statement
    SUM = "sum"  # as the sum of bounds on pieces
    ESTIMATE = "estimate"  # not at all: the value was computed in plain floating point


@dataclass(frozen=True, eq=False)
class Step:
    """`rule` names one of the statement's `rules`; without one, the step is a leaf for its `evaluate`."""

    kind: Kind
    relaxation: str
    arrays: Arrays = field(default_factory=dict)
    rule: str = ""
    method: Method = Method.LEAF
    children: Mapping[str, "Step"] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """One of several questions in an instance, as ICA has one per component; number 0 if there is one only.

    Later questions depend on earlier answers, which are `given`. `setting` is their hash, and only evidence
    from equal parts is ever combined.
    """

    number: int = 0
    setting: str = ""
    given: Arrays = field(default_factory=dict, compare=False)


WHOLE = Part()
