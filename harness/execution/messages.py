"""What a supervisor and its worker say to each other."""

import struct
from dataclasses import dataclass
from typing import Any

from harness.execution.environment import Software
from harness.proof.evidence import Status
from harness.suite.instance import Plugin

# Whenever the limits begin or end to hold: the monotonic time, whether they hold, and the resident bytes that
# are not the job's own. These go down a pipe of their own, where they wake nobody.
STAMP = struct.Struct("d?q")

# Jobs go to a worker in batches, since waking the supervisor costs as much as a tiny solve. Their replies go
# down another such pipe, the journal, each after its LENGTH. Only the batch's last goes by the connection.
LENGTH = struct.Struct("I")
SMALL_BYTES = 1 << 14  # of data or a reply; larger ones begin or end a batch


@dataclass(frozen=True)
class Setup:
    """The first message. A worker whose software is not the `expected` refuses all work."""

    plugins: tuple[Plugin | type, ...] = ()
    expected: Software | None = None


@dataclass(frozen=True)
class Payload:
    """Encoded data, which a worker is sent only if it does not hold this `key` already."""

    key: str
    content: bytes


@dataclass(frozen=True)
class Checkpoint:
    """What the reply's value shall be if the job never ends."""

    value: Any


@dataclass(frozen=True)
class Reply:
    """The end of a job. `seconds` is its longest stretch under the limits; a `spent` worker is replaced.

    A `starved` job lost a good part of its time limit to a suspended or overloaded machine.
    """

    value: Any = None
    failure: Status | None = None
    message: str = ""
    seconds: float = 0.0
    peak_mb: float | None = None
    spent: bool = False
    starved: bool = False


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a job, with the job's last checkpoint."""

    def __init__(self, value: Any, seconds: float) -> None:
        super().__init__()
        self.reply = Reply(value, Status.TIMEOUT, "interrupted; let it run longer", seconds)
