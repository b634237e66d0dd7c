"""The mathematical functions that also stand at the top of the `tf` namespace."""

__all__: list[str] = []
