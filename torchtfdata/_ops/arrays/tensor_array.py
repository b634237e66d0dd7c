"""`tf.TensorArray`."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import check
from torchtfdata._ops.arrays.creation import convert_to_tensor, zeros
from torchtfdata._ops.arrays.joining import concat, split, stack, unstack
from torchtfdata._values.call import CURRENT, Call, probe_size
from torchtfdata._values.chunks.columns import Listed, Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import require, stacked_ints
from torchtfdata._values.composite import Opaque, publish
from torchtfdata._values.convert import as_int, as_ints, placeholder
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import OutOfRangeError
from torchtfdata._values.memory import NUMPY_TYPES
from torchtfdata._values.shapes import TensorShape

_asking: ContextVar[Any] = ContextVar("torchtfdata_array_shapes", default=None)  # The program that is being probed.


class TensorArray(Opaque):
    """A list of tensors of one dtype, for loops to fill. Places that were never written read as zeros.

    As in TensorFlow, `write` returns the array to go on with: in a map function a new one. Outside those,
    `read` empties the place, unless `clear_after_read=False`.

    >>> tf.TensorArray(tf.float32, size=0, dynamic_size=True).write(1, 5.0).stack()
    tensor([0., 5.])
    """

    _site: tuple[str, int]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        call, frame = CURRENT.get(), sys._getframe(1)
        site = frame.f_code.co_filename, frame.f_lineno
        if call and call.tracer and (args or kwargs):
            return _new(args, kwargs, site)
        made = super().__new__(cls)
        made._site = site
        return made

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: None = None,
        flow: None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if size is None or handle is not None or flow is not None:
            raise ValueError("a TensorArray needs a size; handle and flow are not offered")
        self.dtype = as_dtype(dtype)
        self.dynamic_size = bool(dynamic_size)
        self.element_shape = TensorShape(element_shape)
        self._same_shapes = infer_shape
        self._clears = clear_after_read is not False
        self._items: Sequence[Any] = (None,) * as_int(size)
        self._cleared: frozenset[int] = frozenset()

    def _with(self, items: Sequence[Any], cleared: frozenset[int]) -> TensorArray:
        changed = self
        if CURRENT.get() is not None:
            changed = object.__new__(TensorArray)
            changed.__dict__ = self.__dict__.copy()
        changed._items, changed._cleared = items, cleared
        return changed

    @op(vmap=False)
    def size(self, name: str | None = None) -> Any:
        return convert_to_tensor(len(self._items))

    def _place(self, index: Any, may_grow: bool) -> int:
        place = as_int(index)
        if place < 0 or (place >= len(self._items) and not may_grow and not probe_size()):
            raise OutOfRangeError(f"index {place} is out of range for a TensorArray of size {len(self._items)}")
        return place

    @op(vmap=False)
    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        call = CURRENT.get()
        if type(value) is not torch.Tensor or value.dtype is not self.dtype.torch_dtype:
            value = convert_to_tensor(value, dtype_hint=self.dtype)
            check(value.dtype == self.dtype, "cannot write {} to a TensorArray of {}", value.dtype, self.dtype.name)
        if call is None or not (call.probe or tuple.__eq__(self.element_shape, value.shape)):
            self.element_shape.assert_is_compatible_with(value.shape)
            # A traced TensorArray takes tensors whose unknown axes differ.
            if self._same_shapes and call is None:
                self.element_shape = TensorShape(value.shape)
        if call is not None and len(seen := self._shapes_written(call)) < 2:
            seen.add(tuple(value.shape))
        place, items = self._place(index, self.dynamic_size), self._items
        if place == len(items):
            return self._with((*items, value), self._cleared)
        items = (*items[:place], *[None] * (place - len(items)), value, *items[place + 1 :])
        return self._with(items, self._cleared - {place})

    def _appended(self, row: np.ndarray) -> TensorArray | None:
        """A quick `write` of a row like the last. It stays an array: thousands of tensors keep the collector busy."""
        last = self._items[-1] if self.dynamic_size and self._items else None
        if last is None or last.shape != row.shape or row.dtype.type is not NUMPY_TYPES.get(self.dtype.torch_dtype):
            return None
        return self._with((*self._items, row), self._cleared)

    def _shapes_written(self, call: Call) -> set[tuple[int, ...]]:
        """To the arrays that this line of a map function has made, for any element."""
        program = _asking.get() or call.program
        return set() if program is None else program.array_shapes.setdefault((self._site, self.dtype), set())

    def _traced_shape(self) -> TensorShape | None:
        """TensorFlow knows it from a `write` that it has traced, even if that never runs for this element."""
        if (call := CURRENT.get()) is None or call.program is None:
            return None
        if not (seen := self._shapes_written(call)) and call.program.probe is not None:
            token = _asking.set(call.program)
            with contextlib.suppress(Exception):  # Then nothing tells.
                call.program.probe()
            _asking.reset(token)
        return TensorShape(min(seen)) if len(seen) == 1 else None

    def _item(self, place: int) -> Any:
        check(place not in self._cleared, "index {} was cleared by a read; pass clear_after_read=False", place)
        if place < len(self._items) and self._items[place] is not None:
            return torch.from_numpy(item) if type(item := self._items[place]) is np.ndarray else item
        written: Any = next((item.shape for item in self._items if item is not None), self.element_shape)
        if not (TensorShape(written).is_fully_defined() or probe_size()):
            written = self._traced_shape()
        if written is None:
            raise ValueError(f"index {place} was never written, and its shape is unknown; pass element_shape")
        return zeros([size or 0 for size in written] if written else [], self.dtype)

    @op(vmap=False)
    def read(self, index: Any, name: str | None = None) -> Any:
        place = self._place(index, False)
        item = self._item(place)
        if self._clears and CURRENT.get() is None:
            self._cleared |= {place}
        return item

    @op(vmap=False)
    def gather(self, indices: Any, name: str | None = None) -> Any:
        return self._stacked([self._item(self._place(index, False)) for index in as_ints(indices)])

    def _stacked(self, items: list[Any]) -> Any:
        return stack(items) if items else self._empty(self.element_shape)

    def _all(self) -> list[Any]:
        return [self._item(at) if item is None or self._cleared else item for at, item in enumerate(self._items)]

    def _empty(self, inner: TensorShape) -> Any:
        return zeros([0, *(inner if inner.is_fully_defined() else ())], self.dtype)

    @op(vmap=False)
    def stack(self, name: str | None = None) -> Any:
        if np.ndarray in map(type, self._items) and not self._cleared:
            with contextlib.suppress(TypeError, ValueError, RuntimeError):  # The usual way says what is wrong.
                rows = [x if type(x) is np.ndarray else torch.Tensor.numpy(x) for x in self._items]
                return torch.from_numpy(np.array(rows))
        return self._loosened(self._stacked(self._all()), self.dynamic_size)

    @op(vmap=False)
    def concat(self, name: str | None = None) -> Any:
        items = self._all()
        return self._loosened(concat(items, 0) if items else self._empty(self.element_shape[1:]), True)

    def _loosened(self, whole: Any, varies: bool) -> Any:
        return publish(placeholder(self.dtype, [None, *whole.shape[1:]])) if varies and probe_size() else whole

    @op(vmap=False)
    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        rows = zip(as_ints(indices), unstack(convert_to_tensor(value, dtype_hint=self.dtype)))
        return functools.reduce(lambda array, pair: array.write(*pair), rows, self)

    @op(vmap=False)
    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        return self._refilled(unstack(convert_to_tensor(value, dtype_hint=self.dtype)))

    @op(vmap=False)
    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        return self._refilled(split(convert_to_tensor(value, dtype_hint=self.dtype), as_ints(lengths)))

    def _refilled(self, items: list[Any]) -> TensorArray:
        if len(items) > len(self._items) and not self.dynamic_size and not probe_size():
            raise ValueError(f"{len(items)} tensors do not fit in a TensorArray of size {len(self._items)}")
        return self._with(items, frozenset())

    def identity(self) -> TensorArray:
        return self

    def mark_used(self) -> None:
        """Silences a warning in TensorFlow; there is none here."""

    @op(vmap=False)
    def close(self, name: str | None = None) -> None:
        self._with((), frozenset())


@chunk_rule(TensorArray.size)
def _size_chunk(arrays: Any, name: Any = None) -> Any:
    require(type(arrays) is Listed)
    return Stacked(torch.from_numpy(np.array([len(array._items) for array in arrays.items], np.int32)))


@chunk_rule(TensorArray.write)
def _write_chunk(arrays: Any, index: Any, value: Any, name: Any = None) -> Any:
    """For arrays that grow by one. What holds for the first value holds for all."""
    require(type(arrays) is Listed and type(value) is Stacked and type(value.values) is torch.Tensor)
    first, rows = arrays.items[0], value.rows()
    require(stacked_ints(index).tolist() == [len(array._items) for array in arrays.items])
    require(len({(id(x.dtype), id(x.element_shape), x.dynamic_size, x._site) for x in arrays.items}) == 1)
    TensorArray.write.operation.function(first, len(first._items), rows[0])  # type: ignore[attr-defined]
    return Listed([array._with((*array._items, row), array._cleared) for array, row in zip(arrays.items, rows)])


@op(vmap=False)
def _new(args: Any, kwargs: Any, site: tuple[str, int]) -> TensorArray:
    made = TensorArray(*args, **kwargs)
    made._site = site
    return made
