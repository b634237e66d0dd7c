"""Lets C work on a batch even under `torch.vmap`, which runs the operations that are made of others."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._ops.arrays.formulas import is_in_reach, is_watched

_functorch = torch._C._functorch


def in_reach_beneath_vmap(tensor: torch.Tensor) -> bool:
    """Whether C may read what `on_batches` would give it."""
    while _functorch.is_batchedtensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return is_in_reach(tensor) and tensor.numel() > 0 and not is_watched()


def on_batches(function: Callable[..., torch.Tensor], *batches: torch.Tensor) -> torch.Tensor:
    """`function(*batches)`, which treats each index of their first axis by itself. A mapped axis joins that one."""
    if any(map(_functorch.is_batchedtensor, batches)):
        return _Unmapped.apply(function, *batches)
    return function(*batches)


class _Unmapped(torch.autograd.Function):
    @staticmethod
    def forward(function: Callable[..., torch.Tensor], *batches: torch.Tensor) -> torch.Tensor:
        return function(*batches)

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass

    @staticmethod
    def vmap(info: Any, axes: Any, function: Callable[..., torch.Tensor], *batches: torch.Tensor) -> Any:  # type: ignore[override]
        count = info.batch_size
        fronts = (x.expand(count, *x.shape) if at is None else x.movedim(at, 0) for x, at in zip(batches, axes[1:]))
        return on_batches(function, *[x.flatten(0, 1) for x in fronts]).unflatten(0, (count, -1)), 0
