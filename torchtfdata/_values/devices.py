"""Values on an accelerator: bringing others there without waiting for it, and checking them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.composite import Composite

HOST = torch.device("cpu")


def pinned(tensor: torch.Tensor) -> torch.Tensor:
    """`pin_memory` keeps the strides, and so cannot take an expanded tensor."""
    return tensor if not tensor.is_cpu or tensor.is_pinned() else tensor.contiguous().pin_memory()


def to_device(value: Any, device: torch.device, dtype: torch.dtype | None = None) -> Any:
    """A tensor of any kind, or a NumPy array as a tensor, on `device`. Strings stay on the host.

    A plain `Tensor.to` would first wait for all the work that the GPU has been given.
    """
    if isinstance(value, np.ndarray):
        value = torch.from_numpy(value)
    elif isinstance(value, Composite):  # What describes the places of strings stays with them.
        is_text = value.dtype is dtypes.string  # type: ignore[attr-defined]
        return value if is_text else value.map_components(lambda part: to_device(part, device))
    elif not isinstance(value, torch.Tensor):
        return value.to(device)
    if dtype is not None:
        value = value.to(dtype)
    if value.device == device:
        return value
    if not value.is_cpu:
        return value.to(device)
    return (pinned(value) if device.type == "cuda" else value).to(device, non_blocking=True)


def tensor_like(values: Any, like: torch.Tensor) -> torch.Tensor:
    """`like.new_tensor(values)`."""
    return to_device(torch.as_tensor(values, dtype=like.dtype), like.device)


def device_of(value: Any) -> torch.device:
    """Where a tensor of any kind is. All other values are on the host."""
    while isinstance(value, Composite):
        value = value.values  # type: ignore[attr-defined]
    return value.device if isinstance(value, torch.Tensor) else HOST


def common_device(values: Iterable[Any]) -> torch.device:
    """The accelerator that one of the values is on, or else the host."""
    for value in values:
        if not (type(value) is torch.Tensor and value.is_cpu) and device_of(value) != HOST:
            return device_of(value)
    return HOST


def together(*values: Any) -> Any:
    """The values, with the tensors among them on the `common_device`."""
    device = common_device(values)
    if device is HOST:
        return values
    return tuple(to_device(x, device) if isinstance(x, (torch.Tensor, Composite)) else x for x in values)


def holds(condition: Any) -> bool:
    """Whether it is true everywhere; under `torch.vmap`, for every row. The `meta` device has no values, and passes.

    On a GPU this waits. But its kernels leave bad indices to an assertion, after which the process cannot use it.
    """
    if not isinstance(condition, torch.Tensor):
        return condition if type(condition) is bool else bool(condition.all())
    while torch._C._functorch.is_batchedtensor(condition):
        condition = torch._C._functorch.get_unwrapped(condition)
    return condition.is_meta or bool(condition.all())
