"""What `iter(dataset)` and `as_numpy_iterator` return."""

from __future__ import annotations

import collections.abc
from collections.abc import Mapping
from typing import Any

from torchtfdata._pipeline.blocks.stage import StagedDataset
from torchtfdata._pipeline.engine.iteration import Pass, Pipeline
from torchtfdata._values import nest
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import convert
from torchtfdata._values.errors import InvalidArgumentError, OutOfRangeError
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import DatasetSpec, TypeSpec, type_spec_from_value

_NOTHING = object()


class Optional:
    """An element or its absence.

    >>> maybe = iter(tf.data.Dataset.range(0)).get_next_as_optional()
    >>> bool(maybe.has_value())
    False
    """

    def __init__(self, value: Any, spec: collections.abc.Callable[[], Any]) -> None:
        self._value, self._spec = value, spec

    @staticmethod
    def from_value(value: Any) -> Optional:
        value = nest.map_leaves(
            lambda leaf: publish(convert(leaf)) if isinstance(leaf, (list, int, float, str)) else leaf, value
        )
        return Optional(value, lambda: type_spec_from_value(value))

    @staticmethod
    def empty(element_spec: Any) -> Optional:
        return Optional(_NOTHING, lambda: element_spec)

    @property
    def element_spec(self) -> Any:
        return self._spec()

    def has_value(self, name: str | None = None) -> Any:
        return publish(convert(self._value is not _NOTHING))

    def get_value(self, name: str | None = None) -> Any:
        if self._value is _NOTHING:
            raise InvalidArgumentError("the optional holds no value")
        return self._value


class IteratorSpec(TypeSpec):
    """The type of an iterator."""

    def __init__(self, element_spec: Any) -> None:
        self.element_spec = element_spec
        self.shape = DatasetSpec(element_spec).shape

    def _kind(self) -> tuple[Any, ...]:
        return (self.element_spec,)

    @staticmethod
    def from_value(value: Iterator) -> IteratorSpec:
        return IteratorSpec(value.element_spec)


class Iterator(collections.abc.Iterator[Any]):
    """One pass over a dataset. After an element's error it goes on with the next element."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._stage = pipeline.stage
        self._pass = Pass(pipeline)

    def __next__(self) -> Any:
        return next(self._pass)

    def next(self) -> Any:
        return next(self)

    @property
    def element_spec(self) -> Any:
        return self._stage.spec

    def get_next(self, name: str | None = None) -> Any:
        """The next element; `OutOfRangeError` at the end."""
        element = next(self, _NOTHING)
        if element is _NOTHING:
            raise OutOfRangeError("the iterator has reached the end of the dataset")
        return element

    def get_next_as_optional(self) -> Optional:
        return Optional(next(self, _NOTHING), lambda: self.element_spec)

    def state_dict(self) -> dict[str, Any]:
        """Where the pass stands, as plain data of a few kilobytes.

        >>> ds = tf.data.Dataset.range(9).shuffle(9)
        >>> first = iter(ds)
        >>> _ = next(first)
        >>> second = iter(ds)
        >>> second.load_state_dict(first.state_dict())
        >>> list(first) == list(second)
        True
        """
        return self._pass.state_dict()

    def load_state_dict(self, state: Mapping[str, Any], restart_pass: bool = False) -> None:
        """Goes on from `state`, and makes the dataset's next epoch the one after it.

        Args:
            state: From the same pipeline over the same files.
            restart_pass: Reads the saved epoch again from its start. That works with any number of readers.
        """
        self._pass.load_state_dict(state, restart_pass)


def _as_numpy(leaf: Any) -> Any:
    if isinstance(leaf, StagedDataset):
        raise TypeError("as_numpy_iterator cannot convert a dataset inside an element")
    if isinstance(leaf, SparseTensor):
        return SparseTensorValue(*map(_as_numpy, (leaf.indices, leaf.values, leaf.dense_shape)))
    return None if leaf is None else publish(leaf).numpy()


SparseTensorValue = collections.namedtuple("SparseTensorValue", "indices values dense_shape")


class NumpyIterator(collections.abc.Iterator[Any]):
    """Yields a dataset's elements as NumPy arrays, NumPy scalars and `bytes`."""

    def __init__(self, dataset: Any) -> None:
        self._iterator = iter(dataset)

    def __next__(self) -> Any:
        return nest.map_leaves(_as_numpy, next(self._iterator))

    def next(self) -> Any:
        return next(self)

    def state_dict(self) -> dict[str, Any]:
        return self._iterator.state_dict()

    def load_state_dict(self, state: Mapping[str, Any], restart_pass: bool = False) -> None:
        self._iterator.load_state_dict(state, restart_pass)

    save, restore = state_dict, load_state_dict
