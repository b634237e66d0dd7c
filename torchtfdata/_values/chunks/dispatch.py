"""`@op`: what every `tf.*` function shares, and how it runs on a whole chunk of elements.

An operation is written for one element, on plain tensors (see `convert`). `@op` publishes its
results, and turns torch's errors into `InvalidArgumentError`. When a tape is replayed on a chunk, the
operation gets a `Column` for each argument that varies by element, and takes the first of these ways that applies:

1. its chunk rules, registered with `@chunk_rule(operation)`;
2. for `elementwise=True`, one call on the columns' values;
3. `torch.vmap`, if every column is a stacked tensor;
4. one call per element, which is always right.
"""

from __future__ import annotations

import functools
import inspect
import operator
import types
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numpy as np
import torch

from torchtfdata._values import deferring, nest
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Column, Stacked, Varying, take_rows
from torchtfdata._values.composite import Composite, plain, publish
from torchtfdata._values.devices import common_device, to_device
from torchtfdata._values.draws import NeedsKeyPerElement
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.broadcast import broadcast
from torchtfdata._values.ragged.layout import layout_of
from torchtfdata._values.ragged.tensor import RaggedTensor, assemble
from torchtfdata._values.strings import StringArray

F = TypeVar("F", bound=Callable[..., Any])

EFFECTS: set[types.CodeType] = set()  # Of the functions marked with `has_effects`.
_SCALARS = frozenset((int, float, bool, str, type(None)))

# Where `torch.vmap` has to loop, it asks for a bug report.
warnings.filterwarnings("ignore", "There is a performance drop", UserWarning, r"torchtfdata\.")


class UnsuitedError(Exception):
    """A chunk rule does not cover its arguments."""


class Operation:
    """A function for one element, and what is known about running it for many. `op` explains the traits."""

    __slots__ = ("calls_python", "elementwise", "function", "live", "probe_rule", "vmap", "ways")

    def __init__(
        self,
        function: Callable[..., Any],
        elementwise: bool = False,
        vmap: bool = True,
        live: bool = False,
        calls_python: bool = False,
    ) -> None:
        self.function = function
        self.elementwise = elementwise
        self.vmap = vmap and not calls_python
        self.live = live or calls_python
        self.calls_python = calls_python
        self.ways: tuple[Callable[..., Any], ...] = (_elementwise,) * elementwise + (_by_vmap,) * self.vmap
        self.probe_rule: Callable[..., Any] | None = None

    @property
    def has_chunk_rule(self) -> bool:
        return any(isinstance(way, functools.partial) for way in self.ways)

    def add_chunk_rule(self, rule: Callable[..., Any]) -> None:
        self.ways = (functools.partial(_by_rule, rule), *self.ways)

    def run(self, call: Call | None, args: Any, kwargs: Any) -> Any:
        """For one element."""
        try:
            if call is not None and call.probe and self.probe_rule is not None:
                result = self.probe_rule(*args, **kwargs)
                if result is not NotImplemented:
                    return publish(result)
            return publish(self.function(*args, **kwargs))
        except (RuntimeError, IndexError) as error:
            if type(error) not in (RuntimeError, IndexError):
                raise
            raise InvalidArgumentError(f"{self.function.__name__.strip('_')}: {error}") from error


@overload
def op(function: F, /) -> F: ...
@overload
def op(
    *,
    elementwise: bool = False,
    on_flat_values: bool = True,
    vmap: bool = True,
    live: bool = False,
    calls_python: bool = False,
) -> Callable[[F], F]: ...
def op(function: Any = None, /, **traits: bool) -> Any:
    """Makes a function (or method) on plain tensors into a `tf.*` function.

    Args:
        function: Has no side effects, and calls no function of the user's.
        elementwise: Each entry of the result depends only on the same entry of the broadcast tensor
            arguments.
        on_flat_values: False if an elementwise function has its own way with ragged tensors.
        vmap: False if `torch.vmap` cannot run it, which saves the attempt.
        live: It reads a file or other state, so its result is no constant even if its arguments are.
        calls_python: It does have effects, or calls the user's code. It runs once for each element, in order.
    """
    if function is None:
        return functools.partial(op, **traits)
    if traits.pop("on_flat_values", True) and traits.get("elementwise"):
        function = _also_on_ragged(function)
    operation = Operation(function, **traits)

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        call = CURRENT.get()
        if call is None:
            if deferring.recorder and (later := deferring.recorder(run, args, kwargs)) is not NotImplemented:
                return later
        elif call.tracer is not None:
            return call.tracer.operate(operation, call, args, kwargs)
        return operation.run(call, args, kwargs)

    run.operation = operation  # type: ignore[attr-defined]
    return run


def chunk_rule(*operations: Any) -> Callable[[F], F]:
    """Registers how `operations` run on a whole chunk.

    The rule gets the operation's arguments, with a `Column` for each that varies by element. It
    returns the result with a `Column` for each tensor, or `NotImplemented` to leave the case to
    the general ways; `shortcuts.require` does that from any depth. It draws with `draws.next_keys`,
    once for each `next_key` of the operation.
    If it raises, the chunk is run again element by element, so it need not explain bad input.
    Of several rules for one operation, the latest is tried first.
    """

    def register(rule: F) -> F:
        for function in operations:
            function.operation.add_chunk_rule(rule)
        return rule

    return register


def probe_rule(*operations: Any) -> Callable[[F], F]:
    """Registers what `operations` return while `element_spec` runs a function on made-up values.

    An operation needs one if it would reject such values (a decoder), or if its result's shape
    depends on them (a mask). The rule gets the operation's arguments and returns `placeholder`s,
    or `NotImplemented` to let the operation run.
    """

    def register(rule: F) -> F:
        for function in operations:
            function.operation.probe_rule = rule
        return rule

    return register


def has_effects(function: F) -> F:
    """Marks a `tf.*` function that writes or keeps state. A map function that calls it runs per element."""
    function.has_effects = True  # type: ignore[attr-defined]
    inner = inspect.unwrap(function)
    EFFECTS.add(inner.__init__.__code__ if isinstance(inner, type) else inner.__code__)  # type: ignore[misc]
    return function


def may_call_python(function: F) -> F:
    """Marks a `tf.*` function that comes down to an operation with `calls_python`, for the planner to see."""
    function.has_effects = True  # type: ignore[attr-defined]
    return function


def _also_on_ragged(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            if type(value) is RaggedTensor:
                return _on_flat_values(function, value, args, kwargs)
        return function(*args, **kwargs)

    return run


def _on_flat_values(function: Callable[..., Any], ragged: RaggedTensor, args: Any, kwargs: Any) -> RaggedTensor:
    given = dict(enumerate(args)) | kwargs
    # Dense operands that reach no further than the flat values' inner axes broadcast by themselves.
    reach = min(value.flat_values.ndim for value in given.values() if type(value) is RaggedTensor)
    keys = [key for key, value in given.items() if type(value) is RaggedTensor or _rank(value) >= reach]
    operands = broadcast([layout_of(given[key], hint=ragged.dtype) for key in keys])
    given.update((key, operand.flat) for key, operand in zip(keys, operands))
    result = function(*[given[key] for key in range(len(args))], **{key: given[key] for key in kwargs})
    return assemble(operands[0].with_flat(result))


def substitute(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """Arguments or results with `change` applied to each instance of `kind`; the same object if there is none."""
    if isinstance(value, kind):
        return change(value)
    container = type(value)
    if container in _SCALARS:
        return value
    if container is tuple or container is list:
        after = [item if type(item) in _SCALARS else substitute(item, kind, change) for item in value]
        return value if all(map(operator.is_, value, after)) else container(after)
    if container is slice:
        return slice(*substitute((value.start, value.stop, value.step), kind, change))
    if container is dict:
        changed = {key: substitute(item, kind, change) for key, item in value.items()}
        return value if all(changed[key] is item for key, item in value.items()) else changed
    if isinstance(value, (tuple, list, dict)) and nest.is_nested(value, lists=True):
        before = nest.children(value)
        after = [substitute(item, kind, change) for item in before]
        return value if all(a is b for a, b in zip(before, after)) else nest.like(value, after)
    return value


def run_on_chunk(operation: Operation, call: Call, args: Any, kwargs: Any, columns: list[Column]) -> Any:
    """Runs an operation for the elements of `call`, which must be the current one.

    `columns` are those among the arguments, in order. Returns `NotImplemented` if only the last way is left.
    """
    drawn, arguments = call.drawn, (args, kwargs)
    for way in operation.ways if columns or operation.live else (_once_for_all, *operation.ways):
        try:
            if (result := way(operation, arguments, columns)) is not NotImplemented:
                return result
        except (NeedsKeyPerElement, UnsuitedError):
            pass
        call.drawn = drawn
    return NotImplemented


def _call(operation: Operation, arguments: Any, change: Callable[[Any], Any]) -> Any:
    args, kwargs = substitute(arguments, Column, change)
    return operation.function(*args, **kwargs)


def _once_for_all(operation: Operation, arguments: Any, columns: list[Any]) -> Any:
    return operation.function(*arguments[0], **arguments[1])


def _by_rule(rule: Callable[..., Any], operation: Operation, arguments: Any, columns: list[Any]) -> Any:
    return rule(*arguments[0], **arguments[1])


def _elementwise(operation: Operation, arguments: Any, columns: list[Any]) -> Any:
    if not columns:
        return NotImplemented
    given = [*arguments[0], *arguments[1].values()]
    others = [value for value in given if not isinstance(value, Column)]
    if len(given) - len(others) != len(columns) or any(isinstance(value, Composite) for value in others):
        return NotImplemented
    fixed_rank = max(map(_rank, others), default=0)
    if all(type(column) is Stacked for column in columns):
        rank = max(fixed_rank, *(column.values.ndim - 1 for column in columns))

        def aligned(column: Stacked) -> Any:
            count, *shape = column.values.shape
            return column.values.reshape((count, *[1] * (rank - len(shape)), *shape))

        result = _call(operation, arguments, aligned)
        return Stacked(plain(result)) if isinstance(result, (torch.Tensor, StringArray)) else NotImplemented
    first = next((column for column in columns if type(column) is Varying), None)
    if first is None or fixed_rank >= first.values.ndim or not all(_lines_up(column, first) for column in columns):
        return NotImplemented

    def along_rows(column: Stacked | Varying) -> Any:
        if isinstance(column, Varying):
            return column.values
        rows = take_rows(column.values, np.repeat(np.arange(len(first)), first.lengths))
        return rows.reshape((len(rows), *[1] * (first.values.ndim - 1 - len(column.shape)), *column.shape))

    result = _call(operation, arguments, along_rows)
    return Varying(plain(result), first.splits) if isinstance(result, (torch.Tensor, StringArray)) else NotImplemented


def _lines_up(column: Any, first: Varying) -> bool:
    if type(column) is Stacked:  # It is broadcast along the axis that varies.
        return len(column.shape) < first.values.ndim
    is_alike = type(column) is Varying and column.values.ndim == first.values.ndim
    return is_alike and np.array_equal(column.splits, first.splits)


def _rank(value: Any) -> int:
    if isinstance(value, (list, tuple)):
        return 1 + (_rank(value[0]) if value else 0)
    return value.ndim if isinstance(value, (torch.Tensor, StringArray, np.ndarray)) else 0


def _by_vmap(operation: Operation, arguments: Any, columns: list[Any]) -> Any:
    stacked = all(type(column) is Stacked and type(column.values) is torch.Tensor for column in columns)
    if not (columns and stacked):
        return NotImplemented
    results = []

    def for_one(*rows: torch.Tensor) -> list[Any]:
        remaining = iter(rows)
        results.append(_call(operation, arguments, lambda _: next(remaining)))
        return [plain(leaf) for leaf in nest.flatten(results[0], lists=True)]

    try:
        # One element's draw may stay on the host, as a scalar; a column of them may not.
        tensors: list[torch.Tensor] = []
        substitute(arguments, torch.Tensor, tensors.append)
        values = [column.values for column in columns]
        device = common_device([*values, *tensors])
        leaves = torch.vmap(for_one)(*[to_device(part, device) for part in values])
    except Exception:  # The values are needed, or are bad: the calls per element tell which.
        return NotImplemented
    return nest.pack(results[0], map(Stacked, leaves), lists=True)
