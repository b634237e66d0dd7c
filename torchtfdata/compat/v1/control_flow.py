"""Control flow and set-up steps, as `tf.compat.v1` spells them."""

from __future__ import annotations

import builtins
import collections
import contextlib
import sys
from typing import Any

from torchtfdata._ops import arrays as ops
from torchtfdata._ops.strings.formatting import summary
from torchtfdata._values.call import CURRENT, probe_size
from torchtfdata._values.chunks.dispatch import has_effects, may_call_python
from torchtfdata._values.deferring import deferrable
from torchtfdata.compat.spelling import respelled

__all__ = [
    "Print", "cond", "device", "executing_eagerly_outside_functions", "global_variables_initializer",
    "initialize_all_variables", "initialize_local_variables", "local_variables_initializer", "name_scope", "py_func",
    "tuple", "variable_scope", "while_loop",
]  # fmt: skip

_printed: collections.Counter[Any] = collections.Counter()


def _alone_if_single(result: Any) -> Any:
    return result[0] if isinstance(result, (list, builtins.tuple)) and len(result) == 1 else result


def _cond(pred: Any, true_fn: Any = None, false_fn: Any = None, strict: bool = False, name: Any = None) -> Any:
    """`tf.cond`. Outside map functions, unless `strict`, a list or tuple of one result gives that result."""
    result = ops.cond(pred, true_fn, false_fn)
    return result if strict or CURRENT.get() else _alone_if_single(result)


cond = respelled(_cond, "pred true_fn false_fn strict name fn1 fn2", fn1="true_fn", fn2="false_fn")
device = respelled(ops.device, "device_name_or_function", device_name_or_function="device_name")
executing_eagerly_outside_functions = ops.executing_eagerly
tuple = respelled(ops.tuple, "tensors name control_inputs")


@deferrable
def while_loop(
    cond: Any,
    body: Any,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """`tf.while_loop`. A single loop variable comes back alone: outside map functions, only if `body` returns it so."""
    alone = bool(CURRENT.get()) and not return_same_structure

    def step(*values: Any) -> Any:
        nonlocal alone
        result = body(*values)
        alone |= not CURRENT.get() and not isinstance(result, (list, builtins.tuple))
        return result

    result = ops.while_loop(cond, step, loop_vars, shape_invariants, maximum_iterations=maximum_iterations)
    return _alone_if_single(result) if alone else result


def name_scope(
    name: str | None, default_name: str | None = None, values: Any = None
) -> contextlib.AbstractContextManager[str]:
    """`tf.name_scope` of the first name that is given."""
    return ops.name_scope(name or default_name or "")


def variable_scope(
    name_or_scope: str | None, default_name: str | None = None, values: Any = None, **for_variables: Any
) -> contextlib.AbstractContextManager[str]:
    """`name_scope`. The other arguments concern `get_variable`, which is not offered."""
    return name_scope(name_or_scope, default_name)


@may_call_python
def py_func(func: Any, inp: Any, Tout: Any, stateful: bool = True, name: str | None = None) -> Any:
    """`tf.numpy_function`."""
    return ops.numpy_function(func, inp, Tout, stateful)


@has_effects
def Print(
    input_: Any,
    data: Any,
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: Any = None,
) -> Any:
    """`input_`, after printing `data` to standard error; only the `first_n` times for each line that calls it."""
    caller = sys._getframe(1)
    return _print(input_, list(data), message, first_n, summarize, (caller.f_code, caller.f_lineno))


@has_effects
@deferrable
def _print(input_: Any, data: Any, message: str | None, first_n: int | None, summarize: int | None, place: Any) -> Any:
    if not probe_size():
        _printed[place] += 1
        if first_n is None or not 0 <= first_n < _printed[place]:
            shown = (summary(ops.identity(item), summarize or 3).decode(errors="replace") for item in data)
            print(message or "", *shown, file=sys.stderr)
    return ops.identity(input_)


def global_variables_initializer(*_: Any, **__: Any) -> Any:
    """An operation that does nothing: variables are ready when they are made."""
    return ops.no_op()


local_variables_initializer = initialize_all_variables = initialize_local_variables = global_variables_initializer
