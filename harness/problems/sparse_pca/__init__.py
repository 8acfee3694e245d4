"""The best component with few nonzero loadings."""
