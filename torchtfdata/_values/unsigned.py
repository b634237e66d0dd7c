"""Arithmetic on uint16, uint32 and uint64, which torch can store and convert but hardly compute with."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

WIDE_UNSIGNED = frozenset((torch.uint16, torch.uint32, torch.uint64))
_SIGN_BIT = -(2**63)

Kernel = Callable[..., Any]


def signed(x: torch.Tensor) -> torch.Tensor:
    """`x` in a dtype that torch computes with; uint64 values from 2**63 on turn negative."""
    return x.long() if x.dtype in WIDE_UNSIGNED else x


def sortable(x: torch.Tensor) -> torch.Tensor:
    """`x` in a dtype that torch computes with, and in the same order."""
    return x.long() ^ _SIGN_BIT if x.dtype is torch.uint64 else signed(x)


def from_sortable(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return (x ^ _SIGN_BIT if dtype is torch.uint64 else x).to(dtype)


def modular(kernel: Kernel) -> Kernel:
    """Extends a kernel that gives the same bits for signed and unsigned numbers, as sums and products do."""
    return _extended(kernel, signed, torch.Tensor.to)


def product(kernel: Kernel, *factors: torch.Tensor) -> torch.Tensor:
    """A matrix product or contraction of tensors of one dtype. CUDA has none for integers, so the host does those."""
    first = factors[0]
    if first.is_cpu or first.is_meta or first.is_floating_point() or first.is_complex():
        return modular(kernel)(*factors)
    return modular(kernel)(*[factor.cpu() for factor in factors]).to(first.device)


def ordinal(kernel: Kernel) -> Kernel:
    """Extends a kernel that only compares or selects."""
    return _extended(kernel, sortable, from_sortable)


def _extended(kernel: Kernel, there: Kernel, back: Kernel) -> Kernel:
    def run(x: torch.Tensor, *others: Any) -> Any:
        dtype = x.dtype
        if dtype not in WIDE_UNSIGNED:
            return kernel(x, *others)
        result = kernel(*(there(item) if getattr(item, "dtype", None) is dtype else item for item in (x, *others)))
        return result if result.dtype is torch.bool else back(result, dtype)

    return run


def divide_uint64(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The quotient, rounded down, from signed operations alone."""
    a, b = x.long(), y.long()
    # Half the dividend is never negative, and twice its quotient is at most one short.
    estimate = torch.where(b < 0, 0, ((a >> 1) & ~_SIGN_BIT) // b * 2)
    return (estimate + ((a - estimate * b) ^ _SIGN_BIT >= b ^ _SIGN_BIT)).to(torch.uint64)
