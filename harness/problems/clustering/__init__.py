"""What k-means and graph cuts share: partitions, and the ladder of relaxations around them."""
