"""Pending elements, and how user functions are called on them."""
