"""Intervals that formulas are written against, and the arithmetics that `verify` evaluates them in."""
