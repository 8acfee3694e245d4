"""Loading plug-ins, and checking what they declare and return."""
