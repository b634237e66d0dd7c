"""Rows of Python, NumPy and torch values as serialized Examples."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.protos import messages
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray

_BYTES, _FLOATS, _INTS = "bytes_list", "float_list", "int64_list"
_WORDS = {_BYTES: "strings", _FLOATS: "floats", _INTS: "integers"}
_STRINGS = (bytes, str, bytearray, memoryview, os.PathLike)
_TOO_LARGE_FOR_FLOAT32 = 2.0**128 - 2.0**103  # The smallest that rounds to infinity.

Values = tuple[str | None, list[Any]]


class RowEncoder:
    """Encodes rows in turn, and holds each key to one kind: no spec could parse a key that has two."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[str, int]] = {}
        self._number = 0

    def encode(self, row: Any) -> bytes:
        if not isinstance(row, Mapping):
            raise TypeError(f"each row must be a dict of features, but row {self._number} is a {type(row).__name__}")
        message, seen = messages.SequenceExample(), set()  # With no feature lists, its bytes are an Example's.
        message.context.SetInParent()
        for key, value in _leaves(row, ""):
            try:
                if key in seen:
                    raise ValueError(f"two keys become {key!r} when nested dicts are joined with '/'")
                seen.add(key)
                self._add(message, key, value)
            except (TypeError, ValueError) as error:
                raise (TypeError if isinstance(error, TypeError) else ValueError)(
                    f"feature {key!r} in row {self._number}: {error}"
                ) from None
        self._number += 1
        return message.SerializeToString(deterministic=True)

    def _add(self, message: Any, key: str, value: Any) -> None:
        if type(value) is RaggedTensor:
            if len(value.shape) != 2:
                raise ValueError("only a RaggedTensor with two axes can be stored; store its values and row lengths")
            (kind, values), splits = _values(value.values), value.row_splits.tolist()
            steps = message.feature_lists.feature_list[key].feature
            for start, end in itertools.pairwise(splits):
                self._fill(steps.add(), key, kind, values[start:end])
        elif value is not None:
            self._fill(message.context.feature[key], key, *_values(value))

    def _fill(self, feature: Any, key: str, kind: str | None, values: list[Any]) -> None:
        if kind and not values:  # Empty arrays are often floats by accident. With no kind, they parse as any.
            kind = self._kinds.get(key, (None if kind == _FLOATS else kind,))[0]
        if kind is None:
            return
        first_kind, first_row = self._kinds.setdefault(key, (kind, self._number))
        if kind != first_kind:
            raise TypeError(
                f"it holds {_WORDS[kind]}, but held {_WORDS[first_kind]} in row {first_row}. Give it one type."
            )
        stored = getattr(feature, kind)
        stored.SetInParent()
        stored.value.extend(values)


def _leaves(row: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if not isinstance(key, str):
            raise TypeError(f"the keys of a row must be str, but got {key!r}")
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}/")
        else:
            yield prefix + key, value


def _values(value: Any) -> Values:
    """The kind, and the entries in row-major order."""
    if type(value) is int and -(2**63) <= value < 2**63:  # The commonest values skip the general checks.
        return _INTS, [value]
    if type(value) is float and abs(value) < _TOO_LARGE_FOR_FLOAT32:
        return _FLOATS, [value]
    if isinstance(value, _STRINGS):
        return _BYTES, [_as_bytes(value)]
    if isinstance(value, (int, float)):
        return _from_items([value])
    if isinstance(value, StringArray):
        return _BYTES, value.flat_list()
    if isinstance(value, SparseTensor):
        if len(value.dense_shape) != 1 or value.indices[:, 0].tolist() != list(range(int(value.dense_shape[0]))):
            raise ValueError("a SparseTensor's indices would be lost. Store its indices and values as two features.")
        return _values(value.values)
    if isinstance(value, torch.Tensor):
        narrow_float = value.is_floating_point() and value.element_size() < 4
        return _from_array((value.float() if narrow_float else value).numpy(force=True))
    if isinstance(value, (list, tuple, range)):
        return _from_items(_flattened(value)[0])
    if hasattr(value, "__array__"):
        if np.ma.is_masked(value):
            raise ValueError("the mask of an array would be lost. Fill it first.")
        return _from_array(np.asarray(value))
    raise TypeError(f"a {type(value).__name__} cannot be stored. Pass numbers, strings, bytes, or arrays of those.")


def _flattened(value: Any) -> tuple[list[Any], tuple[int, ...]]:
    """The scalars in nested lists and arrays, and their shape."""
    if hasattr(value, "tolist") and not isinstance(value, _STRINGS):
        value = value.tolist()
    if not isinstance(value, (list, tuple, range)):
        return [value], ()
    if set(map(type, value)) <= {int, float, bool, str, bytes}:
        return list(value), (len(value),)
    parts, shapes = zip(*map(_flattened, value))
    if len(set(shapes)) > 1:
        raise ValueError("its rows differ in length. tf.ragged.constant makes them a feature list.")
    return [item for part in parts for item in part], (len(value), *shapes[0])


def _from_items(items: list[Any]) -> Values:
    types = set(map(type, items))
    if not types:
        return None, []
    if all(issubclass(kind, _STRINGS) for kind in types):
        return _BYTES, list(map(_as_bytes, items))
    if all(issubclass(kind, int) for kind in types):
        if min(items) < -(2**63) or max(items) >= 2**63:
            raise ValueError("an integer does not fit in int64")
        return _INTS, items if types == {int} else list(map(int, items))
    if not all(issubclass(kind, (int, float)) for kind in types):
        names = " and ".join(sorted(kind.__name__ for kind in types))
        raise TypeError(f"it holds {names} values, but a feature holds only real numbers or only strings")
    for item in [item for item in items if abs(item) > 2**24]:
        if _TOO_LARGE_FOR_FLOAT32 <= abs(item) < float("inf"):
            raise ValueError(f"{item} does not fit in float32")
        if isinstance(item, int) and int(np.float32(item)) != item:
            raise ValueError(f"the integer {item} lies among floats, and float32 cannot hold it exactly")
    return _FLOATS, items


def _from_array(array: np.ndarray) -> Values:
    flat = array.reshape(-1)
    if array.dtype.kind in "bi" or (array.dtype.kind == "u" and array.itemsize < 8):
        return _INTS, flat.astype(np.int64).tolist()
    if array.dtype.kind == "f":
        if array.itemsize > 4:
            _from_items([float(np.abs(flat[np.isfinite(flat)]).max(initial=0))])
        return _FLOATS, flat.astype(np.float32).tolist()
    if array.dtype.kind in "uOSUT":
        return _from_items(_flattened(flat)[0])
    raise TypeError(f"{array.dtype} values cannot be stored. Convert them to real numbers or bytes.")


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, os.PathLike):
        return os.fsencode(value)
    return value.encode() if isinstance(value, str) else bytes(value)
