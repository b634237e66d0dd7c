"""`tf.compat.v1.linalg`."""

from torchtfdata import linalg as _current
from torchtfdata.compat.spelling import respelled
from torchtfdata.linalg import *  # noqa: F403

__all__ = ["transpose"]
__all__ += _current.__all__

norm = respelled(_current.norm, "tensor ord axis keepdims name keep_dims", keep_dims="keepdims")
transpose = _current.matrix_transpose
