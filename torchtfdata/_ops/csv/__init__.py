"""CSV text to columns."""
