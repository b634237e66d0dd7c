"""Calls of `Dataset` methods in a graph. A dataset that depends on no symbol is an ordinary one."""

from __future__ import annotations

import inspect
from typing import Any

from torchtfdata._ops.arrays.kinds import Variable
from torchtfdata._values.call import probe_size
from torchtfdata._values.elements import to_element
from torchtfdata._values.specs import DatasetSpec, TensorSpec, type_spec_from_value
from torchtfdata.compat.v1._graph import samples
from torchtfdata.compat.v1._graph.graphs import get_default_graph, running
from torchtfdata.compat.v1._graph.nodes import Body, found_in, record
from torchtfdata.compat.v1._graph.symbols import DatasetSymbol, NoValueError, Symbol

_KEY = TensorSpec((), "int64")


def build(method: Any, /, *args: Any, **kwargs: Any) -> Any:
    if found_in((args, kwargs), (Symbol, Body, Variable)):
        return record(method, args, kwargs, otherwise=DatasetSymbol)
    with running():
        return method(*args, **kwargs)


def _with_functions(method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For a method whose functions may use symbols from outside. Only one that does is replaced by its trace."""
    call = inspect.signature(method).bind(*args, **kwargs)
    dataset = call.arguments["self"]
    if get_default_graph()._size:  # Otherwise there is no symbol.
        for parameter, function in call.arguments.items():
            if callable(function) and (body := _traced(function, parameter, dataset)).captured:
                call.arguments[parameter] = body
    return build(method, *call.args, **call.kwargs)


def _traced(function: Any, parameter: str, dataset: Any) -> Body:
    body, arguments = Body(function, for_elements=True), {}
    try:
        with running():
            whole = DatasetSpec.from_value(dataset)
        spec = {"reduce_func": (_KEY, whole), "window_size_func": _KEY}.get(parameter, whole.element_spec)
        for size in samples.SIZES:
            with samples.probe(size):
                arguments[size] = samples.made_up(spec if type(spec) is tuple else (spec,))
        body.trace(arguments)
    except Exception:
        if body.captured:
            raise
    return body


def _apply(method: Any, /, dataset: Any, transformation_func: Any) -> Any:
    try:
        return method.__wrapped__(dataset, transformation_func)
    except NoValueError:  # It does more than call methods.
        if not isinstance(dataset, Symbol):
            raise
        return build(method, dataset, transformation_func)


def _shard(method: Any, /, dataset: Any, *args: Any, **kwargs: Any) -> Any:
    def shard(dataset: Any, *args: Any, **kwargs: Any) -> Any:
        return dataset if probe_size() else method(dataset, *args, **kwargs)  # A made-up index is too large.

    return build(shard, dataset, *args, **kwargs)


def _get_single_element(method: Any, /, dataset: Any, name: str | None = None) -> Any:
    with running():
        spec = dataset.element_spec
    return record(samples.unless_probing(method, spec), [dataset], name=name)


def _reduce(method: Any, /, dataset: Any, initial_state: Any, reduce_func: Any, name: str | None = None) -> Any:
    def reduce(dataset: Any, state: Any) -> Any:
        if probe_size():
            return samples.made_up(type_spec_from_value(to_element(state)))
        return method(dataset, state, reduce_func)

    return record(reduce, [dataset, initial_state], name=name)


# What takes a method's call, if not `build`. None marks a method that is no part of a graph.
HANDLERS: dict[str, Any] = {
    **dict.fromkeys(("filter", "flat_map", "group_by_window", "interleave", "map", "take_while"), _with_functions),
    **dict.fromkeys(("filter_with_legacy_function", "map_with_legacy_function"), _with_functions),
    **dict.fromkeys(("as_numpy_iterator", "explain", "load_state_dict", "options", "save", "set_epoch", "state_dict")),
    **dict.fromkeys(("make_initializable_iterator", "make_one_shot_iterator", "wrap")),
    "apply": _apply,
    "get_single_element": _get_single_element,
    "reduce": _reduce,
    "shard": _shard,
}
