"""Ratio cuts and normalised cuts of a graph, on the ladder of `clustering`."""
