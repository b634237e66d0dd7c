"""`tf.compat.v1.sets`."""

from torchtfdata import sets as _current
from torchtfdata._ops.sparse.sets import *  # noqa: F403

__all__ = ["set_difference", "set_intersection", "set_size", "set_union"]
__all__ += _current.__all__

set_difference = _current.difference
set_intersection = _current.intersection
set_size = _current.size
set_union = _current.union
