"""`tf.compat.v1.manip`."""

from torchtfdata.compat.v1.arrays import gather_nd
from torchtfdata.ops import batch_to_space as batch_to_space_nd
from torchtfdata.ops import reshape, reverse, roll, scatter_nd, space_to_batch_nd, tile

__all__ = ["batch_to_space_nd", "gather_nd", "reshape", "reverse", "roll", "scatter_nd", "space_to_batch_nd", "tile"]
