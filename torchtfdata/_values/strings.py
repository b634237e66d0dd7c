"""String tensors: a `bytes` subclass for scalars, and spans of one buffer for arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from torchtfdata._values import dtypes
from torchtfdata._values.shapes import TensorShape, known_shape
from torchtfdata._values.spans import joined_items, joined_spans

# Up to this many bytes of buffer per string, copying all of it beats making a memoryview for each.
_COPY_PER_STRING = 1024


class _StringHabits:
    """What scalars and arrays share. Their operators are in `operators.py`."""

    __slots__ = ()
    dtype = dtypes.string
    shape: Any
    __array_ufunc__ = None  # NumPy operands defer to our operators.

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        self.shape.assert_is_compatible_with(shape)

    def to(self, *args: Any, **kwargs: Any) -> Any:
        """Strings stay on the host."""
        return self

    cpu = cuda = pin_memory = to


class String(_StringHabits, bytes):
    """A scalar string tensor.

    >>> name = String(b"cat")
    >>> name.numpy(), name.dtype, bool(name == "cat")
    (b'cat', tf.string, True)
    """

    __slots__ = ()
    shape = known_shape(())
    ndim = 0

    def numpy(self) -> bytes:
        return bytes(self)

    def __fspath__(self) -> bytes:
        return bytes(self)


class StringArray(_StringHabits):
    """An array of strings with no Python object per string.

    String `i` is `data[starts[i] : starts[i] + lengths[i]]`. `starts` and `lengths` are int64
    arrays of the tensor's shape, so slicing and gathering move no bytes. `data`, a flat uint8
    array, is never changed. Inside operations the rank may be 0; users get a `String` then.
    """

    __slots__ = ("data", "lengths", "starts")
    __getitem__: Any

    def __init__(self, data: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> None:
        self.data = data
        self.starts = np.asarray(starts)
        self.lengths = np.asarray(lengths)

    @classmethod
    def from_packed(cls, data: Any, lengths: np.ndarray) -> StringArray:
        """From strings that lie end to end in the buffer `data`."""
        lengths = np.asarray(lengths, np.int64)
        starts = lengths.cumsum().reshape(lengths.shape) - lengths
        return cls(np.frombuffer(data, np.uint8), starts, lengths)

    @classmethod
    def from_list(cls, items: Sequence[bytes] | np.ndarray, shape: Sequence[int] | None = None) -> StringArray:
        """From a flat sequence of `bytes`."""
        data, lengths = joined_items(items)
        return cls.from_packed(data, lengths if shape is None else lengths.reshape(tuple(shape)))

    @classmethod
    def full(cls, shape: Sequence[int], item: bytes = b"") -> StringArray:
        sizes = tuple(shape)
        if not sizes:
            return cls(np.frombuffer(item, np.uint8), np.array(0, np.int64), np.array(len(item), np.int64))
        return cls(np.frombuffer(item, np.uint8), np.zeros(sizes, np.int64), np.full(sizes, len(item), np.int64))

    @classmethod
    def concatenate(cls, arrays: Iterable[StringArray], axis: int = 0) -> StringArray:
        parts = [array.packed() for array in arrays]
        bases = np.cumsum([0] + [len(part.data) for part in parts])
        return cls(
            np.concatenate([part.data for part in parts]),
            np.concatenate([part.starts + base for part, base in zip(parts, bases)], axis),
            np.concatenate([part.lengths for part in parts], axis),
        )

    @property
    def shape(self) -> TensorShape:  # type: ignore[override]
        return known_shape(self.starts.shape)

    @property
    def ndim(self) -> int:
        return self.starts.ndim

    def numel(self) -> int:
        return self.starts.size

    def reshape(self, shape: Any) -> StringArray:
        return StringArray(self.data, self.starts.reshape(shape), self.lengths.reshape(shape))

    def select(self, key: Any) -> StringArray:
        """NumPy indexing; the result stays an array even at rank 0."""
        return StringArray(self.data, self.starts[key], self.lengths[key])

    def take(self, positions: np.ndarray) -> StringArray:
        """The strings at flat `positions`, in the shape of `positions`."""
        return self.reshape(-1).select(positions)

    def packed(self) -> StringArray:
        """The same strings end to end in a buffer that holds nothing else."""
        if self.starts.size == 1 and self.lengths.item() == len(self.data):
            return self
        starts, lengths = self.starts.reshape(-1), self.lengths.reshape(-1)
        if lengths.sum() == len(self.data) and (starts == lengths.cumsum() - lengths).all():
            return self
        return StringArray.from_packed(joined_spans(self.data, starts, lengths), self.lengths)

    def views(self) -> list[memoryview]:
        """The strings in row-major order, uncopied."""
        data, starts = self.data.data, self.starts.reshape(-1)
        return [data[a:b] for a, b in zip(starts.tolist(), (starts + self.lengths.reshape(-1)).tolist())]

    def flat_list(self) -> list[bytes]:
        """The strings in row-major order."""
        if self.starts.size == 1:
            return [self.item()]
        if len(self.data) > _COPY_PER_STRING * self.starts.size:
            return [view.tobytes() for view in self.views()]
        data, starts = self.data.tobytes(), self.starts.reshape(-1)
        return [data[a:b] for a, b in zip(starts.tolist(), (starts + self.lengths.reshape(-1)).tolist())]

    def item(self) -> bytes:
        start = self.starts.item()
        return self.data[start : start + self.lengths.item()].tobytes()

    def tolist(self) -> Any:
        return self.__array__().tolist()

    def numpy(self) -> Any:
        """An object array of `bytes`: NumPy's own `S` type would drop trailing zero bytes."""
        return self.__array__()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = np.empty(self.starts.size, object)
        array[:] = self.flat_list()
        return array.reshape(self.starts.shape).astype(dtype or object, copy=False)

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[Any]:
        if self.ndim == 1:
            return map(String, self.views())
        return (self.select(row) for row in range(len(self)))

    def __repr__(self) -> str:
        return f"StringArray({np.array2string(self.__array__(), separator=', ', prefix='StringArray(')})"

    def __reduce__(self) -> tuple[Any, ...]:
        return StringArray.from_packed, (self.packed().data.tobytes(), self.lengths)
