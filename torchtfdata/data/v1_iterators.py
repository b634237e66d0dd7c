"""TensorFlow 1's iterators in eager form, where a call does at once what a session would run."""

from __future__ import annotations

import secrets
import weakref
from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._values import nest
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import convert
from torchtfdata._values.deferring import deferrable
from torchtfdata._values.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from torchtfdata._values.processes import new_lock
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import SparseTensorSpec, TensorSpec, TypeSpec
from torchtfdata._values.strings import String
from torchtfdata.data import iterators
from torchtfdata.data.arguments import stage_argument

_BY_HANDLE: weakref.WeakValueDictionary[bytes, Iterator] = weakref.WeakValueDictionary()


def get_structure(dataset_or_iterator: Any) -> Any:
    """The `element_spec` of a dataset or an iterator."""
    if not hasattr(type(dataset_or_iterator), "element_spec"):
        raise TypeError(f"expected a Dataset or an Iterator, but got {type(dataset_or_iterator).__name__}")
    return dataset_or_iterator.element_spec


def get_output_types(dataset_or_iterator: Any) -> Any:
    """The dtype of each part of an element."""
    return nest.map_leaves(lambda spec: getattr(spec, "dtype", spec), get_structure(dataset_or_iterator))


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    """The `TensorShape` of each part of an element."""
    return nest.map_leaves(lambda spec: spec.shape, get_structure(dataset_or_iterator))


def get_output_classes(dataset_or_iterator: Any) -> Any:
    """`torch.Tensor` or `SparseTensor` for each part of an element, and the spec itself for any other kind."""
    classes = {TensorSpec: torch.Tensor, SparseTensorSpec: SparseTensor}
    return nest.map_leaves(lambda spec: classes.get(type(spec), spec), get_structure(dataset_or_iterator))


def _spec_from_parts(types: Any, shapes: Any, classes: Any) -> Any:
    def leaves(parts: Any) -> list[Any]:
        return [None] * len(nest.flatten(types)) if parts is None else nest.flatten_up_to(types, parts)

    def spec(dtype: Any, shape: Any, kind: Any) -> Any:
        if isinstance(kind, TypeSpec) or isinstance(dtype, TypeSpec):
            return kind or dtype
        if kind is RaggedTensor:
            raise TypeError("the output class of a ragged tensor is its RaggedTensorSpec")
        return (SparseTensorSpec if kind is SparseTensor else TensorSpec)(shape, dtype)

    return nest.pack(types, map(spec, nest.flatten(types), leaves(shapes), leaves(classes)))


def check_fit(expected: Any, found: Any) -> None:
    if nest.outline(expected) != nest.outline(found):
        raise ValueError(f"the iterator's elements are like {nest.sketch(expected)}, not {nest.sketch(found)}")
    for wanted, actual in zip(nest.flatten(expected), nest.flatten(found)):
        if not wanted.is_compatible_with(actual):
            raise TypeError(f"the iterator takes {wanted}, but the dataset holds {actual}")


class Iterator(iterators.Iterator):
    """An iterator that can be started again, on one dataset or on several of one structure.

    >>> iterator = tf.compat.v1.data.Iterator.from_structure(tf.int64)
    >>> train, test = (iterator.make_initializer(tf.data.Dataset.range(n, 9)) for n in (0, 7))
    >>> test()
    >>> int(iterator.get_next())
    7
    """

    def __init__(self, spec: Callable[[], Any], dataset: Any = None) -> None:
        self._spec, self._dataset = spec, dataset
        self._current: iterators.Iterator | None = None
        self._handle = String(f"iterator-{secrets.token_hex(8)}".encode())
        self._turn = new_lock()

    def __next__(self) -> Any:
        with self._turn:  # Threads may share a session.
            return super().__next__()

    @staticmethod
    @deferrable
    def from_structure(
        output_types: Any, output_shapes: Any = None, shared_name: str | None = None, output_classes: Any = None
    ) -> Iterator:
        """An iterator with no dataset yet; `make_initializer` gives it one."""
        refuse_sharing(shared_name)
        spec = _spec_from_parts(output_types, output_shapes, output_classes)
        return Iterator(lambda: spec)

    @staticmethod
    @deferrable
    def from_string_handle(
        string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """Reads from the iterator whose handle it is given, where that one stands.

        To switch, pass a function without arguments: it is asked for the handle at each step.

        >>> numbers = tf.data.Dataset.range(5).make_one_shot_iterator()
        >>> fed = tf.compat.v1.data.Iterator.from_string_handle(numbers.string_handle(), tf.int64)
        >>> int(fed.get_next()), int(numbers.get_next())
        (0, 1)
        """
        return _Feedable(_spec_from_parts(output_types, output_shapes, output_classes), string_handle)

    @property
    def initializer(self) -> Callable[[], None]:
        """Call it to start a pass over the iterator's dataset."""
        if self._dataset is None:
            raise ValueError("this iterator has no initializer; make_initializable_iterator makes one that has")
        return lambda: self._start(self._dataset)

    def make_initializer(self, dataset: Any, name: str | None = None) -> Callable[[], None]:
        """A function that starts this iterator on a new pass over `dataset`."""
        check_fit(self.element_spec, stage_argument(dataset, "dataset").spec)
        return lambda: self._start(dataset)

    def string_handle(self, name: str | None = None) -> String:
        """Names this iterator for `from_string_handle`, while the iterator or this very handle is kept."""
        _BY_HANDLE[bytes(self._handle)] = self
        handle = _Handle(self._handle)
        handle.iterator = self
        return handle

    def _start(self, dataset: Any) -> None:
        self._current = iter(dataset)

    @property
    def _pass(self) -> Any:  # type: ignore[override]
        if self._current is None:
            raise FailedPreconditionError("the iterator has not been initialised: run its initializer first")
        return self._current._pass

    @property
    def element_spec(self) -> Any:
        return self._spec()

    output_types = property(get_output_types)
    output_shapes = property(get_output_shapes)
    output_classes = property(get_output_classes)


class _Handle(String):
    iterator: Iterator


class _Feedable(Iterator):
    def __init__(self, spec: Any, handle: Any) -> None:
        super().__init__(lambda: spec)
        self._feed = handle
        self._checked: weakref.WeakSet[Iterator] = weakref.WeakSet()

    def _target(self) -> Iterator:
        handle = bytes(publish(convert(self._feed() if callable(self._feed) else self._feed)))
        if (target := _BY_HANDLE.get(handle)) is None:
            raise NotFoundError(f"no live iterator has the handle {handle!r}")
        if target not in self._checked:
            try:
                check_fit(self.element_spec, target.element_spec)
            except (TypeError, ValueError) as error:
                raise InvalidArgumentError(str(error)) from None
            self._checked.add(target)
        return target

    def __next__(self) -> Any:
        return next(self._target())

    def _start(self, dataset: Any) -> None:
        self._target()._start(dataset)

    @property
    def _pass(self) -> Any:  # type: ignore[override]
        return self._target()._pass


def refuse_sharing(shared_name: str | None) -> None:
    if shared_name:
        raise NotImplementedError("shared_name is not offered, as sessions share nothing: share the session itself")


@deferrable
def make_one_shot_iterator(dataset: Any) -> Iterator:
    """An iterator over one pass, which needs no initialising."""
    stage = stage_argument(dataset, "dataset")
    iterator = Iterator(lambda: stage.spec)
    iterator._start(dataset)
    return iterator


@deferrable
def make_initializable_iterator(dataset: Any, shared_name: str | None = None) -> Iterator:
    """An iterator that starts a pass each time its `initializer` is called."""
    refuse_sharing(shared_name)
    stage = stage_argument(dataset, "dataset")
    return Iterator(lambda: stage.spec, dataset)
