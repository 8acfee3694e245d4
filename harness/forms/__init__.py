"""The standard forms and their terms, as plain data over either arithmetic."""
