"""k-means, on the ladder of `clustering`."""
