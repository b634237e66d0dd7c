"""`tensorflow_graphics.geometry`."""

from torchtfdata.compat.graphics.geometry import transformation

__all__ = ["transformation"]
