"""Tables that never change."""

from __future__ import annotations

import abc
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.lookup.initializers import Initializer
from torchtfdata._ops.strings import kernels
from torchtfdata._ops.strings.conversion import as_string
from torchtfdata._ops.strings.hashing import buckets
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked, Varying, VaryingSparse
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import with_same_rows
from torchtfdata._values.convert import as_int, concatenate, convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import FailedPreconditionError, InvalidArgumentError
from torchtfdata._values.ragged.layout import take
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray


def typed(value: Any, dtype: dtypes.DType, name: str) -> Any:
    """`value` converted; Python values take `dtype`, and tensors must have it."""
    converted = convert(value, hint=dtype)
    if dtypes.as_dtype(converted.dtype) is not dtype:
        raise TypeError(f"the table's {name} are {dtype.name}, but got {dtypes.as_dtype(converted.dtype).name}")
    return converted


def check_key_dtype(dtype: dtypes.DType) -> None:
    if dtype not in (dtypes.int32, dtypes.int64, dtypes.string):
        raise TypeError(f"a table's keys must be int32, int64 or strings, not {dtype.name}")


class _StaticTable(abc.ABC):
    key_dtype: dtypes.DType
    value_dtype: dtypes.DType

    @abc.abstractmethod
    def _values_of(self, keys: Any) -> Any:
        """The values of converted dense `keys`."""

    @op(vmap=False)
    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key, in the structure of `keys`: dense, sparse or ragged."""
        if isinstance(keys, RaggedTensor):
            return keys.with_flat_values(self.lookup(keys.flat_values))
        if isinstance(keys, SparseTensor):
            return keys.with_values(self.lookup(keys.values))
        return self._values_of(typed(keys, self.key_dtype, "keys"))

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)


@chunk_rule(_StaticTable.lookup)
def _lookup_chunk(table: _StaticTable, keys: Any, name: Any = None) -> Any:
    if isinstance(keys, VaryingSparse):
        return VaryingSparse(_lookup_chunk(table, keys.dense))
    if isinstance(keys, (Stacked, Varying)):
        return with_same_rows(keys, table._values_of(typed(keys.values, table.key_dtype, "keys")))
    return NotImplemented


class _IntegerIndex:
    """`StringIndex` for integers."""

    def __init__(self, keys: torch.Tensor) -> None:
        self._sorted, self._order = keys.cpu().sort(stable=True)
        self.firsts = self.find(keys)

    def find(self, queries: torch.Tensor) -> torch.Tensor:
        keys, order = to_device(self._sorted, queries.device), to_device(self._order, queries.device)
        slots = torch.searchsorted(keys, queries.contiguous()).clamp(max=len(keys) - 1)
        return torch.where(keys[slots] == queries, order[slots], -1)


class StaticHashTable(_StaticTable):
    """Maps int or string keys to scalar values, and any other key to `default_value`.

    >>> table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["cat", "dog"], [3, 5]), -1)
    >>> table.lookup(tf.constant(["dog", "eel"])).tolist()
    [5, -1]
    """

    def __init__(
        self,
        initializer: Initializer,
        default_value: Any,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        self.name = name or "hash_table"
        self.key_dtype, self.value_dtype = initializer.key_dtype, initializer.value_dtype
        check_key_dtype(self.key_dtype)
        default = convert(default_value, self.value_dtype)
        if default.ndim:
            raise ValueError("default_value must be a scalar")
        keys, values = initializer.entries()
        if tuple(values.shape) != tuple(keys.shape) or not keys.numel():
            raise InvalidArgumentError(
                f"keys and values must have one shape and not be empty, but got {keys.shape} and {values.shape}"
            )
        keys, values = keys.reshape((-1,)), values.reshape((-1,))
        own: Any = keys if isinstance(keys, StringArray) else keys.to("cpu", copy=True)
        self._keys = own
        self._index = kernels.StringIndex(keys) if isinstance(keys, StringArray) else _IntegerIndex(own)
        self._values = concatenate([default.reshape((1,)).cpu(), values.cpu()])  # Position -1 finds the default.
        firsts = np.asarray(self._index.firsts)
        self._distinct = torch.from_numpy(np.flatnonzero(firsts == np.arange(len(firsts))))
        if len(self._distinct) < len(firsts):
            listed = values.tolist()
            for key, value, first in zip(keys.tolist(), listed, firsts.tolist()):
                if value is not listed[first] and value != listed[first]:
                    raise FailedPreconditionError(f"key {key!r} is given two values: {listed[first]!r} and {value!r}")

    def _values_of(self, keys: Any) -> Any:
        positions = torch.as_tensor(self._index.find(keys))
        return take(to_device(self._values, positions.device), positions.reshape(-1) + 1).reshape(
            tuple(positions.shape)
        )

    @property
    @op
    def default_value(self) -> Any:
        return take(self._values, torch.tensor([0])).reshape(())

    @op
    def size(self, name: str | None = None) -> Any:
        return torch.tensor(len(self._distinct))

    @op
    def export(self, name: str | None = None) -> tuple[Any, Any]:
        """The keys and their values, in the order given."""
        return take(self._keys, self._distinct), take(self._values, self._distinct + 1)


class StaticVocabularyTable(_StaticTable):
    """Maps keys to int64 ids. Any other key is hashed to one of `num_oov_buckets` ids after the vocabulary's.

    >>> words = tf.lookup.KeyValueTensorInitializer(["cat", "dog"], [0, 1], value_dtype=tf.int64)
    >>> tf.lookup.StaticVocabularyTable(words, num_oov_buckets=1)[tf.constant(["dog", "eel"])].tolist()
    [1, 2]
    """

    value_dtype = dtypes.int64

    def __init__(
        self,
        initializer: Initializer | None,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        self.name = name or "hash_table"
        self._buckets = as_int(num_oov_buckets)
        if self._buckets <= 0:
            raise ValueError("num_oov_buckets must be above 0")
        stored = dtypes.string if initializer is None else initializer.key_dtype
        self.key_dtype = (
            stored if lookup_key_dtype is None or initializer is None else dtypes.as_dtype(lookup_key_dtype)
        )
        if stored not in (dtypes.int64, dtypes.string) or self.key_dtype.is_integer != stored.is_integer:
            raise TypeError(
                f"a vocabulary of int64 or strings is looked up with ints or strings in turn, but got {stored.name} "
                f"and {self.key_dtype.name}"
            )
        if initializer is not None and initializer.value_dtype is not dtypes.int64:
            raise TypeError(f"a vocabulary's ids must be int64, not {initializer.value_dtype.name}")
        self._table = None if initializer is None else StaticHashTable(initializer, -1)
        self._known = 0 if self._table is None else int(self._table.size())

    def _values_of(self, keys: Any) -> Any:
        if self._table is None:
            return buckets(kernels.farm_hashes(keys), self._buckets)
        flat = keys.reshape((-1,))
        is_text = isinstance(flat, StringArray)
        ids = self._table._values.numpy()[
            np.asarray(self._table._index.find(flat if is_text else flat.cpu().long())) + 1
        ]
        unknown = np.flatnonzero(ids == -1)
        if len(unknown):
            texts = flat.select(unknown) if is_text else as_string(flat[unknown])
            ids[unknown] = buckets(kernels.farm_hashes(texts), self._buckets).numpy() + self._known
        return torch.from_numpy(ids.reshape(keys.shape)).to(None if is_text else keys.device)

    @op
    def size(self, name: str | None = None) -> Any:
        """The number of ids, the spare buckets included."""
        return torch.tensor(self._known + self._buckets)
