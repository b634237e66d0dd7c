"""`x[key]` as TensorFlow means it: NumPy's basic indexing, with tensors as indices and bounds."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata.values.convert import as_int, convert, rearrange
from torchtfdata.values.dispatch import op
from torchtfdata.values.strings import StringArray


@op
def index(value: Any, key: Any) -> Any:
    if not isinstance(value, (torch.Tensor, bytes, StringArray)):
        return value[key]
    value = convert(value)
    parts = [_simplified(part) for part in (key if type(key) is tuple else (key,))]
    if isinstance(value, StringArray):
        return value.select(tuple(part.numpy() if isinstance(part, torch.Tensor) else part for part in parts))
    if any(type(part) is slice and (part.step or 1) < 0 for part in parts):
        return rearrange(value, lambda tensor: _with_backward_steps(tensor, parts))
    return value[tuple(parts)]


def _simplified(part: Any) -> Any:
    if type(part) is slice:
        return slice(*(None if bound is None else as_int(bound) for bound in (part.start, part.stop, part.step)))
    if isinstance(part, (torch.Tensor, np.ndarray)):
        part = convert(part)
        return part if part.dtype == torch.bool or part.is_floating_point() else part.long()
    return part


def _with_backward_steps(tensor: torch.Tensor, parts: list[Any]) -> torch.Tensor:
    """Torch slices only forwards, so flip those axes first and mirror the bounds."""

    def axes_used(part: Any) -> int:
        if isinstance(part, torch.Tensor) and part.dtype == torch.bool:
            return part.ndim
        return int(part is not None and part is not Ellipsis)

    axis, flipped, forward = 0, [], []
    for part in parts:
        if type(part) is slice and (part.step or 1) < 0:
            size = tensor.shape[axis]
            start, stop, step = part.indices(size)
            part = slice(size - 1 - start, size - 1 - stop, -step)
            flipped.append(axis)
        axis += tensor.ndim - sum(map(axes_used, parts)) if part is Ellipsis else axes_used(part)
        forward.append(part)
    return tensor.flip(flipped)[tuple(forward)]
