"""Calling users' functions: binding what they read, recording them once, and replaying them on chunks."""
