"""Nests of specs as JSON data. Reading them imports nothing and runs nothing."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from torchtfdata._values import nest
from torchtfdata._values.specs import NoneTensorSpec, RaggedTensorSpec, SparseTensorSpec, TensorSpec


@functools.cache
def named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    """A stand-in for the writer's class, whose instances can travel between processes."""
    kind: Any = collections.namedtuple(name, fields, rename=True)  # type: ignore[misc]
    kind.__reduce__ = lambda self: (_named_tuple_of, (name, fields, tuple(self)))  # type: ignore[method-assign,arg-type]
    return kind


def _named_tuple_of(name: str, fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    return named_tuple(name, fields)(*items)


def to_json(spec: Any) -> dict[str, Any]:
    if not nest.is_nested(spec):
        return _leaf_to_json(spec)
    if isinstance(spec, Mapping):
        if not all(isinstance(key, (str, int, float)) for key in spec):
            raise TypeError(f"only dicts whose keys are str or numbers can be stored, but the keys are {list(spec)}")
        kind = "ordered_dict" if isinstance(spec, collections.OrderedDict) else "dict"
        return {"kind": kind, "keys": list(spec), "items": [to_json(item) for item in spec.values()]}
    items = [to_json(item) for item in nest.children(spec)]
    if isinstance(spec, tuple) and not hasattr(spec, "_fields"):
        return {"kind": "tuple", "items": items}
    fields = spec._fields if isinstance(spec, tuple) else [field.name for field in dataclasses.fields(spec)]  # type: ignore[attr-defined]
    return {"kind": "named_tuple", "name": type(spec).__name__, "keys": list(fields), "items": items}


def _leaf_to_json(spec: Any) -> dict[str, Any]:
    if isinstance(spec, NoneTensorSpec):
        return {"kind": "none"}
    if not isinstance(spec, (TensorSpec, SparseTensorSpec, RaggedTensorSpec)):
        raise TypeError(f"only tensors can be stored, but an element holds {spec}; batch each window first")
    common = {"dtype": spec.dtype.name, "shape": None if spec.shape.rank is None else spec.shape.as_list()}
    if isinstance(spec, RaggedTensorSpec):
        return {"kind": "ragged", **common, "ragged_rank": spec.ragged_rank, "splits": spec.row_splits_dtype.name}
    return {"kind": "sparse" if isinstance(spec, SparseTensorSpec) else "dense", **common}


def from_json(data: Mapping[str, Any]) -> Any:
    items = [from_json(item) for item in data.get("items", ())]
    match data["kind"]:
        case "tuple":
            return tuple(items)
        case "dict":
            return dict(zip(data["keys"], items))
        case "ordered_dict":
            return collections.OrderedDict(zip(data["keys"], items))
        case "named_tuple":
            return named_tuple(data["name"], tuple(data["keys"]))(*items)
        case "none":
            return NoneTensorSpec()
        case "dense":
            return TensorSpec(data["shape"], data["dtype"])
        case "sparse":
            return SparseTensorSpec(data["shape"], data["dtype"])
        case "ragged":
            return RaggedTensorSpec(data["shape"], data["dtype"], data["ragged_rank"], data["splits"])
    raise ValueError(f"unknown kind of spec {data['kind']!r}")


def stored_alike(first: Any, second: Any) -> bool:
    """Whether the records of two nests of specs hold the same parts. Shapes and containers do not matter."""
    return [*map(_stored_kind, nest.flatten(first))] == [*map(_stored_kind, nest.flatten(second))]


def _stored_kind(spec: Any) -> tuple[Any, ...]:
    return (TensorSpec, spec.dtype) if getattr(spec, "ragged_rank", None) == 0 else (type(spec), *spec._kind())
