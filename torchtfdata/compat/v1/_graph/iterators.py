"""TensorFlow 1's iterators in a graph. Each session keeps an eager iterator for each, and their nodes drive it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from torchtfdata._values import nest
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.composite import publish
from torchtfdata._values.strings import String
from torchtfdata.compat.v1._graph import samples
from torchtfdata.compat.v1._graph.graphs import running
from torchtfdata.compat.v1._graph.nodes import found_in, needed_for, record
from torchtfdata.compat.v1._graph.placeholders import unfed
from torchtfdata.compat.v1._graph.sessions import RUNNING
from torchtfdata.compat.v1._graph.symbols import NoValueError, Symbol
from torchtfdata.data import Dataset, v1_iterators
from torchtfdata.data.iterators import Optional
from torchtfdata.data.readers import STRINGS


class Iterator(v1_iterators.Iterator):
    """Args:
    spec: Of its elements.
    find: Gives the eager iterator during a run, from the values of `inputs`.
    dataset: What `initializer` starts.
    """

    def __init__(self, spec: Any, find: Callable[..., Any], *inputs: Any, dataset: Any = None) -> None:
        super().__init__(lambda: spec, dataset)
        self._inputs = inputs

        def with_iterator(function: Callable[..., Any], spec: Any) -> Callable[..., Any]:
            def call(inputs: Any, *args: Any) -> Any:
                with running():
                    return function(find(*inputs), *args)

            call.__name__ = function.__name__
            return samples.unless_probing(call, spec)

        self._next = with_iterator(_get_next, spec)
        self._optional = with_iterator(_get_next_as_optional, spec)
        self._initialize = with_iterator(_make_iterator, None)
        self._string_handle = with_iterator(_string_handle, STRINGS)

    def get_next(self, name: str | None = None) -> Any:
        return record(self._next, [self._inputs], name=name)

    def get_next_as_optional(self) -> Any:
        @has_effects
        def optional(inputs: Any) -> Optional:
            found = self._optional(inputs)
            return Optional.from_value(found) if probe_size() else found

        return record(optional, [self._inputs])

    @functools.cached_property
    def initializer(self) -> Any:  # type: ignore[override]
        if self._dataset is None:
            raise ValueError("this iterator has no initializer; make_initializable_iterator makes one that has")
        return self.make_initializer(self._dataset)

    def make_initializer(self, dataset: Any, name: str | None = None) -> Any:
        v1_iterators.check_fit(self.element_spec, _spec_of(dataset))
        return record(self._initialize, [self._inputs, dataset], name=name, otherwise=Symbol)

    def string_handle(self, name: str | None = None) -> Any:
        return record(self._string_handle, [self._inputs], name=name)

    @property
    def _pass(self) -> Any:  # type: ignore[override]
        raise NoValueError("this iterator belongs to a graph: give what its get_next() returns to Session.run")


def _get_next(iterator: Any) -> Any:
    return nest.map_leaves(publish, iterator.get_next())


def _get_next_as_optional(iterator: Any) -> Optional:
    found = iterator.get_next_as_optional()
    return Optional.from_value(nest.map_leaves(publish, found.get_value())) if found.has_value() else found


def _make_iterator(iterator: Any, dataset: Any) -> None:
    iterator._start(_rewound(dataset))


def _rewound(dataset: Any) -> Any:
    """In a graph, all iterators get one order from a seeded shuffle. Splits by `take` and `skip` rely on that."""
    for seed in dataset._stage.seeds:
        if seed.given or RUNNING.get().graph.seed is not None:
            seed.epoch = 0
    return dataset


def _string_handle(iterator: Any) -> String:
    return String(iterator.string_handle())


def _spec_of(dataset: Any) -> Any:
    if not isinstance(dataset, Dataset):
        raise TypeError(f"dataset must be a Dataset, but is {type(dataset).__name__}")
    with running():
        return dataset.element_spec


def _one_for_each_session(make: Callable[[], Any]) -> Callable[[], Any]:
    def find() -> Any:
        kept = RUNNING.get()._iterators
        return kept[find] if find in kept else kept.setdefault(find, make())

    return find


def _unstarted(spec: Any, dataset: Any = None) -> Iterator:
    return Iterator(spec, _one_for_each_session(lambda: v1_iterators.Iterator(lambda: spec)), dataset=dataset)


def one_shot(dataset: Any) -> Iterator:
    if any(node.function is unfed for node in needed_for(found_in(dataset, Symbol), {})):
        raise ValueError("a one-shot iterator cannot be fed, but its dataset uses a placeholder: make it initializable")

    def start() -> Any:
        return v1_iterators.make_one_shot_iterator(_rewound(RUNNING.get()._computed(dataset, {})))

    return Iterator(_spec_of(dataset), _one_for_each_session(start))


def initializable(dataset: Any, shared_name: str | None = None) -> Iterator:
    v1_iterators.refuse_sharing(shared_name)
    iterator = _unstarted(_spec_of(dataset), dataset)
    _ = iterator.initializer  # The graph may be finalized by the time that it is asked for.
    return iterator


def reinitializable(*args: Any, **kwargs: Any) -> Iterator:
    with running():
        return _unstarted(v1_iterators.Iterator.from_structure(*args, **kwargs).element_spec)


def feedable(string_handle: Any, *args: Any, **kwargs: Any) -> Iterator:
    def find(handle: Any) -> Any:
        return v1_iterators.Iterator.from_string_handle(handle, *args, **kwargs)

    with running():
        return Iterator(find(b"").element_spec, find, string_handle)


def adopted(iterator: Any) -> Iterator:
    """An iterator that was made outside the graph. All sessions share its position."""
    with running():
        return Iterator(iterator.element_spec, lambda: iterator)
