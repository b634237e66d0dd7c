"""Lookup tables whose entries come from a dataset."""

from __future__ import annotations

from typing import Any, NamedTuple

from torchtfdata._ops.lookup.initializers import Initializer
from torchtfdata._values import dtypes
from torchtfdata._values.convert import as_int, concatenate, convert, placeholder
from torchtfdata._values.specs import TensorSpec
from torchtfdata.data.arguments import stage_argument
from torchtfdata.data.dataset import Dataset
from torchtfdata.lookup import StaticHashTable, StaticVocabularyTable

_BATCH = 4096


class HasherSpec(NamedTuple):
    hasher: str
    key: Any


_FAST_HASH = HasherSpec("fasthash", None)


class DatasetInitializer(Initializer):
    """A table's entries from a dataset of scalar `(key, value)` pairs, which is read when the table is made."""

    def __init__(self, dataset: Dataset) -> None:
        spec = stage_argument(dataset, "dataset").spec
        scalars = isinstance(spec, tuple) and all(isinstance(s, TensorSpec) and not s.shape.rank for s in spec)
        if not scalars or len(spec) != 2:
            error = ValueError if isinstance(spec, tuple) else TypeError
            raise error(f"a table is made from scalar (key, value) pairs, but the dataset holds {spec}")
        self.dataset = dataset
        self.key_dtype, self.value_dtype = (part.dtype for part in spec)

    def entries(self) -> tuple[Any, Any]:
        nothing = placeholder(self.key_dtype, [0]), placeholder(self.value_dtype, [0])
        with self.dataset.batch(_BATCH)._read_whole() as batches:
            keys, values = (concatenate([convert(part) for part in parts]) for parts in zip(nothing, *batches))
        return keys, values


def table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: Any = None,
    default_value: Any = None,
    hasher_spec: Any = _FAST_HASH,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> StaticHashTable | StaticVocabularyTable:
    """A table of the dataset's `(key, value)` pairs, or of its first `vocab_size`.

    Other keys are hashed into `num_oov_buckets` further ids, or else give `default_value`, which is -1 for numbers.

    >>> pairs = tf.data.Dataset.from_tensor_slices((["cat", "hen"], [4, 2]))
    >>> tf.data.experimental.table_from_dataset(pairs).lookup(tf.constant(["hen", "eel"])).tolist()
    [2, -1]
    """
    initializer, key_dtype = DatasetInitializer(dataset), dtypes.as_dtype(key_dtype)
    if default_value is None and not (initializer.value_dtype.is_integer or initializer.value_dtype.is_floating):
        raise ValueError(f"a table of {initializer.value_dtype.name} values needs a default_value")
    if num_oov_buckets < 0:
        raise ValueError(f"num_oov_buckets cannot be {num_oov_buckets}")
    if not key_dtype.is_integer and key_dtype is not dtypes.string:
        raise TypeError(f"keys are integers or strings, not {key_dtype.name}")
    if vocab_size is not None:
        if as_int(vocab_size) < 1:
            raise ValueError(f"vocab_size must be above 0, but is {vocab_size}")
        initializer = DatasetInitializer(dataset.take(vocab_size).assert_cardinality(vocab_size))
    if not num_oov_buckets:
        return StaticHashTable(initializer, -1 if default_value is None else default_value, name)
    if tuple(hasher_spec) != _FAST_HASH:
        raise NotImplementedError(f"only the default hasher is offered, but got {hasher_spec}")
    return StaticVocabularyTable(initializer, num_oov_buckets, key_dtype, name)


def index_table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: Any = None,
    default_value: Any = -1,
    hasher_spec: Any = _FAST_HASH,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> StaticHashTable | StaticVocabularyTable:
    """A table from each of the dataset's keys to its position.

    >>> words = tf.data.Dataset.from_tensor_slices(["cat", "hen"])
    >>> tf.data.experimental.index_table_from_dataset(words)[tf.constant(["hen"])].tolist()
    [1]
    """
    pairs = Dataset.zip(dataset, Dataset.counter())
    return table_from_dataset(pairs, num_oov_buckets, vocab_size, default_value, hasher_spec, key_dtype, name)
