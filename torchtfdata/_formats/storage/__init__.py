"""Saved datasets, caches and snapshots."""
