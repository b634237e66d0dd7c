"""The version of TFDS whose answers are given. Scripts check it."""

__all__: list[str] = []

__version__ = "4.9.10"
