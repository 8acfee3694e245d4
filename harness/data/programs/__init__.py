"""Linear and quadratic programs as data: from files, from a suite's own text, or planted."""

from harness.data.programs.given import program
from harness.data.programs.inline import inline_program
from harness.data.programs.layout import scaled_program
from harness.data.programs.mps import read_mps
from harness.data.programs.planted import random_lp, random_qp

__all__ = ["inline_program", "program", "random_lp", "random_qp", "read_mps", "scaled_program"]
