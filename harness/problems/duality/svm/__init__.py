"""The soft-margin support vector machine."""

from harness.problems.duality.svm.problem import Svm

__all__ = ["Svm"]
