"""From a suite file to instances."""
