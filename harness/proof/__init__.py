"""Rounding-error bounds, certificates and verdicts."""
