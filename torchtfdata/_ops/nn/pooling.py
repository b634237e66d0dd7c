"""Pooling and grey-scale morphology. Padding never takes part in a mean or a maximum."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from torchtfdata._ops.math.grouping import identity
from torchtfdata._ops.nn import geometry
from torchtfdata._ops.nn.geometry import Slide
from torchtfdata._values.arithmetic import FLOATS, REALS, checked, matching, named, negative
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert, rearrange
from torchtfdata._values.errors import InvalidArgumentError, UnimplementedError
from torchtfdata._values.unsigned import from_sortable, sortable


def _taps(way: Slide) -> list[slice]:
    """For each entry of the window, the places that it visits."""
    return [slice(start, start + way.count * way.stride, way.stride) for start in range(0, way.span, way.dilation)]


def _fold_windows(x: torch.Tensor, ways: Sequence[Slide], how: str) -> torch.Tensor:
    """Sums or maxima over windows on the last axes. Both can be taken one axis at a time."""
    x = geometry.padded(x, ways, identity(how, x.dtype))
    combine = torch.add if how == "sum" else torch.maximum
    for later, way in enumerate(reversed(ways)):
        keys: list[Any] = [(..., tap, *[slice(None)] * later) for tap in _taps(way)]
        first, *others = (x[key] for key in keys)
        for other in others:
            first = combine(first, other)
        x = first
    return x


def _pool(
    average: bool, rank: int, input: Any, ksize: Any, strides: Any, padding: Any, data_format: Any, dilations: Any = 1
) -> torch.Tensor:
    x, first = checked(input, FLOATS if average else REALS), geometry.channels_first(data_format, rank)
    geometry.check_rank(x, rank + 2, "input")
    batch, *window, depth = geometry.per_axis(ksize, rank, first, "ksize")
    batch_step, *steps, depth_step = geometry.per_axis(strides, rank, first, "strides")
    x = geometry.to_torch_layout(x, rank, first)
    across_channels = depth == depth_step and not average and max(*window, *steps) == 1 and x.shape[1] % depth == 0
    if max(batch, batch_step) > 1 or (max(depth, depth_step) > 1 and not across_channels):
        raise UnimplementedError("pooling runs over the spatial axes, or takes maxima of whole groups of channels")
    if average and not isinstance(padding, str):
        raise TypeError("average pooling takes the padding 'SAME' or 'VALID'")
    dilations = geometry.per_spatial_axis(dilations, rank, first, "dilations")
    ways = geometry.slides(x.shape[2:], window, steps, dilations, padding, first)
    if average:
        terms = x.to(torch.promote_types(x.dtype, torch.float32))
        counts = _fold_windows(torch.ones(x.shape[2:], device=x.device), ways, "sum")
        result = (_fold_windows(terms, ways, "sum") / counts).to(x.dtype)
    else:
        terms = sortable(x) if depth == 1 else sortable(x).unflatten(1, (-1, depth)).amax(2)
        result = from_sortable(_fold_windows(terms, ways, "amax"), x.dtype)
        if x.is_floating_point():  # TensorFlow starts from the lowest finite number.
            result = result.clamp(min=torch.finfo(x.dtype).min)
    return geometry.from_torch_layout(result, rank, first)


def _spatial_rank(input: Any) -> int:
    rank = convert(input).ndim - 2
    if not 1 <= rank <= 3:
        raise ValueError(f"input must have 3, 4 or 5 axes, but has {rank + 2}")
    return rank


def _pooling(name: str, average: bool, layout: str | None, doc: str) -> Callable[..., Any]:
    def apply(
        input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = layout, name: str | None = None
    ) -> Any:
        rank = _spatial_rank(input) if layout is None else len(layout) - 2
        return _pool(average, rank, input, ksize, strides, padding, data_format)

    return op(named(apply, name, __name__, doc))


avg_pool = _pooling("avg_pool", True, None, "The mean of each window over one, two or three spatial axes.")
avg_pool1d = _pooling("avg_pool1d", True, "NWC", "The mean of each window along a batch of sequences.")
avg_pool2d = _pooling("avg_pool2d", True, "NHWC", "The mean of each window over a batch of pictures.")
avg_pool3d = _pooling("avg_pool3d", True, "NDHWC", "The mean of each window in a batch of volumes.")
max_pool = _pooling("max_pool", False, None, "The maximum of each window over one, two or three spatial axes.")
max_pool1d = _pooling("max_pool1d", False, "NWC", "The maximum of each window along a batch of sequences.")
max_pool2d = _pooling("max_pool2d", False, "NHWC", "The maximum of each window over a batch of pictures.")
max_pool3d = _pooling("max_pool3d", False, "NDHWC", "The maximum of each window in a batch of volumes.")


@op
def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    strides: Any = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """Pooling of `pooling_type` "AVG" or "MAX", whose windows may be dilated if the padding is "VALID"."""
    if pooling_type not in ("AVG", "MAX"):
        raise ValueError(f"pooling_type must be 'AVG' or 'MAX', but is {pooling_type!r}")
    if padding == "SAME" and dilations is not None and max(as_ints(dilations)) > 1:
        raise ValueError("dilated windows need the padding 'VALID'")
    rank = _spatial_rank(input)
    return _pool(pooling_type == "AVG", rank, input, window_shape, strides, padding, data_format, dilations)


@op
def dilation2d(
    input: Any, filters: Any, strides: Any, padding: str, data_format: str, dilations: Any, name: str | None = None
) -> Any:
    """The maximum over each window of the picture plus `filters`, which is [height, width, channels]."""
    if data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', but is {data_format!r}")
    x, filters = matching(input, filters, REALS)
    geometry.check_rank(x, 4, "input")
    if filters.ndim != 3 or filters.shape[2] != x.shape[3]:
        raise InvalidArgumentError(f"filters of shape {list(filters.shape)} do not fit {x.shape[3]} input channels")
    strides = geometry.per_spatial_axis(strides, 2, False, "strides")
    dilations = geometry.per_spatial_axis(dilations, 2, False, "dilations")
    down, across = ways = geometry.slides(x.shape[1:3], filters.shape[:2], strides, dilations, padding, False)
    dtype, work = x.dtype, x.dtype if x.is_floating_point() else torch.int64
    inside = geometry.padded(torch.ones(x.shape[1:3], dtype=torch.bool, device=x.device), ways)
    x = geometry.padded(geometry.to_torch_layout(x.to(work), 2, False), ways)
    lowest = identity("amax", dtype, finite=True)
    result = x.new_full((*x.shape[:2], down.count, across.count), lowest)
    for (rows, columns), heights in zip(itertools.product(_taps(down), _taps(across)), filters.to(work).flatten(0, 1)):
        raised = (x[..., rows, columns] + heights[:, None, None]).to(dtype).to(work)  # Integers wrap around.
        result = torch.fmax(result, torch.where(inside[rows, columns], raised, lowest))
    return geometry.from_torch_layout(result.to(dtype), 2, False)


@op
def erosion2d(
    value: Any, filters: Any, strides: Any, padding: str, data_format: str, dilations: Any, name: str | None = None
) -> Any:
    """The minimum over each window of the picture minus the mirrored `filters`."""
    x, filters = matching(convert(value), filters, "if")
    mirrored = rearrange(filters, lambda tensor: tensor.flip(0, 1))
    return negative(dilation2d(-x, mirrored, strides, padding, data_format, dilations))
