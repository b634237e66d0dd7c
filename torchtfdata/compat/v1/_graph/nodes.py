"""Recorded calls, and the functions among their arguments."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.kinds import Variable
from torchtfdata._values import nest
from torchtfdata._values.call import probe_size
from torchtfdata._values.composite import Composite
from torchtfdata._values.convert import is_tensor
from torchtfdata.compat.v1._graph import samples
from torchtfdata.compat.v1._graph.graphs import Graph, eager_is_enabled, get_default_graph, pushed, scope
from torchtfdata.compat.v1._graph.symbols import Symbol, TensorSymbol, kind_for

Values = dict[Symbol, Any]
_PLAIN = frozenset((int, float, bool, str, bytes, type(None)))


def rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of arguments or results, with `change` applied to what their containers and slices hold."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is tuple or kind is list:
        return kind([item if type(item) in _PLAIN else rebuilt(item, change) for item in value])
    if kind is dict and not value:
        return {}
    if kind is slice:
        return slice(*rebuilt((value.start, value.stop, value.step), change))
    if nest.is_nested(value, lists=True):
        return nest.like(value, [rebuilt(child, change) for child in nest.children(value)])
    return change(value)


def found_in(value: Any, kinds: Any = object) -> list[Any]:
    """What `rebuilt` would change, of some kinds."""
    kind = type(value)
    if kind in _PLAIN:
        return []
    if kind is slice:
        value = value.start, value.stop, value.step
    elif kind is not tuple and kind is not list:
        if not nest.is_nested(value, lists=True):
            return [value] if isinstance(value, kinds) else []
        value = value.values() if isinstance(value, dict) else nest.children(value)
    return [leaf for part in value if type(part) not in _PLAIN for leaf in found_in(part, kinds)]


def note_constants(result: Any, made_from: Any) -> None:
    """Notes the tensors that a call in the graph gave at once. Where eager code can run, others are suspect."""
    graph = get_default_graph()
    if eager_is_enabled() and not has_eager_values(graph, made_from):
        for tensor in filter(is_tensor, found_in(result)):
            graph._constants[id(tensor)] = tensor
            if isinstance(tensor, Composite):
                tensor.map_components(lambda part: graph._constants.setdefault(id(part), part))


def has_eager_values(graph: Graph, value: Any) -> bool:
    """Whether it holds tensors that were not made in the graph, and so may be one draw or one element."""
    tensors = (leaf for leaf in found_in(value) if is_tensor(leaf) and not isinstance(leaf, (Symbol, Variable)))
    return any(id(tensor) not in graph._constants for tensor in tensors)


def _filled(template: Any, values: Values) -> Any:
    def value_of(leaf: Any) -> Any:
        return values[leaf] if isinstance(leaf, Symbol) else leaf.bound(values) if isinstance(leaf, Body) else leaf

    return rebuilt(template, value_of)


class Node:
    """A call that has been put off.

    Attributes:
        result: Symbols, nested as the call's result is.
        problem: Why the call refused made-up values, if it did.
    """

    def __init__(self, function: Callable[..., Any], args: Any = (), kwargs: Any = None) -> None:
        self.function = function
        self.arguments = rebuilt((args, kwargs or {}), lambda x: x.copy() if isinstance(x, np.ndarray) else x)
        self.controls = list(scope.controls)
        self.bodies: list[Body] = found_in(self.arguments, Body)
        self.graph = next((symbol.graph for symbol in found_in(args, Symbol)), None) or get_default_graph()
        self._arguments_used: list[Symbol] = found_in(self.arguments, Symbol)
        self.name = getattr(function, "__name__", "call").strip("_")
        self.seed = self.graph.seed
        self.number = 0
        self.problem: BaseException | None = None
        self.result: Any = None

    @functools.cached_property
    def _outputs(self) -> list[Symbol]:
        return found_in(self.result, Symbol)

    def inputs(self) -> list[Symbol]:
        captured = [symbol for body in self.bodies for symbol in body.captured]
        return [*self._arguments_used, *captured, *self.controls]

    @functools.cached_property
    def holds_eager_values(self) -> bool:
        bodies = [body for body in self.bodies if not body.for_elements]  # Those may use any tensor, as in eager code.
        traced = any(node.holds_eager_values for body in bodies for node in body.nodes)
        return traced or has_eager_values(self.graph, [self.arguments, [body.result for body in bodies]])

    def call(self, values: Values) -> Any:
        args, kwargs = _filled(self.arguments, values)
        return self.function(*args, **kwargs)

    def run(self, values: Values) -> None:
        """Adds its results to `values`, but for those that were fed."""
        if (size := probe_size()) and self._has_probed(values, size):
            for symbol in self._outputs:
                values.setdefault(symbol, symbol.samples[size])
            return
        parts = nest.flatten_up_to(self.result, self.call(values), lists=True)
        for symbol, value in zip(nest.flatten(self.result, lists=True), parts):
            if symbol is not None and symbol not in values:
                if not probe_size():
                    symbol.check(value)
                values[symbol] = value

    def _has_probed(self, values: Values, size: int) -> bool:
        """Whether its own samples answer a probe of the function that holds it, which may loop over it."""
        if not all(isinstance(symbol.samples.get(size), torch.Tensor) for symbol in self._outputs):
            return False
        return all(samples.stands_for(symbol.samples.get(size), values[symbol]) for symbol in self.inputs())

    def probed(self) -> dict[int, Any]:
        """The call's result at each size where it takes the samples of its inputs."""
        inputs, results = self.inputs(), {}
        self.problem = next((symbol.node.problem for symbol in inputs if not symbol.samples), None)
        for size in samples.SIZES:
            values = {symbol: symbol.samples[size] for symbol in inputs if size in symbol.samples}
            try:
                with samples.probe(size), contextlib.suppress(_Untraced):
                    results[size] = self.call(values)
            except Exception as error:  # If the real values are at fault too, the run will say so.
                self.problem = self.problem or error.with_traceback(None)
            if len(results) == 2 and samples.need_no_more(results, [symbol.samples for symbol in inputs]):
                return dict(zip(samples.SIZES, itertools.cycle(results.values())))
        return results

    def give(self, results: dict[int, Any], otherwise: type[Symbol] = TensorSymbol) -> Any:
        """Joins the graph, with symbols for results like these. With none, the result is one unknown symbol."""
        self.number = self.graph._next_number()
        if len({nest.outline(result, lists=True) for result in results.values()}) > 1:
            self.problem, results = ValueError(f"the number of results of {self.name} depends on an unknown size"), {}
        if not results:
            self.result = otherwise(self, 0, {})
            return self.result
        symbols, first = [], next(iter(results.values()))
        for index, leaves in enumerate(zip(*[nest.flatten(result, lists=True) for result in results.values()])):
            shrunk = {key: samples.shrunk(leaf) for key, leaf in {id(leaf): leaf for leaf in leaves}.items()}
            symbol = kind_for(leaves[0])(self, index, {size: shrunk[id(leaf)] for size, leaf in zip(results, leaves)})
            symbols.append(None if leaves[0] is None and first is not None else symbol)
        self.result = nest.pack(first, symbols, lists=True)
        return self.result


def record(
    function: Callable[..., Any],
    args: Any = (),
    kwargs: Any = None,
    *,
    name: str | None = None,
    otherwise: type[Symbol] = TensorSymbol,
    to_be_fed: bool = False,
) -> Any:
    """Puts `function(*args, **kwargs)` off, and gives symbols for its result.

    A node that is `to_be_fed` stays outside any function that is being traced, where a session can reach it.
    """
    node = Node(function, args, kwargs)
    if any(symbol.graph is not node.graph for symbol in node.inputs()):
        raise ValueError(f"the inputs of {node.name} belong to different graphs")
    results = node.probed()
    while waiting := [body for body in node.bodies if body.nodes is None]:
        called = [body for body in waiting if body.seen]  # Those that no probe reached come last.
        for body in called or waiting:
            body.trace(body.seen or next((other.seen for other in node.bodies if other.seen), {}))
        results = node.probed()
    result = node.give(results, otherwise)
    if scope.traces and not to_be_fed:
        scope.traces[-1].nodes.append(node)
    elif isinstance(name := name or (kwargs or {}).get("name"), str):
        node.name = node.graph._register(name, found_in(result, Symbol))
    return rebuilt(result, lambda symbol: symbol)  # The caller may change the containers.


def needed_for(symbols: Iterable[Symbol], fed: Values) -> list[Node]:
    """The nodes that give these symbols, in the order in which they were recorded."""
    pending, needed = list(symbols), set()
    while pending:
        symbol = pending.pop()
        if symbol not in fed and symbol.node not in needed:
            needed.add(symbol.node)
            pending += symbol.node.inputs()
    return sorted(needed, key=lambda node: node.number)


class _Untraced(BaseException):
    """Ends a probe that has reached a function which is still to be traced."""


def _parameter() -> Any:
    raise ValueError("a tensor of a branch, a loop or a dataset's function is used outside that function")


class Body:
    """A branch, a loop's body or a dataset's function. It is called once, on symbols, and its nodes take its place.

    Attributes:
        for_elements: Whether it is a dataset's function.
        seen: The arguments that it was given in the probe of each size.
        captured: The symbols from outside that it uses.
    """

    def __init__(self, function: Callable[..., Any], for_elements: bool = False) -> None:
        self.function, self.for_elements = function, for_elements
        self.seen: dict[int, Any] = {}
        self.nodes: Any = None
        self.parameters: Any = None
        self.result: Any = None
        self.captured: list[Symbol] = []

    def trace(self, arguments: dict[int, Any]) -> None:
        if arguments:
            self.parameters = Node(_parameter).give(arguments)
        else:
            taken = inspect.signature(self.function).parameters.values()
            required = [each for each in taken if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
            self.parameters = tuple(Node(_parameter).give({}) for _ in required)
        self.nodes = []
        try:
            with pushed(scope.traces, self):
                self.result = self.function(*rebuilt(self.parameters, lambda symbol: symbol))
                self.result = rebuilt(self.result, lambda leaf: leaf)
        finally:
            own = {*self.nodes, *(symbol.node for symbol in found_in(self.parameters, Symbol))}
            used = found_in([self.result, [node.inputs() for node in self.nodes]], Symbol)
            self.captured = [symbol for symbol in dict.fromkeys(used) if symbol.node not in own]

    def has_effects(self) -> bool:
        return any(
            getattr(node.function, "has_effects", False) or any(body.has_effects() for body in node.bodies)
            for node in self.nodes or ()
        )

    def bound(self, outer: Values) -> Callable[..., Any]:
        """The function, with the values that its captured symbols have in this run."""
        captured = {symbol: outer[symbol] for symbol in self.captured}

        def traced(*args: Any) -> Any:
            if self.nodes is None:
                self.seen.setdefault(probe_size(), args)
                raise _Untraced
            given = nest.flatten_up_to(self.parameters, args, lists=True)
            values = captured | dict(zip(nest.flatten(self.parameters, lists=True), given))
            for symbol in () if probe_size() else found_in(self.parameters, Symbol):
                symbol.check(values[symbol])
            for node in self.nodes:
                node.run(values)
            return _filled(self.result, values)

        traced.__name__ = getattr(self.function, "__name__", "traced")
        vars(traced).update(has_effects=self.has_effects())
        return traced
