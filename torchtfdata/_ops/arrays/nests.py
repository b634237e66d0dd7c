"""`tf.nest`: nested lists, tuples, mappings and dataclasses. Mappings are walked in the order of their sorted keys."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any

from torchtfdata._values import nest as _nest
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor

# Containers here, though not in an element or among an operation's arguments. The first two are packed as lists.
_READ_ONLY: Any = (MappingView, range)
_OTHER_SEQUENCES: Any = (*_READ_ONLY, collections.deque, collections.UserList)


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a container that these functions look inside."""
    return _nest.is_nested(seq, lists=True) or issubclass(type(seq), _OTHER_SEQUENCES)


def _children(structure: Any) -> list[Any]:
    return list(structure) if isinstance(structure, _OTHER_SEQUENCES) else _nest.children(structure)


def _leaves(structure: Any) -> list[Any]:
    return [leaf for child in _children(structure) for leaf in _leaves(child)] if is_nested(structure) else [structure]


def _packed(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_nested(structure):
        return next(leaves)
    items = [_packed(child, leaves) for child in _children(structure)]
    if isinstance(structure, _OTHER_SEQUENCES):
        return items if isinstance(structure, _READ_ONLY) else type(structure)(items)
    return _nest.like(structure, items)


def _components(leaf: Any) -> list[Any]:
    if isinstance(leaf, SparseTensor):
        return [leaf.indices, leaf.values, leaf.dense_shape]
    elif isinstance(leaf, RaggedTensor):
        return [*_components(leaf.values), leaf.row_splits]
    return [leaf]


def _rebuilt(leaf: Any, parts: Any) -> Any:
    if isinstance(leaf, SparseTensor):
        return SparseTensor.unchecked(next(parts), next(parts), next(parts))
    if isinstance(leaf, RaggedTensor):
        return RaggedTensor.unchecked(_rebuilt(leaf.values, parts), next(parts), leaf.uniform_length)
    return next(parts)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves; with `expand_composites`, sparse and ragged tensors give the tensors that they are made of.

    >>> tf.nest.flatten({"b": [1, 2], "a": 3})
    [3, 1, 2]
    """
    leaves = _leaves(structure)
    return [part for leaf in leaves for part in _components(leaf)] if expand_composites else leaves


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False) -> Any:
    """`structure` with its leaves replaced by the items of `flat_sequence`."""
    if not is_nested(flat_sequence):
        raise TypeError(f"flat_sequence must be a list or tuple, but is {type(flat_sequence).__name__}")
    wanted = len(flatten(structure, expand_composites))
    if wanted != len(flat_sequence):
        raise ValueError(f"{_nest.sketch(structure, True)} has {wanted} leaves, but {len(flat_sequence)} were given")
    if expand_composites:
        parts = iter(flat_sequence)
        flat_sequence = [_rebuilt(leaf, parts) for leaf in flatten(structure)]
    return _packed(structure, iter(flat_sequence))


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    """Raises `ValueError` if the nests differ in form, and `TypeError` if they differ in their containers' types."""
    error = _mismatch(nest1, nest2, check_types, expand_composites)
    if error is not None:
        raise error(f"the structures differ: {_nest.sketch(nest1, True)} and {_nest.sketch(nest2, True)}")


def _mismatch(first: Any, second: Any, check_types: bool, expand_composites: bool) -> type[Exception] | None:
    if is_nested(first) != is_nested(second):
        return ValueError
    if not is_nested(first):
        return ValueError if expand_composites and len(_components(first)) != len(_components(second)) else None
    mappings = isinstance(first, Mapping) and isinstance(second, Mapping)
    if check_types and mappings and set(first) != set(second):
        return ValueError
    if check_types and not mappings and not _same_type(first, second):
        return TypeError
    left, right = _children(first), _children(second)
    if len(left) != len(right):
        return ValueError
    return next(filter(None, (_mismatch(a, b, check_types, expand_composites) for a, b in zip(left, right))), None)


def _same_type(first: Any, second: Any) -> bool:
    if hasattr(first, "_fields") and hasattr(second, "_fields"):
        return (type(first).__name__, first._fields) == (type(second).__name__, second._fields)
    return type(first) is type(second) or (isinstance(first, list) and isinstance(second, list))


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """The first structure, with `func` applied to the corresponding leaves of all of them.

    Takes `check_types` and `expand_composites` as keywords.
    """
    check_types, expand = kwargs.pop("check_types", True), kwargs.pop("expand_composites", False)
    if not callable(func):
        raise TypeError(f"func must be callable, but is {func!r}")
    if kwargs or not structure:
        raise ValueError("give at least one structure, and no keywords but check_types and expand_composites")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand)
    results = [func(*leaves) for leaves in zip(*[flatten(item, expand) for item in structure])]
    return pack_sequence_as(structure[0], results, expand)
