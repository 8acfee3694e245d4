"""Problems whose relaxation is a plain CVXPY model."""

from harness.problems.modelled.problem import ModelError, ModelledProblem

__all__ = ["ModelError", "ModelledProblem"]
