"""The maximum-likelihood histogram."""
