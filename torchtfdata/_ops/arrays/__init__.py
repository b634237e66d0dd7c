"""The array and control-flow functions at the top of the `tf` namespace."""

from torchtfdata._ops.arrays.assertions import Assert, assert_equal, assert_greater, assert_less, assert_rank
from torchtfdata._ops.arrays.blocks import batch_to_space, required_space_to_batch_paddings, space_to_batch
from torchtfdata._ops.arrays.blocks import space_to_batch as space_to_batch_nd
from torchtfdata._ops.arrays.branching import case, cond, switch_case
from torchtfdata._ops.arrays.casting import bitcast, cast, saturate_cast
from torchtfdata._ops.arrays.creation import (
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
from torchtfdata._ops.arrays.creation import range_ as range
from torchtfdata._ops.arrays.encoding import (
    histogram_fixed_width,
    histogram_fixed_width_bins,
    one_hot,
    searchsorted,
    sequence_mask,
    unique,
    unique_with_counts,
    unravel_index,
)
from torchtfdata._ops.arrays.functions import function, numpy_function, py_function
from torchtfdata._ops.arrays.gathering import boolean_mask, gather, gather_nd, where
from torchtfdata._ops.arrays.joining import concat, parallel_stack, repeat, split, stack, tile, unstack
from torchtfdata._ops.arrays.kinds import Tensor, Variable
from torchtfdata._ops.arrays.loops import foldl, foldr, map_fn, scan, vectorized_map, while_loop
from torchtfdata._ops.arrays.padding import pad
from torchtfdata._ops.arrays.printing import print_ as print
from torchtfdata._ops.arrays.scattering import (
    dynamic_partition,
    dynamic_stitch,
    scatter_nd,
    tensor_scatter_nd_add,
    tensor_scatter_nd_max,
    tensor_scatter_nd_min,
    tensor_scatter_nd_sub,
    tensor_scatter_nd_update,
)
from torchtfdata._ops.arrays.scopes import (
    control_dependencies,
    device,
    executing_eagerly,
    get_current_name_scope,
    get_logger,
    get_static_value,
    group,
    init_scope,
    inside_function,
    is_symbolic_tensor,
    name_scope,
    no_op,
    timestamp,
)
from torchtfdata._ops.arrays.scopes import tuple_ as tuple
from torchtfdata._ops.arrays.shaping import (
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
from torchtfdata._ops.arrays.slicing import reverse, reverse_sequence, roll, strided_slice
from torchtfdata._ops.arrays.slicing import slice_ as slice
from torchtfdata._ops.arrays.tensor_array import TensorArray
from torchtfdata._ops.strings.conversion import as_string
from torchtfdata._ops.strings.hashing import fingerprint
from torchtfdata._values.convert import is_tensor

newaxis = None

__all__ = [
    "Assert", "Tensor", "TensorArray", "Variable", "as_string", "assert_equal", "assert_greater", "assert_less",
    "assert_rank", "batch_to_space", "bitcast", "boolean_mask", "broadcast_dynamic_shape", "broadcast_static_shape",
    "broadcast_to", "case", "cast", "concat", "cond", "constant", "control_dependencies", "convert_to_tensor", "device",
    "dynamic_partition", "dynamic_stitch", "ensure_shape", "executing_eagerly", "expand_dims", "eye", "fill",
    "fingerprint", "foldl", "foldr", "function", "gather", "gather_nd", "get_current_name_scope", "get_logger",
    "get_static_value", "group", "histogram_fixed_width", "histogram_fixed_width_bins", "identity", "identity_n",
    "init_scope", "inside_function", "is_symbolic_tensor", "is_tensor", "linspace", "map_fn", "meshgrid", "name_scope",
    "newaxis", "no_op", "numpy_function", "one_hot", "ones", "ones_like", "pad", "parallel_stack", "print",
    "py_function", "range", "rank", "repeat", "required_space_to_batch_paddings", "reshape", "reverse",
    "reverse_sequence", "roll", "saturate_cast", "scan", "scatter_nd", "searchsorted", "sequence_mask", "shape",
    "shape_n", "size", "slice", "space_to_batch", "space_to_batch_nd", "split", "squeeze", "stack", "stop_gradient",
    "strided_slice", "switch_case", "tensor_scatter_nd_add", "tensor_scatter_nd_max", "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub", "tensor_scatter_nd_update", "tile", "timestamp", "transpose", "tuple", "unique",
    "unique_with_counts", "unravel_index", "unstack", "vectorized_map", "where", "while_loop", "zeros", "zeros_like",
]  # fmt: skip
