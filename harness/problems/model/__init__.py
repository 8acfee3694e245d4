"""A convex CVXPY model, stored as a conic program."""
