"""The array and control-flow functions at the top of the `tf` namespace."""

__all__: list[str] = []
