"""Activation functions."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from torchtfdata._ops.math.axes import one_axis
from torchtfdata._values.arithmetic import FLOATS, KINDS, REALS, checked, matching
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.unsigned import ordinal


@op(elementwise=True)
def relu(features: Any, name: str | None = None) -> Any:
    """`max(features, 0)`."""
    x = checked(features, REALS)
    return x if KINDS[x.dtype] == "u" else x.relu()


@op(elementwise=True)
def relu6(features: Any, name: str | None = None) -> Any:
    """`features` limited to the range from 0 to 6."""
    return ordinal(torch.minimum)(*matching(relu(features), 6))


@op(elementwise=True)
def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Any:
    """`features` where positive, else `alpha * features`. Integers give float32."""
    x = checked(features, REALS)
    x = x if x.is_floating_point() else x.float()
    return torch.where(x > 0, x, x * to_device(convert(alpha).float(), x.device, x.dtype))


@op(elementwise=True)
def elu(features: Any, name: str | None = None) -> Any:
    """`features` where positive, else `exp(features) - 1`."""
    return functional.elu(checked(features, FLOATS))


@op(elementwise=True)
def selu(features: Any, name: str | None = None) -> Any:
    """`elu`, scaled so that standard normal input keeps its mean and variance."""
    return functional.selu(checked(features, FLOATS))


@op(elementwise=True)
def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Any:
    """`features` times the normal distribution function of it, which `approximate` computes by `tanh`."""
    return functional.gelu(checked(features, FLOATS, ValueError), approximate="tanh" if approximate else "none")


@op(elementwise=True)
def silu(features: Any, beta: Any = 1.0) -> Any:
    """`features * sigmoid(beta * features)`."""
    x = checked(features, FLOATS)
    return x * (x * to_device(checked(beta, REALS), x.device, x.dtype)).sigmoid()


@op
def crelu(features: Any, axis: Any = -1, name: str | None = None) -> Any:
    """`relu(features)` and `relu(-features)`, joined along `axis`."""
    x = checked(features, "if")
    return torch.cat([x, -x], one_axis(axis, x.ndim)).relu()
