"""Filters, activations and statistics."""
