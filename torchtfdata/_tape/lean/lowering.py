"""Host tensors as NumPy values, and back. A compiled loop holds its values in that form."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.formulas import is_in_reach
from torchtfdata._values.memory import NUMPY_TYPES as TYPES

_SCALARS = frozenset(TYPES.values())
LOWERED = _SCALARS | {np.ndarray}


class _UsersArray:
    """NumPy values have rules of their own, so one of the user's must not pass for a lowered tensor."""

    def __init__(self, value: Any) -> None:
        self.value = value


def lowered(value: Any) -> Any:
    """A host tensor as a NumPy array that shares its memory, or as a NumPy scalar. Other values stay as they are."""
    if type(value) is not torch.Tensor:
        return _UsersArray(value) if type(value) in LOWERED else value
    if value.dtype not in TYPES or not is_in_reach(value) or value.is_neg():
        return value
    return value.numpy() if value.ndim else value.numpy()[()]


def raised(value: Any) -> Any:
    """The way back from `lowered`. What lies in a tensor's memory keeps its storage, by which a constant is known."""
    kind = type(value)
    if kind is not np.ndarray:
        return torch.from_numpy(np.array(value)) if kind in _SCALARS else value.value if kind is _UsersArray else value
    if type(base := value.base) is torch.Tensor:
        return base
    tensor = torch.from_numpy(value)
    if type(whole := getattr(base, "base", None)) is not torch.Tensor or not value.size:
        return tensor
    offset = whole.storage_offset() + (tensor.data_ptr() - whole.data_ptr()) // value.itemsize
    return whole.as_strided(value.shape, tensor.stride(), offset)
