"""Lets the standard pickler, and so `torch.save`, carry the lambdas and local functions that layers hold."""

from __future__ import annotations

import types
from contextvars import ContextVar
from typing import Any

# A function may refer back to its layer, whose functions must then be left to the pickler already at work.
_IN_CLOUDPICKLE: ContextVar[bool] = ContextVar("torchtfdata_in_cloudpickle", default=False)


class _Carried:
    def __init__(self, function: types.FunctionType) -> None:
        self.function = function

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        token = _IN_CLOUDPICKLE.set(True)
        try:
            return cloudpickle.loads, (cloudpickle.dumps(self.function),)
        finally:
            _IN_CLOUDPICKLE.reset(token)

    def __deepcopy__(self, memo: Any) -> types.FunctionType:
        return self.function


def wrapped(state: dict[str, Any]) -> dict[str, Any]:
    if _IN_CLOUDPICKLE.get():
        return state
    return {
        name: _Carried(value) if isinstance(value, types.FunctionType) and "<" in value.__qualname__ else value
        for name, value in state.items()
    }


def unwrapped(state: dict[str, Any]) -> dict[str, Any]:
    """For `copy.copy`, which hands the state over with no pickling."""
    return {name: value.function if isinstance(value, _Carried) else value for name, value in state.items()}
