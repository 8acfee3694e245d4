"""From instances to stored outcomes and rows."""
