"""Functions of `tensorflow.python` that input code calls, and that have no public name. `unoffered` links to them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from torchtfdata import lookup
from torchtfdata._ops import arrays as ops
from torchtfdata._values import dtypes, nest
from torchtfdata._values.convert import convert
from torchtfdata.io import gfile
from torchtfdata.lookup import TextFileIndex


def read_file_to_string(filename: Any, binary_mode: bool = False) -> Any:
    """A file's text, or its bytes."""
    with gfile.GFile(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: Any, file_content: Any) -> None:
    """Replaces a file's contents with text or bytes."""
    with gfile.GFile(filename, "w") as file:
        file.write(file_content)


def with_dependencies(dependencies: Any, output_tensor: Any, name: str | None = None) -> Any:
    """`output_tensor`: the others have run already."""
    return ops.identity(output_tensor)


def is_nested(structure: Any) -> bool:
    """As the next three, it sees a dataset's structure, in which a list is a leaf."""
    return nest.is_nested(structure)


def flatten(structure: Any) -> list[Any]:
    return nest.flatten(structure)


def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    if (count := len(nest.flatten(structure))) != len(flat_sequence):
        raise ValueError(f"the structure has {count} leaves, but {len(flat_sequence)} were given")
    return nest.pack(structure, flat_sequence)


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    if len(set(map(nest.outline, structure))) != 1:
        raise ValueError(f"the structures must be alike, but are {' and '.join(map(nest.sketch, structure))}")
    return nest.pack(structure[0], map(func, *map(nest.flatten, structure)))


def _index_table(initializer: Any, buckets: int, default_value: int, hasher_spec: Any, key_dtype: Any) -> Any:
    if hasher_spec is not None:
        raise NotImplementedError("hasher_spec is not offered: unknown keys go to their buckets by the default hash")
    if buckets:
        return lookup.StaticVocabularyTable(initializer, buckets, key_dtype)
    return lookup.StaticHashTable(initializer, default_value)


def _stored(key_dtype: Any) -> dtypes.DType:
    return dtypes.int64 if dtypes.as_dtype(key_dtype).is_integer else dtypes.string


def index_table_from_file(
    vocabulary_file: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: Any = None,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> Any:
    """A table from each line of a file to its number."""
    lines = lookup.TextFileInitializer(
        vocabulary_file, _stored(key_dtype), key_column_index, dtypes.int64, value_column_index, vocab_size, delimiter
    )
    return _index_table(lines, num_oov_buckets, default_value, hasher_spec, key_dtype)


def index_table_from_tensor(
    vocabulary_list: Any,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: Any = None,
    dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    """A table from each entry of a vector to its position."""
    keys = convert(vocabulary_list)
    if _stored(keys.dtype) is not _stored(dtype):
        raise ValueError(f"dtype is {dtypes.as_dtype(dtype).name}, but the keys are {dtypes.as_dtype(keys.dtype).name}")
    keys = keys.long() if isinstance(keys, torch.Tensor) else keys
    entries = lookup.KeyValueTensorInitializer(keys, torch.arange(len(keys)))
    return _index_table(entries, num_oov_buckets, default_value, hasher_spec, dtype)


def index_to_string_table_from_file(
    vocabulary_file: Any,
    vocab_size: int | None = None,
    default_value: Any = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> Any:
    """A table from each line's number to the line."""
    lines = lookup.TextFileInitializer(
        vocabulary_file, dtypes.int64, key_column_index, dtypes.string, value_column_index, vocab_size, delimiter
    )
    return lookup.StaticHashTable(lines, default_value)


def index_to_string_table_from_tensor(vocabulary_list: Any, default_value: Any = "UNK", name: str | None = None) -> Any:
    """A table from each position in a vector of strings to its entry."""
    words = convert(vocabulary_list, dtypes.string)
    return lookup.StaticHashTable(lookup.KeyValueTensorInitializer(torch.arange(len(words)), words), default_value)
