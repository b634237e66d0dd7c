"""`TensorShape`: a tuple of sizes, some of which may be unknown."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any


class TensorShape(tuple):
    """Sizes by axis, with None for an unknown size. `TensorShape(None)` has an unknown rank.

    It is a tuple, so torch takes a fully known one wherever it takes a `torch.Size`.

    >>> TensorShape([None, 3]).is_compatible_with([5, 3])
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
        sizes = [None if size is None else operator.index(size) for size in dims]
        if any(size is not None and size < 0 for size in sizes):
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
        return None if self.rank is None else list(self)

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
        return tuple.__new__(TensorShape, found) if isinstance(key, slice) else found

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
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        return "<unknown>" if self.rank is None else str(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self.dims,)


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
        return self if isinstance(key, slice) else None


def known_shape(sizes: Any) -> TensorShape:
    """A `TensorShape` of sizes that need no checking."""
    return tuple.__new__(TensorShape, sizes)
