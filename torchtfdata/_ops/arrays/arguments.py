"""Checks and conversions of the arguments that many array functions share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._values.chunks.dispatch import F, probe_rule
from torchtfdata._values.convert import are_alike_on_the_host, as_int, as_ints, convert, convert_all
from torchtfdata._values.devices import device_of, to_device
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import String, StringArray


def check(condition: Any, message: str, *values: Any) -> None:
    """Raises `InvalidArgumentError` unless `condition` holds; `values` fill the message's `{}`s."""
    if not condition:
        raise InvalidArgumentError(message.format(*values))


def axis_in(axis: Any, rank: int, error: type[Exception] = InvalidArgumentError) -> int:
    """An axis counted from the front."""
    axis = as_int(axis)
    if not -rank <= axis < rank:
        raise error(f"axis {axis} is out of range: it must lie in [{-rank}, {rank})")
    return axis % rank


def sizes_of(shape: Any) -> list[int]:
    """A shape argument with no unknown or negative size."""
    sizes = as_ints(shape)
    check(min(sizes, default=0) >= 0, "a size cannot be negative, but the shape is {}", sizes)
    return sizes


def alike(values: Sequence[Any]) -> list[Any]:
    """`convert_all`, where tensors of different dtypes are an `InvalidArgumentError`."""
    if are_alike_on_the_host(values):
        return list(values)
    found = {value.dtype for value in values if isinstance(value, (torch.Tensor, String, StringArray))}
    if len(found) > 1:
        names = sorted(as_dtype(dtype).name for dtype in found)
        raise InvalidArgumentError(f"the tensors must have one dtype, but have {' and '.join(names)}")
    if not found and any(isinstance(value, (np.ndarray, np.generic)) for value in values[1:]):
        first = convert(values[0])  # With no tensor among them, the first one decides.
        return convert_all([first, *values[1:]] if first.numel() else values)
    return convert_all(values)


def positions(indices: Any, like: Any = None) -> torch.Tensor:
    """An integer argument as int64, on the device where `like` is indexed."""
    found = convert(indices)
    if not found.numel() and not isinstance(indices, torch.Tensor):
        found = torch.zeros(tuple(found.shape), dtype=torch.int64)
    check(as_dtype(found.dtype).is_integer, "indices must be integers, but are {}", as_dtype(found.dtype).name)
    return found.long() if like is None else to_device(found, device_of(like), torch.int64)


def within(indices: torch.Tensor, limit: Any) -> bool:
    """Whether all indices lie in [0, limit). Tensors on the `meta` device have no values, and pass."""
    if indices.is_meta or not indices.numel():
        return True
    if isinstance(limit, torch.Tensor):
        return bool(((indices >= 0) & (indices < limit)).all())
    low, high = torch.aminmax(indices)
    return low.item() >= 0 and high.item() < limit


def if_rejected(*operations: Any) -> Callable[[F], F]:
    """Registers what operations give while probing, when made-up values or sizes do not fit them."""

    def register(fallback: F) -> F:
        for operation in operations:
            probe_rule(operation)(functools.partial(_attempt, operation.operation.function, fallback))
        return fallback

    return register


def _attempt(function: Callable[..., Any], fallback: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except (InvalidArgumentError, RuntimeError, IndexError, ValueError) as error:
        try:
            return fallback(*args, **kwargs)
        except (InvalidArgumentError, RuntimeError, IndexError, ValueError, TypeError):
            raise error from None  # No input would do.
