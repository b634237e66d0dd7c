"""`tf.sparse`."""

from torchtfdata._ops.sparse.arithmetic import (
    add,
    bincount,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    segment_mean,
    segment_sqrt_n,
    segment_sum,
    softmax,
    sparse_dense_matmul,
)
from torchtfdata._ops.sparse.crossing import cross, cross_hashed
from torchtfdata._ops.sparse.dense import eye, from_dense, to_dense, to_indicator
from torchtfdata._ops.sparse.shaping import (
    concat,
    expand_dims,
    fill_empty_rows,
    map_values,
    reorder,
    reset_shape,
    reshape,
    retain,
    slice,
    split,
    transpose,
)
from torchtfdata._values.sparse import SparseTensor

__all__ = [
    "SparseTensor", "add", "bincount", "concat", "cross", "cross_hashed", "expand_dims", "eye", "fill_empty_rows",
    "from_dense", "map_values", "maximum", "minimum", "reduce_max", "reduce_sum", "reorder", "reset_shape", "reshape",
    "retain", "segment_mean", "segment_sqrt_n", "segment_sum", "slice", "softmax", "sparse_dense_matmul", "split",
    "to_dense", "to_indicator", "transpose",
]  # fmt: skip
