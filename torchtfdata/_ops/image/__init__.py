"""Functions on pictures."""
