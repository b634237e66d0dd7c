"""`tf.function`, and the functions that call Python code with declared result types."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import check
from torchtfdata._ops.arrays.creation import convert_to_tensor
from torchtfdata._ops.arrays.shaping import ensure_shape, identity
from torchtfdata._values import errors, nest
from torchtfdata._values.call import CURRENT, probe_size
from torchtfdata._values.chunks.dispatch import may_call_python, op, substitute
from torchtfdata._values.composite import Composite, publish
from torchtfdata._values.convert import convert, is_tensor, of_unknown_rank, placeholder
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import RaggedTensorSpec, SparseTensorSpec, TensorSpec, TypeSpec
from torchtfdata._values.tensor import Tensor

_ARRAYS: Any = (np.ndarray, torch.Tensor)
_PLAIN_DATA: Any = (int, float, str, bytes, np.ndarray, np.generic)


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Any = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: Any = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: Any = None,
    experimental_compile: Any = None,
    experimental_follow_type_hints: Any = None,
) -> Any:
    """Wraps `func` so that it takes and returns tensors. Nothing is traced: its body runs on every call.

    Arrays among the arguments become tensors, and so does whatever `input_signature` covers.

    >>> tf.function(lambda x: x.shape[0] + 0.5)(np.zeros(2))
    tensor(2.5000)
    """
    if func is None:
        return functools.partial(function, input_signature=input_signature)
    if not callable(func):
        raise TypeError(f"tf.function takes a function, but got {func!r:.80}")
    signature = None if input_signature is None else tuple(input_signature)
    if not all(isinstance(spec, TypeSpec) for spec in nest.flatten(signature or (), lists=True)):
        raise TypeError(f"input_signature must hold only specs such as tf.TensorSpec, but is {signature}")
    names = () if signature is None else tuple(inspect.signature(func).parameters)

    @functools.wraps(func, updated=("__dict__",) if isinstance(func, types.FunctionType) else ())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return _returned(func(*_given(args, signature, names), **_given_by_name(kwargs, signature, names)))

    vars(wrapper).update(python_function=func, input_signature=signature)
    return wrapper


def _is_method(names: tuple[str, ...]) -> bool:
    return names[:1] in (("self",), ("cls",))


def _given(args: tuple[Any, ...], signature: Any, names: tuple[str, ...]) -> list[Any]:
    specs = [*[None] * _is_method(names), *(signature or ())]
    return [_argument(value, specs[i] if i < len(specs) else None) for i, value in enumerate(args)]


def _given_by_name(kwargs: dict[str, Any], signature: Any, names: tuple[str, ...]) -> dict[str, Any]:
    specs = dict(zip(names[_is_method(names) :], signature or ()))
    return {name: _argument(value, specs.get(name)) for name, value in kwargs.items()}


def _argument(value: Any, spec: Any) -> Any:
    if spec is None:
        return substitute(value, _ARRAYS, _with_habits)
    leaves = nest.flatten_up_to(spec, value, lists=True)
    return nest.pack(spec, map(_matched, leaves, nest.flatten(spec, lists=True)), lists=True)


def _with_habits(array: Any) -> Any:
    return array if isinstance(array, Tensor) else convert_to_tensor(array)


def _matched(value: Any, spec: TypeSpec) -> Any:
    if not isinstance(spec, TensorSpec):
        return value
    try:
        return ensure_shape(convert_to_tensor(value, spec.dtype), spec.shape)
    except (ValueError, errors.InvalidArgumentError) as error:
        raise TypeError(f"an argument does not match {spec} in the input_signature: {error}") from error


def _returned(result: Any) -> Any:
    return substitute(result, _PLAIN_DATA, convert_to_tensor)


def _result(value: Any, declared: Any, strict: bool) -> Any:
    if isinstance(value, Composite):
        return publish(value)
    dtype = as_dtype(declared.dtype if isinstance(declared, (TensorSpec, RaggedTensorSpec)) else declared)
    tensor = convert(
        np.asarray(value) if strict and not isinstance(value, (bytes, str)) else value, hint=None if strict else dtype
    )
    found = as_dtype(tensor.dtype)
    check(found is dtype, "the function returned {} where Tout says {}", found.name, dtype.name)
    return publish(tensor)


@may_call_python
@op(calls_python=True)
def _call_python(func: Callable[..., Any], inp: Any, declared: Any, as_arrays: bool) -> Any:
    call, is_list = CURRENT.get(), isinstance(declared, (list, tuple))
    wanted = list(declared) if is_list else [] if declared is None else [declared]
    if call is None and as_arrays:  # Eager TensorFlow pays no heed to Tout here.
        arrays = [np.array(x.numpy() if is_tensor(x) else x) for x in inp]
        results = _returned(nest.flatten(func(*arrays), lists=True))
        return results[0] if len(results) == 1 else results
    if call is not None and call.program is not None:
        func = call.program.binding.original(func)
    if probe_size():
        results = [_made_up(item) for item in wanted]
    else:
        arguments = [identity(value).numpy() if as_arrays else identity(value) for value in inp]
        with _as_op_errors():
            returned = func(*arguments)
            values = list(returned) if isinstance(returned, (list, tuple)) else [] if returned is None else [returned]
            enough = len(values) == len(wanted) if as_arrays else len(values) >= len(wanted)
            check(enough, "the function returned {} values, not {}; a list counts as several", len(values), len(wanted))
            results = [_result(value, item, as_arrays) for value, item in zip(values, wanted)]
    return results if is_list else results[0] if results else None


_ERROR_KINDS = (
    ((ValueError, TypeError), errors.InvalidArgumentError),
    (StopIteration, errors.OutOfRangeError),
    (MemoryError, errors.ResourceExhaustedError),
    (NotImplementedError, errors.UnimplementedError),
    (Exception, errors.UnknownError),
)


@contextlib.contextmanager
def _as_op_errors() -> Iterator[None]:
    """Raises what TensorFlow raises for a failure in Python code, with that failure as its cause."""
    try:
        yield
    except errors.OpError:
        raise
    except Exception as error:
        kind = next(kind for caught, kind in _ERROR_KINDS if isinstance(error, caught))
        raise kind(f"{type(error).__name__}: {error}") from error


def _made_up(declared: Any) -> Any:
    if not isinstance(declared, (TensorSpec, RaggedTensorSpec, SparseTensorSpec)):
        return publish(of_unknown_rank(declared))
    sizes = declared.shape
    if isinstance(declared, TensorSpec):
        return publish(of_unknown_rank(declared.dtype) if sizes.rank is None else placeholder(declared.dtype, sizes))
    rank = sizes.rank or getattr(declared, "ragged_rank", 0) + 1
    dense = placeholder(declared.dtype, sizes if sizes.rank else [None] * rank)
    if isinstance(declared, RaggedTensorSpec):
        return (
            RaggedTensor.from_tensor(dense, ragged_rank=declared.ragged_rank)
            if declared.ragged_rank
            else publish(dense)
        )
    return SparseTensor(
        torch.zeros((probe_size(), rank), dtype=torch.int64), placeholder(declared.dtype, [None]), dense.shape
    )


def _or_decorator(func: Any, inp: Any, declared: Any, as_arrays: bool) -> Any:
    if func is None:
        return functools.partial(_or_decorator, inp=None, declared=declared, as_arrays=as_arrays)
    if not callable(func):
        raise ValueError(f"expected a function, but got {func!r:.80}")
    if inp is not None:
        return _call_python(func, list(inp), declared, as_arrays)

    @may_call_python
    @functools.wraps(func)
    def decorated(*args: Any) -> Any:
        return _call_python(func, args, declared, as_arrays)

    return decorated


@may_call_python
def py_function(func: Any = None, inp: Any = None, Tout: Any = None, name: str | None = None) -> Any:
    """Calls `func(*inp)` with tensors, and converts what it returns to the dtypes `Tout`. Also a decorator.

    `element_spec` does not call `func`, so it knows a result's shape only from `set_shape` or a spec in `Tout`.
    """
    return _or_decorator(func, inp, Tout, False)


@may_call_python
def numpy_function(
    func: Any = None, inp: Any = None, Tout: Any = None, stateful: bool = True, name: str | None = None
) -> Any:
    """`py_function` with NumPy arrays and `bytes` as arguments. Results must already have the dtypes `Tout`."""
    return _or_decorator(func, inp, Tout, True)
