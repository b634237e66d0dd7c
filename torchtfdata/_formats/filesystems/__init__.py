"""Paths, local and remote files, and compressed streams."""
