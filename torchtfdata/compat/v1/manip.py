"""`tf.compat.v1.manip`."""

from torchtfdata._ops.arrays import batch_to_space as batch_to_space_nd
from torchtfdata._ops.arrays import reshape, reverse, roll, scatter_nd, space_to_batch_nd, tile
from torchtfdata.compat.v1.arrays import gather_nd

__all__ = ["batch_to_space_nd", "gather_nd", "reshape", "reverse", "roll", "scatter_nd", "space_to_batch_nd", "tile"]
