"""Deciding, for each call that is made while a graph is built, whether it runs now or in a session."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from torchtfdata import data, io, ragged, random, sparse
from torchtfdata._ops import arrays as ops
from torchtfdata._values import deferring, draws
from torchtfdata._values.call import CURRENT
from torchtfdata._values.composite import Composite
from torchtfdata._values.strings import String, StringArray
from torchtfdata._values.tensor import Tensor
from torchtfdata.compat.v1 import control_flow
from torchtfdata.compat.v1._graph import datasets, graphs, iterators
from torchtfdata.compat.v1._graph.graphs import building, running, scope
from torchtfdata.compat.v1._graph.nodes import Body, found_in, note_constants, rebuilt, record
from torchtfdata.compat.v1._graph.symbols import BINARY, OPERATORS, Symbol, evaluate
from torchtfdata.data import v1_iterators
from torchtfdata.lookup import StaticHashTable, StaticVocabularyTable, experimental

# A handler takes the function that was called, and then its arguments.
Handler = Callable[..., Any]


def _offer(function: Any, args: Any, kwargs: Any) -> Any:
    if scope.running or CURRENT.get() is not None:
        return NotImplemented
    if building():
        return _HANDLERS.get(function, _now_if_constant)(function, *args, **kwargs)
    if symbols := found_in((args, kwargs), Symbol):
        with symbols[0].graph.as_default():
            return _offer(function, args, kwargs)
    return NotImplemented


def _later(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return record(function, args, kwargs)


def _now_if_constant(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if scope.controls or getattr(function, "has_effects", False) or found_in((args, kwargs), (Symbol, ops.Variable)):
        return record(function, args, kwargs)
    drawn = draws.drawn_eagerly()
    with running():
        result = function(*args, **kwargs)
    if draws.drawn_eagerly() != drawn:
        return record(function, args, kwargs)
    note_constants(result, made_from=(args, kwargs))
    return result


def _constant_sparse_tensor(method: Any, tensor: Any, /, *args: Any, **kwargs: Any) -> None:
    with running():
        method(tensor, *args, **kwargs)
    note_constants(tensor, made_from=(args, kwargs))


def _traced(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return record(function, *rebuilt((args, kwargs), lambda leaf: Body(leaf) if callable(leaf) else leaf))


@contextlib.contextmanager
def _control_dependencies(function: Any, /, control_inputs: Any) -> Iterator[None]:
    before = scope.controls
    scope.controls = [] if control_inputs is None else before + found_in(list(control_inputs), Symbol)
    try:
        yield
    finally:
        scope.controls = before


def _instead(replacement: Callable[..., Any]) -> Handler:
    return lambda function, /, *args, **kwargs: replacement(*args, **kwargs)


def _as_graph_iterator(method: Any, /, iterator: Any, *args: Any, **kwargs: Any) -> Any:
    return getattr(iterators.adopted(iterator), method.__name__)(*args, **kwargs)


_HANDLERS: dict[Any, Handler] = {
    **dict.fromkeys((ops.case, ops.cond, ops.switch_case, ops.while_loop, ops.foldl, ops.foldr, ops.scan), _traced),
    **dict.fromkeys((ops.map_fn, ops.vectorized_map, ragged.map_flat_values, sparse.map_values), _traced),
    **dict.fromkeys((ops.group, ops.no_op, io.matching_files, io.read_file), _later),
    control_flow.while_loop: _traced,
    ops.control_dependencies: _control_dependencies,
    ops.executing_eagerly: _instead(lambda: False),
    ops.is_symbolic_tensor: _instead(lambda tensor: isinstance(tensor, Symbol)),
    ops.get_static_value: lambda function, /, tensor, partial=False: (
        None if isinstance(tensor, Symbol) else function.__wrapped__(tensor)
    ),
    data.experimental.get_single_element: _instead(lambda dataset: dataset.get_single_element()),
    v1_iterators.make_one_shot_iterator: _instead(iterators.one_shot),
    v1_iterators.make_initializable_iterator: _instead(iterators.initializable),
    v1_iterators.Iterator.from_structure: _instead(iterators.reinitializable),
    v1_iterators.Iterator.from_string_handle: _instead(iterators.feedable),
}


def _hook(kind: type, names: str, handler: Handler) -> None:
    for name in names.split():
        method = deferring.deferrable(getattr(kind, name))
        _HANDLERS[method] = handler
        is_static = isinstance(inspect.getattr_static(kind, name), (staticmethod, classmethod))
        setattr(kind, name, staticmethod(method) if is_static else method)


def _hook_constructor(kind: Any, handler: Handler, always: bool = False) -> None:
    plain = kind.__new__

    @functools.wraps(kind.__init__)
    def new(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        outside = not scope.running and CURRENT.get() is None
        if outside and (found_in((args, kwargs), Symbol) or (always and (args or kwargs) and building())):
            return handler(cls, *args, **kwargs)
        return plain(cls) if plain is object.__new__ else plain(cls, *args, **kwargs)

    kind.__new__ = staticmethod(new)


@graphs.before_first_use.append
def _install() -> None:
    """Methods are hooked here, when the first graph is made, so that other programs do not pay for it."""
    from torchtfdata.keras.layers import Layer

    for name, _ in inspect.getmembers(data.Dataset, inspect.isfunction):
        if not name.startswith("_") and (handler := datasets.HANDLERS.get(name, datasets.build)):
            _hook(data.Dataset, name, handler)
    _hook_constructor(data.Dataset, datasets.build)
    _hook_constructor(sparse.SparseTensor, _later)
    _hook(sparse.SparseTensor, "__init__", _constant_sparse_tensor)
    _hook_constructor(ops.TensorArray, _later, always=True)
    _hook(data.Iterator, "get_next get_next_as_optional", _as_graph_iterator)
    operators = (*OPERATORS, *(f"i{name}" for name in BINARY), "eq", "ne")  # Their shortcuts pass by `@op`.
    _hook(Tensor, " ".join(f"__{name}__" for name in operators), _now_if_constant)
    _hook(Layer, "__call__", _now_if_constant)
    _hook(ops.Variable, "assign assign_add assign_sub read_value value", _later)
    _hook(random.Generator, "binomial make_seeds normal truncated_normal uniform uniform_full_int", _later)
    _hook(experimental.MutableHashTable, "export insert lookup remove size", _later)
    _hook(experimental.DenseHashTable, "lookup", _later)
    kind: Any
    for kind in (Tensor, String, StringArray, Composite):
        kind.eval = evaluate
    for kind in (StaticHashTable, StaticVocabularyTable):
        kind.initializer = property(lambda table: ops.no_op())
    deferring.recorder = _offer
