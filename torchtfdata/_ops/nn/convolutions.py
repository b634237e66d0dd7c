"""Convolutions. Filters have shape [*window, input channels, output channels], and are not flipped."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from torchtfdata._ops.nn import geometry
from torchtfdata._ops.nn.filtering import filtered
from torchtfdata._values.arithmetic import FLOATS, matching
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert
from torchtfdata._values.errors import InvalidArgumentError

_FORWARD = {1: functional.conv1d, 2: functional.conv2d, 3: functional.conv3d}
_TRANSPOSED = {1: functional.conv_transpose1d, 2: functional.conv_transpose2d, 3: functional.conv_transpose3d}


def _weights(filters: torch.Tensor, rank: int) -> torch.Tensor:
    geometry.check_rank(filters, rank + 2, "filters")
    if not filters.numel():
        raise InvalidArgumentError(f"filters must not be empty, but has shape {list(filters.shape)}")
    return filters.permute(rank + 1, rank, *range(rank))


def _convolve(
    rank: int, input: Any, filters: Any, strides: Any, padding: Any, data_format: str | None, dilations: Any
) -> torch.Tensor:
    x, filters = matching(input, filters, "if")
    weights, first = _weights(filters, rank), geometry.channels_first(data_format, rank)
    if x.ndim < rank + 2:
        raise InvalidArgumentError(f"input needs a batch axis and {rank + 1} more, but has shape {list(x.shape)}")
    strides = geometry.per_spatial_axis(strides, rank, first, "strides")
    dilations = geometry.per_spatial_axis(dilations, rank, first, "dilations")
    x = geometry.to_torch_layout(x, rank, first)
    batch, channels = x.shape[: -rank - 1], x.shape[-rank - 1]
    groups, spare = divmod(channels, weights.shape[1])
    if spare or not groups or len(weights) % groups:
        raise InvalidArgumentError(f"filters of shape {list(filters.shape)} do not fit {channels} input channels")
    ways = geometry.slides(x.shape[-rank:], weights.shape[2:], strides, dilations, padding, first)
    shape = torch.Size((*batch, len(weights), *(way.count for way in ways)))
    if shape.numel():
        work = x.dtype if x.is_floating_point() else torch.float64
        pictures = geometry.padded(x.flatten(0, -rank - 2), ways).to(work)
        by_channel = rank == 2 and groups == channels == len(weights) and max(*strides, *dilations) == 1
        if by_channel and (done := filtered(pictures.permute(0, 2, 3, 1), filters[:, :, 0].to(work))) is not None:
            result = done.permute(0, 3, 1, 2).reshape(shape)
        else:
            result = _FORWARD[rank](pictures, weights.to(work), None, strides, 0, dilations, groups).reshape(shape)
    else:
        result = x.new_empty(shape)
    return geometry.from_torch_layout(result.to(x.dtype), rank, first)


@op
def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: Any,
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """Slides `filters` along a batch of sequences."""
    return _convolve(1, input, filters, stride, padding, data_format, dilations)


@op
def conv2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """Slides `filters` over a batch of pictures. Filters with fewer input channels than it convolve in groups.

    >>> tf.nn.conv2d(torch.ones(1, 2, 3, 1), torch.ones(2, 2, 1, 1), 1, "SAME")[0, ..., 0].tolist()
    [[4.0, 4.0, 2.0], [2.0, 2.0, 1.0]]
    """
    return _convolve(2, input, filters, strides, padding, data_format, dilations)


@op
def conv3d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """Slides `filters` through a batch of volumes."""
    return _convolve(3, input, filters, strides, padding, data_format, dilations)


def _spatial_rank(filters: Any) -> int:
    rank = convert(filters).ndim - 2
    if rank not in _FORWARD:
        raise ValueError(f"filters must have 3, 4 or 5 axes, but has {rank + 2}")
    return rank


@op
def convolution(
    input: Any,
    filters: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """`conv1d`, `conv2d` or `conv3d`, by the rank of `filters`."""
    return _convolve(_spatial_rank(filters), input, filters, strides, padding, data_format, dilations)


@op
def atrous_conv2d(value: Any, filters: Any, rate: Any, padding: Any, name: str | None = None) -> Any:
    """`conv2d` with a stride of 1 and a dilation of `rate`."""
    return _convolve(2, value, filters, 1, padding, None, rate)


@op
def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """Filters each channel by itself. `filter` is [height, width, channels, results for each channel]."""
    x, filters = matching(convert(input), filter, FLOATS)
    geometry.check_rank(x, 4, "input")
    geometry.check_rank(filters, 4, "filter")
    channels = x.shape[1 if geometry.channels_first(data_format, 2) else 3]
    if filters.shape[2] != channels:
        raise InvalidArgumentError(f"filter of shape {list(filters.shape)} does not fit {channels} input channels")
    if dilations is not None and max(as_ints(dilations)) > 1 and max(as_ints(strides)) > 1:
        raise ValueError("a depthwise convolution can have strides or dilations above 1, but not both")
    return _convolve(2, x, filters.flatten(2).unsqueeze(2), strides, padding, data_format, dilations)


@op
def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """`depthwise_conv2d`, then a 1x1 `conv2d` that mixes the channels."""
    if tuple(convert(pointwise_filter).shape[:2]) != (1, 1):
        raise ValueError(f"pointwise_filter must be 1x1, but has shape {list(convert(pointwise_filter).shape)}")
    spatial = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    return _convolve(2, spatial, pointwise_filter, 1, "VALID", data_format, None)


@op
def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """The transpose of the `convolution` that takes `output_shape` to the shape of `input`."""
    x, filters = matching(input, filters, FLOATS)
    rank, shape = _spatial_rank(filters), as_ints(output_shape)
    weights, first = _weights(filters, rank), geometry.channels_first(data_format, rank)
    geometry.check_rank(x, rank + 2, "input")
    strides = geometry.per_spatial_axis(strides, rank, first, "strides")
    dilations = geometry.per_spatial_axis(dilations, rank, first, "dilations")
    x = geometry.to_torch_layout(x, rank, first)
    batch, channels, *sizes = shape if first else [shape[0], shape[-1], *shape[1:-1]]
    ways = geometry.slides(sizes, weights.shape[2:], strides, dilations, padding, first, transposed=True)
    if channels != weights.shape[1] or x.shape != (batch, len(weights), *(way.count for way in ways)):
        raise InvalidArgumentError(f"convolving an output_shape of {shape} does not give the shape of input")
    if not x.numel():
        return x.new_zeros(shape)
    full = _TRANSPOSED[rank](x, weights, stride=strides, dilation=dilations)
    margins = [(-way.before, size + way.before - found) for way, size, found in zip(ways, sizes, full.shape[2:])]
    result = functional.pad(full, [amount for pair in reversed(margins) for amount in pair])
    return geometry.from_torch_layout(result, rank, first)


@op
def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """`conv_transpose` for pictures."""
    geometry.check_rank(convert(filters), 4, "filters")
    return conv_transpose(input, filters, output_shape, strides, padding, data_format, dilations)
