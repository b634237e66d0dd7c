"""The unoffered functions that compute nothing, and so may be called. Every other one raises an error.

They are named one by one: a call that passed for harmless by its looks, such as `app.run(main)`, would do nothing
in silence.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from torchtfdata._names.descriptions import refusing

_CUSTOM_OBJECTS: dict[str, Any] = {}


def _nothing(*args: Any, **kwargs: Any) -> None:
    """Has no effect: it concerns only gradients, graphs or training, which raise errors of their own."""


def _unchanged(decorated: Any, *args: Any, **kwargs: Any) -> Any:
    return decorated


def _decorator(*args: Any, **kwargs: Any) -> Callable[..., Any]:
    return _unchanged


def _either_decorator(decorated: Any = None, *args: Any, **kwargs: Any) -> Any:
    return decorated if callable(decorated) else _unchanged


def _method_decorator(self: Any, decorated: Any, *args: Any, **kwargs: Any) -> Any:
    return decorated


def _with_another_gradient(path: str) -> Callable[..., Any]:
    def decorate(f: Any = None) -> Any:
        return decorate if f is None else functools.wraps(f)(refusing(path))

    return decorate


def _getter(describe: Callable[[], Any]) -> Callable[..., Any]:
    return lambda identifier: identifier if identifier is None or callable(identifier) else describe()


# A pattern for the whole of a path, without "compat.v1.", and what such a function does.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    r"no_gradient|register_tensor_conversion_function|(en|dis)able_(control_flow_v2|resource_variables)"
    r"|enable_tensor_equality|experimental\.output_all_intermediates"
    r"|config\.experimental\.(enable_tensor_float_32_execution|(en|dis)able_mlir_bridge|set_synchronous_execution)"
    r"|debugging\.(set_log_device_placement|(en|dis)able_traceback_filtering)"
    r"|keras\.(backend\.clear_session|Model\.(build|compile)|config\.(en|dis)able_(traceback_filtering|interactive_logging))"
    r"|(keras\.)?__internal__\.[\w.]*register_\w+": _nothing,
    r"recompute_grad|autograph\.to_graph|Module\.with_name_scope"
    r"|tools\.docs\.doc_controls\.(do|for|set)\w+": _unchanged,
    r"keras\.utils\.register_keras_serializable|python\.util\.tf_export\.\w+_export"
    r"|python\.util\.deprecation\.deprecated(_args|_arg_values|_endpoints)?"
    r"|python\.framework\.type_spec_registry\.register|keras\.src\.api_export\.keras_export"
    r"|experimental\.dispatch_for_\w+|python\.util\.dispatch\.dispatch_for_types": _decorator,
    r"__internal__\.dispatch\.add_dispatch_support": _either_decorator,
    r"(RegisterGradient|python\.framework\.(ops\.RegisterStatistics|function\.Defun))\.__call__": _method_decorator,
    r"python\.util\.tf_contextlib\.contextmanager": contextlib.contextmanager,
    r"keras\.utils\.get_custom_objects": lambda: _CUSTOM_OBJECTS,
}
_GRADIENTS = r"(keras\.ops\.)?custom_gradient|grad_pass_through"
_GETTERS = r"keras\.(activations|constraints|initializers|losses|metrics|optimizers|regularizers)\.get"
_DESCRIBING = r"feature_column\.(\w*column\w*|shared_embeddings)|\w+_partitioner|initializers\.(he|lecun)_\w+"

# Classes whose construction would itself load, write or serve.
BUSY_CLASSES = re.compile(
    r"(compat\.v1\.)?(summary\.FileWriter|lite\.Interpreter|distribute\.Server|keras\.layers\.TFSMLayer"
    r"|keras\.preprocessing\.image\.DirectoryIterator|data\.experimental\.service\.\w+Server)"
)


def behaviour(paths: Sequence[str], describe: Callable[[], Any]) -> Callable[..., Any] | None:
    """What the function or method of these names does, or None if it must refuse. `describe` makes a description."""
    behaviours = {
        **_FUNCTIONS,
        _GRADIENTS: _with_another_gradient(paths[0]),
        _GETTERS: _getter(describe),
        _DESCRIBING: lambda *args, **kwargs: describe(),
    }
    names = [path.removeprefix("compat.v1.") for path in paths]
    return next(
        (action for pattern, action in behaviours.items() if any(re.fullmatch(pattern, n) for n in names)), None
    )
