"""`TensorShape`: a tuple of sizes, some of which may be unknown."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from torchtfdata._values.dtypes import torch_is_asking


class Dimension:
    """An axis's size with a `value`, as in `TensorShape.dims`. A known one is an `int`.

    >>> tf.TensorShape([None, 3]).dims[1].value, (tf.compat.v1.Dimension(None) * 2).value
    (3, None)
    """

    value: int | None = None

    def __new__(cls, value: Any) -> Dimension:
        size = TensorShape([value]).as_list()[0]
        return object.__new__(_UnknownSize) if size is None else int.__new__(_KnownSize, size)

    def is_compatible_with(self, other: Any) -> bool:
        return TensorShape([self]).is_compatible_with([other])

    def assert_is_compatible_with(self, other: Any) -> None:
        TensorShape([self]).assert_is_compatible_with([other])

    def merge_with(self, other: Any) -> Dimension:
        return Dimension(TensorShape([self]).merge_with([other])[0])

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dimension, (self.value,)


class _KnownSize(Dimension, int):
    @property
    def value(self) -> int:  # type: ignore[override]
        return int(self)


class _UnknownSize(Dimension):
    def __bool__(self) -> bool:
        return False

    def __index__(self) -> int:
        raise TypeError("the size of this axis is not known yet; tf.shape gives it")


def _arithmetic(name: str) -> None:
    def known(self: _KnownSize, other: Any) -> Any:
        result = getattr(int, name)(self, other)
        return Dimension(result) if type(result) is int and result >= 0 else result

    setattr(_KnownSize, name, known)
    setattr(_UnknownSize, name, lambda self, other: self)


for _name in ("add", "sub", "mul", "floordiv", "mod"):
    _arithmetic(f"__{_name}__")
    _arithmetic(f"__r{_name}__")
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(_UnknownSize, f"__{_name}__", lambda self, other: None)


def _size(size: Any) -> Any:
    if size is None or type(size) is _UnknownSize:
        return None
    # A size that is being recorded stays so. Its value would tie the tape to elements of that size.
    return size if hasattr(type(size), "_is_a_size") and isinstance(size, int) else int(operator.index(size))


class TensorShape(tuple):
    """Sizes by axis, with None for an unknown size. `TensorShape(None)` has an unknown rank.

    It is a tuple, so torch takes a fully known one wherever it takes a `torch.Size`.

    >>> tf.TensorShape([None, 3]).is_compatible_with([5, 3])
    True
    """

    __slots__ = ()

    def __new__(cls, dims: Any) -> TensorShape:
        if dims is None or isinstance(dims, _UnknownRank):
            return tuple.__new__(_UnknownRank)
        if hasattr(dims, "tolist"):
            dims = dims.tolist()
        if isinstance(dims, int):
            dims = (dims,)
        sizes = [size if type(size) is int else _size(size) for size in dims]
        if any(type(size) is int and size < 0 for size in sizes):
            raise ValueError(f"a shape cannot hold a negative size, but got {sizes}; None marks an unknown one")
        return tuple.__new__(TensorShape, sizes)

    @property
    def rank(self) -> int | None:
        return len(self)

    @property
    def ndims(self) -> int | None:
        return self.rank

    @property
    def dims(self) -> list[Any] | None:
        return None if self.rank is None else list(map(_as_dimension, self))

    def as_list(self) -> list[Any]:
        return list(self)

    def is_fully_defined(self) -> bool:
        return self.rank is not None and None not in self

    def num_elements(self) -> int | None:
        return math.prod(self) if self.is_fully_defined() else None

    numel = num_elements

    def is_compatible_with(self, other: Any) -> bool:
        other = TensorShape(other)
        if self.rank is None or other.rank is None:
            return True
        return len(self) == len(other) and all(a is None or b is None or a == b for a, b in zip(self, other))

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"shapes {self} and {TensorShape(other)} are incompatible")

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"shape {self} is not fully defined")

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"shape {self} must have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        rank = TensorShape(other).rank
        if rank is not None:
            self.assert_has_rank(rank)

    def with_rank(self, rank: int) -> TensorShape:
        return self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"shape {self} must have rank at most {rank}")
        return self

    def merge_with(self, other: Any) -> TensorShape:
        """Everything that either shape knows."""
        other = TensorShape(other)
        self.assert_is_compatible_with(other)
        if self.rank is None or other.rank is None:
            return other if self.rank is None else self
        return TensorShape([b if a is None else a for a, b in zip(self, other)])

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """What both shapes agree on."""
        other = TensorShape(other)
        if self.rank is None or self.rank != other.rank:
            return TensorShape(None)
        return TensorShape([a if a == b else None for a, b in zip(self, other)])

    def concatenate(self, other: Any) -> TensorShape:
        other = TensorShape(other)
        return TensorShape(None if self.rank is None or other.rank is None else [*self, *other])

    def __add__(self, other: Any) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __getitem__(self, key: Any) -> Any:
        found = tuple.__getitem__(self, key)
        if isinstance(key, slice):
            return tuple.__new__(TensorShape, found)
        return _as_dimension(found) if _gives_dimensions and not torch_is_asking() else found

    def __eq__(self, other: object) -> bool:
        try:
            other = TensorShape(other)
        except (TypeError, ValueError):
            return False
        return type(self) is type(other) and tuple.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        return f"TensorShape({self._sizes()})"

    def __str__(self) -> str:
        return "<unknown>" if self.rank is None else str(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._sizes(),)

    def _sizes(self) -> list[Any] | None:
        return None if self.rank is None else list(self)


class _UnknownRank(TensorShape):
    __slots__ = ()

    @property
    def rank(self) -> None:
        return None

    def __len__(self) -> int:
        raise ValueError("a shape of unknown rank has no length")

    def __iter__(self) -> Iterator[Any]:
        raise ValueError("a shape of unknown rank has no sizes to list")

    def __bool__(self) -> bool:
        return False

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self
        return Dimension(None) if _gives_dimensions and not torch_is_asking() else None


_gives_dimensions = False


def _as_dimension(size: Any) -> Any:
    return size if hasattr(type(size), "_recorded") else Dimension(size)


def _dimensions(shape: TensorShape) -> Iterator[Any]:
    return tuple.__iter__(shape) if torch_is_asking() else map(_as_dimension, tuple.__iter__(shape))


def disable_v2_tensorshape() -> None:
    """From now on the program finds a `Dimension` at each axis of a shape, as in TensorFlow 1."""
    global _gives_dimensions
    _gives_dimensions = True
    TensorShape.__iter__ = _dimensions  # type: ignore[assignment,method-assign]  # Other programs keep tuple's speed.


def enable_v2_tensorshape() -> None:
    """Undoes `disable_v2_tensorshape`."""
    global _gives_dimensions
    _gives_dimensions = False
    TensorShape.__iter__ = tuple.__iter__  # type: ignore[method-assign]


def broadcast_shapes(*shapes: Any) -> tuple[int, ...]:
    """As torch's, whose first call takes most of a second to import SymPy."""
    try:
        return np.broadcast_shapes(*map(tuple, shapes))
    except ValueError:
        raise RuntimeError(f"the shapes {[list(shape) for shape in shapes]} do not broadcast") from None


def known_shape(sizes: Any) -> TensorShape:
    """A `TensorShape` of sizes that need no checking."""
    return tuple.__new__(TensorShape, sizes)
