"""Linear and convex quadratic programs, proved in exact arithmetic."""
