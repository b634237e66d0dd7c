"""`tf.compat.v1.sparse`."""

from __future__ import annotations

from typing import Any

from torchtfdata import sparse as _current
from torchtfdata._ops import arrays as ops
from torchtfdata._values import dtypes
from torchtfdata.compat.spelling import respelled
from torchtfdata.sparse import *  # noqa: F403

__all__ = ["matmul", "merge", "reduce_max_sparse", "reduce_sum_sparse"]
__all__ += _current.__all__


def _reduction(function: Any, output_is_sparse: bool) -> Any:
    def reduce(sp_input: Any, axis: Any = None, keepdims: Any = None) -> Any:
        return function(sp_input, axis, keepdims, output_is_sparse)

    reduce.__name__, reduce.__doc__ = function.__name__, function.__doc__
    return respelled(
        reduce, "sp_input axis keepdims reduction_axes keep_dims", reduction_axes="axis", keep_dims="keepdims"
    )


def _by_segment(function: Any) -> Any:
    return respelled(function, "data indices segment_ids name num_segments sparse_gradient")


add = respelled(_current.add, "a b threshold thresh", thresh="threshold")
concat = respelled(
    _current.concat,
    "axis sp_inputs name expand_nonconcat_dim concat_dim expand_nonconcat_dims",
    concat_dim="axis",
    expand_nonconcat_dim="expand_nonconcat_dims",
)
matmul = _current.sparse_dense_matmul
reduce_max = _reduction(_current.reduce_max, False)
reduce_max_sparse = _reduction(_current.reduce_max, True)
reduce_sum = _reduction(_current.reduce_sum, False)
reduce_sum_sparse = _reduction(_current.reduce_sum, True)
segment_mean = _by_segment(_current.segment_mean)
segment_sqrt_n = _by_segment(_current.segment_sqrt_n)
segment_sum = _by_segment(_current.segment_sum)
split = respelled(_current.split, "sp_input num_split axis name split_dim", split_dim="axis")


def merge(sp_ids: Any, sp_values: Any, vocab_size: Any, name: str | None = None, already_sorted: bool = False) -> Any:
    """`sp_values` with the entries of `sp_ids` for their last index. Lists of ids and sizes give several last axes."""
    several = isinstance(sp_ids, (list, tuple))
    all_ids, sizes = (sp_ids, vocab_size) if several else ([sp_ids], [vocab_size])
    columns = [ops.cast(ids.values, dtypes.int64)[:, None] for ids in all_ids]
    indices = ops.concat([all_ids[0].indices[:, :-1], *columns], 1)
    shape = ops.concat([all_ids[0].dense_shape[:-1], ops.cast(sizes, dtypes.int64)], 0)
    merged = _current.SparseTensor(indices, sp_values.values, shape)
    return merged if already_sorted else _current.reorder(merged)
