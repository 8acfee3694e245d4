"""One instance: its routes are followed, and their evidence is judged."""
