"""A suite's run: from instances to stored outcomes and published rows."""
