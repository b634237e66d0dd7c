"""The base of values that are made of several tensors, and the marker for datasets as values."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from torchtfdata._values.strings import String, StringArray
from torchtfdata._values.tensor import Tensor

Self = TypeVar("Self", bound="Composite")


class Composite(abc.ABC):
    """A sparse or ragged tensor."""

    @abc.abstractmethod
    def map_components(self: Self, change: Callable[[Any], Any]) -> Self:
        """The same structure with `change` applied to each tensor and string array in it."""

    def to(self: Self, device: Any, non_blocking: bool = False) -> Self:
        return self.map_components(lambda part: part.to(device, non_blocking=non_blocking))

    def cpu(self: Self) -> Self:
        return self.to("cpu")

    def cuda(self: Self, device: Any = "cuda", non_blocking: bool = False) -> Self:
        return self.to(device, non_blocking)

    def pin_memory(self: Self) -> Self:
        return self.map_components(lambda part: part.pin_memory())


class Opaque:
    """A value that operations take and give, and never change, but that is no tensor."""


class DatasetValue:
    """Lets lower layers tell a dataset, which may be part of an element, from other objects."""

    _of: Callable[[Any], Any]  # Makes a dataset of a stage.

    @property
    def element_spec(self) -> Any:
        raise NotImplementedError


def publish(value: Any) -> Any:
    """`value`, or a nest of values, as users of `tf.*` functions see it."""
    kind = type(value)
    if kind is torch.Tensor:
        return value.as_subclass(Tensor)
    if kind is StringArray:
        return value if value.ndim else String(value.item())
    if kind is tuple or kind is list:
        return kind([publish(item) for item in value])
    if kind is dict:
        return {key: publish(item) for key, item in value.items()}
    if isinstance(value, Composite):
        return value.map_components(publish)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return kind(*map(publish, value))
    if isinstance(value, dict):
        copy = value.copy()
        copy.update((key, publish(item)) for key, item in value.items())
        return copy
    return value


def plain(value: Any) -> Any:
    """One value as iteration yields it: made of plain `torch.Tensor`s."""
    kind = type(value)
    if kind is Tensor:
        return value.as_subclass(torch.Tensor)
    if kind is StringArray:
        return value if value.ndim else String(value.item())
    return value.map_components(plain) if isinstance(value, Composite) else value
