"""What TensorFlow needs to order and place a graph's operations. Outside graph mode, they run as they are called."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import torch

from torchtfdata._ops.arrays.shaping import identity
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.composite import Composite, publish
from torchtfdata._values.convert import is_tensor
from torchtfdata._values.deferring import deferrable

_SCOPE: ContextVar[str] = ContextVar("torchtfdata_name_scope", default="")


@contextlib.contextmanager
def name_scope(name: str) -> Iterator[str]:
    """Yields the nested scopes' names. Tensors have no names, so it has no other effect."""
    if not isinstance(name, str):
        raise ValueError(f"a scope's name must be a string, but is {name!r}")
    token = _SCOPE.set(name if not name or name.endswith("/") else f"{_SCOPE.get()}{name}/")
    try:
        yield _SCOPE.get()
    finally:
        _SCOPE.reset(token)


def get_current_name_scope() -> str:
    """The names of the enclosing `name_scope`s, joined by slashes."""
    return _SCOPE.get().rstrip("/")


def device(device_name: Any) -> contextlib.AbstractContextManager[None]:
    """Has no effect: an operation runs where its input is. `Dataset.to` moves elements."""
    return contextlib.nullcontext()


def init_scope() -> contextlib.AbstractContextManager[None]:
    """Has no effect: there is no graph to step out of, so the block runs on every call."""
    return contextlib.nullcontext()


@deferrable
def control_dependencies(control_inputs: Any) -> contextlib.AbstractContextManager[None]:
    """Calls the inputs that are functions. The others have run already."""
    for item in control_inputs or ():
        if callable(item):
            item()
    return contextlib.nullcontext()


@deferrable
def no_op(name: str | None = None) -> None:
    """Does nothing."""


@deferrable
def group(*inputs: Any, name: str | None = None) -> None:
    """Does nothing: its inputs have run already."""


@deferrable
def tuple_(tensors: Any, control_inputs: Any = None, name: str | None = None) -> Any:
    """`tensors`, which have been computed already."""
    return tensors


@deferrable
def executing_eagerly() -> bool:
    """False only while a graph is built. Map functions can read their tensors' values."""
    return True


def inside_function() -> bool:
    """False: nothing is ever traced."""
    return False


@deferrable
def is_symbolic_tensor(tensor: Any) -> bool:
    """False, unless it is a graph's tensor that has no value yet."""
    return False


@deferrable
def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """A dense tensor's value in NumPy; anything that is not a tensor as it is."""
    if isinstance(tensor, Composite):
        return None
    return identity(tensor).numpy() if is_tensor(tensor) else tensor


@has_effects
@deferrable
def timestamp(name: str | None = None) -> Any:
    """Seconds since the Unix epoch, as float64."""
    return publish(torch.tensor(time.time(), dtype=torch.float64))


def get_logger() -> logging.Logger:
    """This library's logger."""
    return logging.getLogger("torchtfdata")
