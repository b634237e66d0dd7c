"""`tf.compat.v1.nn`."""

# Names of the star import are replaced on purpose.
# mypy: disable-error-code="no-redef"

from __future__ import annotations

from typing import Any

from torchtfdata import nn as _current
from torchtfdata.compat.spelling import respelled
from torchtfdata.compat.v1 import math
from torchtfdata.nn import *  # noqa: F403

__all__ = ["avg_pool_v2", "max_pool_v2"]
__all__ += _current.__all__


def _pooling(function: Any) -> Any:
    return respelled(function, "value ksize strides padding data_format name input", value="input")


in_top_k, log_softmax, softmax = math.in_top_k, math.log_softmax, math.softmax
avg_pool = avg_pool2d = _pooling(_current.avg_pool2d)
max_pool = _pooling(_current.max_pool2d)
avg_pool_v2, max_pool_v2 = _current.avg_pool, _current.max_pool
conv1d = respelled(
    _current.conv1d,
    "value filters stride padding use_cudnn_on_gpu data_format name input dilations",
    value="input",
    use_cudnn_on_gpu=None,
)
conv2d = respelled(
    _current.conv2d,
    "input filter strides padding use_cudnn_on_gpu data_format dilations name filters",
    filter="filters",
    use_cudnn_on_gpu=None,
)
conv2d_transpose = respelled(
    _current.conv2d_transpose,
    "value filter output_shape strides padding data_format name input filters dilations",
    value="input",
    filter="filters",
)
conv3d = respelled(_current.conv3d, "input filter strides padding data_format dilations name filters", filter="filters")
convolution = respelled(
    _current.convolution,
    "input filter padding strides dilation_rate name data_format filters dilations",
    filter="filters",
    dilation_rate="dilations",
)
crelu = respelled(_current.crelu, "features name axis")
depth_to_space = respelled(_current.depth_to_space, "input block_size name data_format")
depthwise_conv2d = respelled(
    _current.depthwise_conv2d, "input filter strides padding rate name data_format dilations", rate="dilations"
)
moments = respelled(_current.moments, "x axes shift name keep_dims keepdims", keep_dims="keepdims")
pool = respelled(
    _current.pool,
    "input window_shape pooling_type padding dilation_rate strides name data_format dilations",
    dilation_rate="dilations",
)
separable_conv2d = respelled(
    _current.separable_conv2d,
    "input depthwise_filter pointwise_filter strides padding rate name data_format dilations",
    rate="dilations",
)
space_to_depth = respelled(_current.space_to_depth, "input block_size name data_format")
weighted_moments = respelled(
    _current.weighted_moments, "x axes frequency_weights name keep_dims keepdims", keep_dims="keepdims"
)


def erosion2d(value: Any, kernel: Any, strides: Any, rates: Any, padding: str, name: str | None = None) -> Any:
    """Grey-scale erosion of a batch in NHWC."""
    return _current.erosion2d(value, kernel, strides, padding, "NHWC", rates)


def _dilation2d(input: Any, filters: Any, strides: Any, dilations: Any, padding: str, name: Any = None) -> Any:
    """Grey-scale dilation of a batch in NHWC."""
    return _current.dilation2d(input, filters, strides, padding, "NHWC", dilations)


dilation2d = respelled(
    _dilation2d, "input filter strides rates padding name filters dilations", filter="filters", rates="dilations"
)


def dropout(
    x: Any, keep_prob: Any = None, noise_shape: Any = None, seed: Any = None, name: Any = None, rate: Any = None
) -> Any:
    """`tf.nn.dropout`, except that the second argument is the share to keep."""
    if (keep_prob is None) == (rate is None):
        raise ValueError("give either keep_prob or rate")
    return _current.dropout(x, 1.0 - keep_prob if rate is None else rate, noise_shape, seed)


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: Any = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Any:
    """The rows `ids` of a table. A table in several parts must be split by "div"."""
    if isinstance(params, (list, tuple)) and len(params) > 1 and partition_strategy != "div":
        raise NotImplementedError(f"partition_strategy={partition_strategy!r} is not offered: join the parts first")
    return _current.embedding_lookup(params, ids, max_norm)
