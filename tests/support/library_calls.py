"""Calls of the library's functions, operations and layers, collected from the parity cases and the generated tables."""

import contextlib
import functools
import inspect
import math
import pathlib
import runpy
import sys
import warnings
from contextvars import ContextVar
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch

import torchtfdata as tf
from tests.parity import run as parity
from torchtfdata._tape.recording import Recorder
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT
from torchtfdata._values.chunks.dispatch import Operation, substitute
from torchtfdata._values.composite import Composite, DatasetValue
from torchtfdata.keras.layers import Layer

CASES = pathlib.Path(parity.__file__).parent / "cases"
TABLES = pathlib.Path(__file__).parents[2] / "scripts" / "differential"
_LARGE = 10_000  # Entries.


class LibraryCall(NamedTuple):
    """`operation` is None for a public function or layer that is made of several."""

    name: str
    function: Any
    operation: Operation | None
    args: tuple
    kwargs: dict


def public_functions():
    """Each public module that has been imported, with each of its names that holds a function."""
    for path, module in sorted(sys.modules.items()):
        if path.split(".")[0] == "torchtfdata" and "._" not in path and not path.startswith("torchtfdata.data"):
            yield from ((module, name, value) for name, value in list(vars(module).items()) if _is_public(module, name))


def _is_public(module, name):
    return name in vars(module).get("__all__", ()) and inspect.isfunction(vars(module)[name])


def _form(value):
    """What two arguments share if they take the same way through a function."""
    if isinstance(value, (torch.Tensor, np.ndarray)):
        return f"{value.dtype} {value.ndim} {0 in value.shape}"
    if isinstance(value, (list, tuple)):
        return tuple(dict.fromkeys(map(_form, value)))
    if isinstance(value, dict):
        return tuple((key, _form(item)) for key, item in value.items())
    if isinstance(value, Composite):
        return type(value), str(value.dtype)
    return value if isinstance(value, (bool, str, Layer)) else getattr(value, "__qualname__", type(value))


def _size(value):
    return math.prod(value.shape) if isinstance(value, (torch.Tensor, np.ndarray)) else 0


def _copied(value):
    return value.detach().clone() if isinstance(value, torch.Tensor) else value.copy()


@contextlib.contextmanager
def _collecting():
    """Gives a dict of the outermost calls. Of those that are alike in form and in outcome it keeps the first."""
    calls, inside = {}, ContextVar("inside", default=None)

    def noted(call, run):
        current, level = CURRENT.get(), "function" if call.operation is None else "operation"
        is_made_up = getattr(current, "probe", 0) or isinstance(getattr(current, "tracer", None), Recorder)
        if is_made_up or inside.get() in (level, "operation"):
            return run()
        args, kwargs = substitute((call.args, call.kwargs), (torch.Tensor, np.ndarray), _copied)
        token, result = inside.set(level), Exception
        try:
            result = run()
            return result
        finally:
            inside.reset(token)
            if not isinstance(result, DatasetValue) and max(map(_size, nest.flatten([args, result], True))) < _LARGE:
                key = call.function, result is Exception, tuple(map(_form, args)), _form(kwargs)
                calls.setdefault(key, call._replace(args=args, kwargs=kwargs))

    def noting(function, name=None):
        @functools.wraps(function)
        def run(*args, **kwargs):
            call = LibraryCall(name or type(args[0]).__name__, function, None, args, kwargs)
            return noted(call, lambda: function(*args, **kwargs))

        return run

    def run_operation(operation, current, args, kwargs, run=Operation.run):
        if operation.calls_python:
            return run(operation, current, args, kwargs)
        name = type(args[0]).__name__ if args and isinstance(args[0], Layer) else operation.function.__name__
        call = LibraryCall(name, operation.function, operation, args, kwargs)
        return noted(call, lambda: run(operation, current, args, kwargs))

    with contextlib.ExitStack() as stack, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        stack.enter_context(mock.patch.object(Operation, "run", run_operation))
        stack.enter_context(mock.patch.object(Layer, "forward", noting(Layer.forward)))
        for module, name, function in public_functions():
            if not hasattr(function, "operation") and not hasattr(function, "has_effects"):
                stack.enter_context(mock.patch.object(module, name, noting(function, name)))
        yield calls


def calls_in_cases(stem):
    cases = parity.load_cases(CASES / f"{stem}.py")
    with _collecting() as calls:
        for case in cases.values():
            parity.outcome(case, tf)
    return list(calls.values())


def calls_in_table(stem, count):
    """`count` generated calls of each function."""
    with mock.patch.object(sys, "path", [str(TABLES), *sys.path]):
        harness = runpy.run_path(str(TABLES / "run.py"))
        sources = [source for _, source, _ in harness["generated_calls"]([stem], count, 0)]
    return calls_in_text(sources)


def calls_in_text(sources):
    with _collecting() as calls:
        for source in sources:
            with contextlib.suppress(Exception):
                eval(source, {"tf": tf, "np": np, "nan": math.nan, "inf": math.inf})
    return list(calls.values())
