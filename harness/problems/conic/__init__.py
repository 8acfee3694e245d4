"""What the problems that are conic programs in a vector share."""

# What their proofs and `native` import late, and so must be loaded before the clock starts.
LATE_IMPORTS = ("scipy.sparse.csgraph", "scipy.sparse.linalg", "harness.solvers.general.burer_monteiro")
