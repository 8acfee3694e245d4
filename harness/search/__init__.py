"""Finding an instance with a proved gap, and making it small."""
