"""Independent components by extreme kurtosis, each with a proof that it is the global extreme."""

from harness.problems.ica.problem import Ica

__all__ = ["Ica"]
