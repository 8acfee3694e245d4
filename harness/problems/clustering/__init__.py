"""k-means and graph cuts, on one ladder of relaxations."""
