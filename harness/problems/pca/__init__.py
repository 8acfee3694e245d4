"""Principal components, three ways: program Y, the projection program and SDP Z."""

from harness.problems.pca.problem import Pca, PcaParameters

__all__ = ["Pca", "PcaParameters"]
