"""The Python front door."""

from harness.checking.check import check
from harness.running.run import run

__all__ = ["check", "run"]
