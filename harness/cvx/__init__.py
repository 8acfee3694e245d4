"""From a convex `cvxpy.Problem` to a conic program with exactly the same optimum."""

from harness.cvx.compiler import Captured, capture
from harness.cvx.draft import NotConvexError

__all__ = ["Captured", "NotConvexError", "capture"]
