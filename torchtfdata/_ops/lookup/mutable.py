"""`tf.lookup.experimental`: tables that change."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._ops.lookup.static import check_key_dtype, typed
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import convert, rearrange
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor


@has_effects
class MutableHashTable:
    """Maps int or string keys to values of the shape of `default_value`. Each worker process changes its own copy.

    >>> counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, default_value=0)
    >>> counts.insert(["cat"], [3])
    >>> counts.lookup(["cat", "dog"]).tolist()
    [3, 0]
    """

    _key_shape: tuple[int, ...] = ()

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        self.name = name
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)
        check_key_dtype(self.key_dtype)
        self._default = convert(default_value, self.value_dtype)
        self._entries: dict[Any, Any] = {}

    def _listed(self, keys: Any) -> tuple[list[Any], tuple[int, ...]]:
        """The keys as hashable values, and the shape that they are laid out in."""
        keys = typed(keys, self.key_dtype, "keys")
        outer = keys.ndim - len(self._key_shape)
        if outer < 0 or tuple(keys.shape)[outer:] != self._key_shape:
            raise InvalidArgumentError(f"a key has shape {list(self._key_shape)}, but got {list(keys.shape)}")
        items = keys.reshape((-1, *self._key_shape)).tolist()
        return list(map(tuple, items)) if self._key_shape else items, tuple(keys.shape)[:outer]

    def _rows(self, values: Any, shape: tuple[int, ...]) -> list[Any]:
        expected = (*shape, *self._default.shape)
        if tuple(values.shape) != expected:
            raise InvalidArgumentError(f"expected values of shape {list(expected)}, but got {list(values.shape)}")
        return values.reshape((-1, *self._default.shape)).tolist()

    @staticmethod
    def _tensor(items: list[Any], dtype: dtypes.DType, shape: tuple[int, ...]) -> Any:
        return publish(convert(np.array(items, dtype.as_numpy_dtype), dtype).reshape(shape))

    @has_effects
    def lookup(self, keys: Any, dynamic_default_values: Any = None, name: str | None = None) -> Any:
        """The value of each key. `dynamic_default_values` is one default for this call, or one for each key."""
        if isinstance(keys, RaggedTensor):
            return keys.with_flat_values(self.lookup(keys.flat_values, dynamic_default_values))
        if isinstance(keys, SparseTensor):
            return keys.with_values(self.lookup(keys.values, dynamic_default_values))
        listed, shape = self._listed(keys)
        default = self._default if dynamic_default_values is None else convert(dynamic_default_values, self.value_dtype)
        full = (*shape, *self._default.shape)
        if default.ndim and tuple(default.shape) not in (full, tuple(self._default.shape)):
            raise InvalidArgumentError(f"default values of shape {list(default.shape)} do not fit {list(full)}")
        defaults = self._rows(rearrange(default, lambda tensor: tensor.expand(full)), shape)
        found = self._tensor(list(map(self._entries.get, listed, defaults)), self.value_dtype, full)
        return publish(found.to(keys.device)) if isinstance(keys, torch.Tensor) else found

    @has_effects
    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    @has_effects
    def insert(self, keys: Any, values: Any, name: str | None = None) -> None:
        """Adds entries, or changes their values."""
        if not probe_size():
            listed, shape = self._listed(convert(keys, self.key_dtype))
            self._entries.update(zip(listed, self._rows(convert(values, self.value_dtype), shape)))

    @has_effects
    def remove(self, keys: Any, name: str | None = None) -> None:
        """Drops the entries of those `keys` that are in the table."""
        for key in () if probe_size() else self._listed(keys)[0]:
            self._entries.pop(key, None)

    @has_effects
    def size(self, name: str | None = None) -> Any:
        return publish(torch.tensor(len(self._entries)))

    @has_effects
    def export(self, name: str | None = None) -> tuple[Any, Any]:
        """The keys and their values, in the order of insertion."""
        count = len(self._entries)
        keys = self._tensor(list(self._entries), self.key_dtype, (count, *self._key_shape))
        return keys, self._tensor(list(self._entries.values()), self.value_dtype, (count, *self._default.shape))


@has_effects
class DenseHashTable(MutableHashTable):
    """A `MutableHashTable` whose keys have the shape of `empty_key`, and may not be that or `deleted_key`.

    `export` gives the entries alone, where TensorFlow gives every slot.
    """

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value, name)
        self._key_shape = tuple(convert(empty_key, self.key_dtype).shape)
        self._reserved = {
            key for given in (empty_key, deleted_key) for key in super(DenseHashTable, self)._listed(given)[0]
        }
        if len(self._reserved) != 2:
            raise InvalidArgumentError("empty_key and deleted_key must be two different keys of one shape")

    def _listed(self, keys: Any) -> tuple[list[Any], tuple[int, ...]]:
        listed, shape = super()._listed(keys)
        if not self._reserved.isdisjoint(listed) and not probe_size():
            raise InvalidArgumentError("the empty_key and the deleted_key cannot be used as keys")
        return listed, shape

    @has_effects
    def lookup(self, keys: Any, name: Any = None) -> Any:  # type: ignore[override]
        """The value of each key."""
        return super().lookup(keys)

    insert_or_assign = MutableHashTable.insert
    erase = MutableHashTable.remove
