"""Sparse PCA and sparse principal subspaces."""
