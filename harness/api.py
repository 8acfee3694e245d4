"""The Python front door."""

from harness.running.check import check
from harness.running.run import run

__all__ = ["check", "run"]
