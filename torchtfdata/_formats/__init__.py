"""File and wire formats, below the `tf.*` functions."""
