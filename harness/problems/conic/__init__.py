"""What the problems that are conic programs in a vector share."""
