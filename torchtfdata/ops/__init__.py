"""The array and control-flow functions at the top of the `tf` namespace."""

from torchtfdata.ops.casting import bitcast, cast, saturate_cast
from torchtfdata.ops.creation import (
    constant,
    convert_to_tensor,
    eye,
    fill,
    linspace,
    meshgrid,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from torchtfdata.ops.creation import range_ as range
from torchtfdata.ops.gathering import boolean_mask, gather, gather_nd, where
from torchtfdata.ops.joining import concat, parallel_stack, repeat, split, stack, tile, unstack
from torchtfdata.ops.padding import pad
from torchtfdata.ops.shaping import (
    broadcast_dynamic_shape,
    broadcast_static_shape,
    broadcast_to,
    ensure_shape,
    expand_dims,
    identity,
    identity_n,
    rank,
    reshape,
    shape,
    shape_n,
    size,
    squeeze,
    stop_gradient,
    transpose,
)
from torchtfdata.values.convert import is_tensor

newaxis = None

__all__ = [
    "bitcast", "boolean_mask", "broadcast_dynamic_shape", "broadcast_static_shape", "broadcast_to", "cast", "concat",
    "constant", "convert_to_tensor", "ensure_shape", "expand_dims", "eye", "fill", "gather", "gather_nd", "identity",
    "identity_n", "is_tensor", "linspace", "meshgrid", "newaxis", "ones", "ones_like", "pad", "parallel_stack", "range",
    "rank", "repeat", "reshape", "saturate_cast", "shape", "shape_n", "size", "split", "squeeze", "stack",
    "stop_gradient", "tile", "transpose", "unstack", "where", "zeros", "zeros_like",
]  # fmt: skip
