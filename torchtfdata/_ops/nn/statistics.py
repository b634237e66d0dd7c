"""Means and variances, and normalising by them."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._ops.math.axes import several_axes
from torchtfdata._ops.math.reductions import reduce_dense, squared_magnitude
from torchtfdata._ops.nn import geometry
from torchtfdata._values.arithmetic import FLOATS, NUMBERS, add, checked, matching, multiply, subtract
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import InvalidArgumentError


@op
def moments(x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """The mean and the variance over `axes`. `shift` has no effect, as in TensorFlow."""
    x = checked(x, "ifc")
    axes, terms = several_axes(axes, x.ndim), x.float() if x.dtype is torch.float16 else x
    mean = reduce_dense("mean", terms, axes, True)
    variance = reduce_dense("mean", squared_magnitude(terms - mean).to(terms.dtype), axes, keepdims)
    if not axes and not keepdims:  # TensorFlow then squeezes every axis of size 1.
        variance = variance.squeeze()
    return mean.reshape(variance.shape).to(x.dtype), variance.to(x.dtype)


@op
def weighted_moments(x: Any, axes: Any, frequency_weights: Any, keepdims: bool = False, name: str | None = None) -> Any:
    """`moments` in which each entry counts `frequency_weights` times."""
    x = checked(x, FLOATS)
    axes, terms = several_axes(axes, x.ndim), x.float() if x.dtype is torch.float16 else x
    terms, weights = torch.broadcast_tensors(terms, to_device(convert(frequency_weights), x.device, terms.dtype))
    total = reduce_dense("sum", weights, axes, True)
    shares = torch.where(total == 0, 0, weights / total)
    mean = reduce_dense("sum", shares * terms, axes, True)
    variance = reduce_dense("sum", shares * (terms - mean).square(), axes, keepdims)
    return mean.reshape(variance.shape).to(x.dtype), variance.to(x.dtype)


@op(elementwise=True)
def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Any:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`; `scale` and `offset` may be None."""
    x = checked(x, FLOATS)
    factor = checked(add(variance, variance_epsilon), FLOATS).rsqrt()
    if scale is not None:
        factor = multiply(factor, scale)
    shift = subtract(0 if offset is None else offset, multiply(mean, factor))
    return x * to_device(convert(factor), x.device, x.dtype) + to_device(convert(shift), x.device, x.dtype)


@op
def local_response_normalization(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: str | None = None
) -> Any:
    """Divides by `(bias + alpha * s) ** beta`, where `s` sums the squares of the channels within `depth_radius`."""
    x, radius = checked(input, FLOATS), as_int(depth_radius)
    geometry.check_rank(x, 4, "input")
    squares = torch.nn.functional.pad(x.square(), (radius, radius))
    return x / (bias + alpha * squares.unfold(-1, 2 * radius + 1, 1).sum(-1)) ** beta


@op
def l2_loss(t: Any, name: str | None = None) -> Any:
    """Half the sum of squares."""
    return checked(t, FLOATS).square().sum() / 2


@op
def bias_add(value: Any, bias: Any, data_format: str | None = None, name: str | None = None) -> Any:
    """Adds a vector along the channels: the last axis, or the second if `data_format` starts with "NC"."""
    x, bias = matching(convert(value), bias, NUMBERS)
    first = data_format is not None and data_format.startswith("NC")
    if data_format is not None and not first and not (data_format.startswith("N") and data_format.endswith("C")):
        raise ValueError(f"data_format must look like 'N...C' or 'NC...', but is {data_format!r}")
    if x.ndim < 2 or bias.shape != (x.shape[1 if first else -1],):
        raise InvalidArgumentError(f"a bias of shape {list(bias.shape)} does not fit a batch of shape {list(x.shape)}")
    return add(x, bias.reshape(-1, *[1] * (x.ndim - 2)) if first else bias)
