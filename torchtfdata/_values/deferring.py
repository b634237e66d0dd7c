"""The hook through which TensorFlow 1's graph mode (`compat/v1/_graph`) puts calls off until a session runs them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from torchtfdata._values.call import CURRENT

F = TypeVar("F", bound=Callable[..., Any])

# None until a graph is made. Then it is offered `(function, args, kwargs)` for each call outside map functions, and
# returns what stands for the result, or `NotImplemented` to let the function run.
recorder: Callable[[Any, Any, Any], Any] | None = None


class DeferredTensor:
    """Lets lower layers tell a tensor that has no value yet from other objects."""


def deferrable(function: F) -> F:
    """Offers a function's calls to the recorder, as `@op` does."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if recorder and CURRENT.get() is None and (later := recorder(call, args, kwargs)) is not NotImplemented:
            return later
        return function(*args, **kwargs)

    return call  # type: ignore[return-value]
