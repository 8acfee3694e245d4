"""Generators, bundled datasets and file readers."""
