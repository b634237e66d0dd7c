"""TensorFlow 1's names and order for the arguments of a function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

_Parameter = inspect.Parameter


def respelled(function: Callable[..., Any], parameters: str, /, **older: str | None) -> Callable[..., Any]:
    """`function` with other parameters. An optional one that is None is left out, so the function's default holds.

    Args:
        function: Takes all its arguments by keyword.
        parameters: The names, in order, with spaces between them.
        older: For each name that `function` does not have, its name for that, or None for a hint that changes
            no result.

    >>> total = respelled(tf.reduce_sum, "input_tensor axis reduction_indices", reduction_indices="axis")
    >>> total([[1, 2], [3, 4]], reduction_indices=1).tolist()
    [3, 7]
    """
    targets = {name: older.get(name, name) for name in parameters.split()}
    taken = inspect.signature(function).parameters
    shown: list[_Parameter] = []
    for name, target in targets.items():
        default = None if target is None or list(targets.values()).count(target) > 1 else taken[target].default
        if default is _Parameter.empty and shown and shown[-1].default is not _Parameter.empty:
            default = None
        shown.append(_Parameter(name, _Parameter.POSITIONAL_OR_KEYWORD, default=default))
    signature = inspect.Signature(shown)
    required = {name for name, parameter in taken.items() if parameter.default is _Parameter.empty}

    def call(*args: Any, **kwargs: Any) -> Any:
        passed: dict[str, Any] = {}
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            target = targets[name]
            if target is None or (value is None and (target in passed or target not in required)):
                continue
            if passed.get(target) is not None:
                spellings = " or ".join(each for each in targets if targets[each] == target)
                raise ValueError(f"give {spellings}, not both")
            passed[target] = value
        return function(**passed)

    call.__name__ = call.__qualname__ = function.__name__.strip("_")
    call.__doc__ = function.__doc__
    vars(call).update(__signature__=signature, has_effects=getattr(function, "has_effects", False))
    return call
