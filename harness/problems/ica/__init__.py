"""Independent components by extreme kurtosis, each with a proof that it is the global extreme."""
