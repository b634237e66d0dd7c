"""Nested structures of values.

A dataset's elements nest in tuples and mappings, and a list there is one tensor; `tf.nest` also
looks inside lists. Mappings are walked in the order of their sorted keys, as in TensorFlow.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from torchtfdata._values.shapes import TensorShape


def is_nested(value: Any, lists: bool = False) -> bool:
    kind = type(value)
    if (found := _NESTS.get(kind)) is None:
        is_record = dataclasses.is_dataclass(kind) and not kind.__module__.startswith("torchtfdata")
        found = _NESTS[kind] = is_record or (issubclass(kind, (tuple, list, Mapping)) and kind is not TensorShape)
    return found and (lists or not issubclass(kind, list))


_NESTS: dict[type, bool] = {}


def children(nest: Any) -> list[Any]:
    if isinstance(nest, (tuple, list)):
        return list(nest)
    if isinstance(nest, (dict, Mapping)):
        return [nest[key] for key in sorted(nest)]
    return [getattr(nest, field.name) for field in dataclasses.fields(nest)]


def like(nest: Any, items: list[Any]) -> Any:
    """A container of `nest`'s type and keys that holds `items`, given in the order of `children`."""
    kind = type(nest)
    if isinstance(nest, (tuple, list)):
        return kind(*items) if hasattr(nest, "_fields") else kind(items)
    if not isinstance(nest, Mapping):
        return kind(**{field.name: item for field, item in zip(dataclasses.fields(nest), items)})
    by_key = dict(zip(sorted(nest), items))
    ordered = {key: by_key[key] for key in nest}
    if isinstance(nest, collections.defaultdict):
        return kind(nest.default_factory, ordered)
    return ordered if kind is dict else kind(ordered)


def flatten(nest: Any, lists: bool = False) -> list[Any]:
    if not is_nested(nest, lists):
        return [nest]
    leaves: list[Any] = []
    for child in children(nest):
        if _NESTS.get(type(child)) is not False and is_nested(child, lists):
            leaves += flatten(child, lists)
        else:
            leaves.append(child)
    return leaves


def pack(nest: Any, leaves: Iterable[Any], lists: bool = False) -> Any:
    """`nest` with its leaves replaced by `leaves`."""
    return _pack(nest, iter(leaves), lists)


def _pack(nest: Any, leaves: Iterator[Any], lists: bool) -> Any:
    if not is_nested(nest, lists):
        return next(leaves)
    return like(nest, [_pack(child, leaves, lists) for child in children(nest)])


def map_leaves(change: Callable[[Any], Any], nest: Any, lists: bool = False) -> Any:
    if type(nest) is dict:
        return {key: map_leaves(change, item, lists) for key, item in nest.items()}
    if not is_nested(nest, lists):
        return change(nest)
    return like(nest, [map_leaves(change, child, lists) for child in children(nest)])


def outline(nest: Any, lists: bool = False) -> Any:
    """A hashable value that is equal for nests of the same structure."""
    if not is_nested(nest, lists):
        return None
    inner = tuple([None if _NESTS.get(type(child)) is False else outline(child, lists) for child in children(nest)])
    if not isinstance(nest, (tuple, list)) and isinstance(nest, Mapping):
        return dict, tuple(sorted(nest)), inner
    return type(nest).__name__, getattr(nest, "_fields", None), inner


def flatten_up_to(shallow: Any, nest: Any, lists: bool = False) -> list[Any]:
    """The parts of `nest` that lie where `shallow` has its leaves."""
    if not is_nested(shallow, lists):
        return [nest]
    if not is_nested(nest, True) or isinstance(shallow, Mapping) != isinstance(nest, Mapping):
        raise TypeError(f"expected a structure like {sketch(shallow)}, but got {type(nest).__name__}")
    keys_differ = isinstance(shallow, Mapping) and set(shallow) != set(nest)
    if keys_differ or len(children(shallow)) != len(children(nest)):
        raise ValueError(f"expected a structure like {sketch(shallow)}, but got {sketch(nest, True)}")
    return [leaf for a, b in zip(children(shallow), children(nest)) for leaf in flatten_up_to(a, b, lists)]


def sketch(nest: Any, lists: bool = False) -> str:
    """The structure alone, for messages: `({'x': ...}, ...)`."""
    return repr(map_leaves(lambda _: ..., nest, lists)).replace("Ellipsis", "...")


def leaf_names(nest: Any, prefix: str = "") -> list[str]:
    """How each leaf is reached, for messages: `[0]['x']`."""
    if not is_nested(nest):
        return [prefix]
    keys = sorted(nest) if isinstance(nest, Mapping) else range(len(children(nest)))
    return [name for key, child in zip(keys, children(nest)) for name in leaf_names(child, f"{prefix}[{key!r}]")]
