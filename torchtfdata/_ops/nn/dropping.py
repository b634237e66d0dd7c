"""Dropout."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values import draws
from torchtfdata._values.arithmetic import FLOATS, checked
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.convert import as_int
from torchtfdata._values.ragged.tensor import RaggedTensor


def _drop(x: torch.Tensor, shape: Any, key: draws.Key, rate: Any, noise_shape: Any) -> torch.Tensor:
    """`x` is one element of `shape`, or a chunk of them if `key` is an array."""
    if not 0 <= float(rate) < 1:
        raise ValueError(f"rate must be at least 0 and below 1, but is {float(rate)}")
    if noise_shape is not None:
        sizes = [1] * (len(shape) - len(noise_shape)) + list(noise_shape)
        if len(sizes) > len(shape):
            raise ValueError(f"noise_shape has more axes than x, whose shape is {list(shape)}")
        shape = [full if size is None else as_int(size) for size, full in zip(sizes, shape)]
    kept = draws.uniform(key, shape, device=x.device) >= float(rate)
    return torch.where(kept, x / (1 - float(rate)), 0)


@op
def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: Any = None, name: str | None = None) -> Any:
    """Zeroes each entry with probability `rate`, and scales the others so that the expected value stays.

    Entries along an axis where `noise_shape` is 1 share their fate.
    """
    if isinstance(x, RaggedTensor):
        if noise_shape is not None:
            raise ValueError("a ragged tensor takes no noise_shape")
        return x.with_flat_values(dropout(x.flat_values, rate, seed=seed))
    x = checked(x, FLOATS, ValueError)
    return _drop(x, x.shape, draws.next_key(seed), rate, noise_shape)


@chunk_rule(dropout)
def _dropout_chunk(x: Any, rate: Any, noise_shape: Any = None, seed: Any = None, name: Any = None) -> Any:
    fixed_shape = noise_shape is None or (
        isinstance(noise_shape, (list, tuple)) and all(size is None or type(size) is int for size in noise_shape)
    )
    if not (type(x) is Stacked and isinstance(rate, (int, float)) and fixed_shape):
        return NotImplemented
    values = checked(x.values, FLOATS)
    return Stacked(_drop(values, values.shape[1:], draws.next_keys(seed), rate, noise_shape))
