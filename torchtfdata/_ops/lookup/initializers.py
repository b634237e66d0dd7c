"""Where a static table's entries come from."""

from __future__ import annotations

import abc
from typing import Any

import torch

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.text.vocabularies import read_tokens
from torchtfdata._ops.strings.common import one_string
from torchtfdata._ops.strings.conversion import parse_numbers
from torchtfdata._values import dtypes
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.errors import InvalidArgumentError, OutOfRangeError
from torchtfdata._values.strings import StringArray


class Initializer(abc.ABC):
    key_dtype: dtypes.DType
    value_dtype: dtypes.DType

    @abc.abstractmethod
    def entries(self) -> tuple[Any, Any]:
        """Converted keys and values."""


class KeyValueTensorInitializer(Initializer):
    """Entries from a vector of keys and one of values."""

    def __init__(
        self, keys: Any, values: Any, key_dtype: Any = None, value_dtype: Any = None, name: str | None = None
    ) -> None:
        self._keys, self._values = convert(keys, key_dtype), convert(values, value_dtype)
        self.key_dtype, self.value_dtype = dtypes.as_dtype(self._keys.dtype), dtypes.as_dtype(self._values.dtype)

    def entries(self) -> tuple[Any, Any]:
        return self._keys, self._values


class TextFileIndex:
    """What a key or value can be, besides a column of the line."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


class TextFileInitializer(Initializer):
    """An entry from each line of a file, which is read whole when the table is made.

    `key_index` and `value_index` are each a `TextFileIndex` or the number of a column. With `vocab_size`, only that
    many lines are read. `value_index_offset` is added to line numbers and to int32 columns, as in TensorFlow.
    """

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        self._path = files.as_path(filename) if filename else ""
        if not self._path:
            raise ValueError("a TextFileInitializer needs a filename")
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)
        self._fields = (key_index, self.key_dtype), (value_index, self.value_dtype)
        for index, dtype in self._fields:
            if index < TextFileIndex.WHOLE_LINE:
                raise ValueError(f"{index} is neither a column nor a TextFileIndex")
            if index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64:
                raise ValueError(f"line numbers are int64, not {dtype.name}")
            if index == TextFileIndex.WHOLE_LINE and not (dtype.is_integer or dtype is dtypes.string):
                raise ValueError(f"a whole line is a string or an int, not {dtype.name}")
        self._size = None if vocab_size is None else as_int(vocab_size)
        if self._size is not None and self._size <= 0:
            raise ValueError(f"vocab_size must be above 0, but is {vocab_size}")
        self._delimiter, self._offset = one_string(delimiter, "delimiter"), value_index_offset

    def entries(self) -> tuple[Any, Any]:
        if len(self._delimiter) != 1:
            raise InvalidArgumentError(f"the delimiter must be one byte, but is {self._delimiter!r}")
        if not (lines := read_tokens(self._path, self._size)):
            raise OutOfRangeError(f"{self._path} is empty")
        if self._size is not None and len(lines) < self._size:
            raise InvalidArgumentError(f"{self._path} has {len(lines)} lines, but vocab_size is {self._size}")
        keys, values = (self._field(lines, index, dtype) for index, dtype in self._fields)
        return keys, values

    def _field(self, lines: list[bytes], index: int, dtype: dtypes.DType) -> Any:
        if index == TextFileIndex.LINE_NUMBER:
            return torch.arange(len(lines)) + self._offset
        texts = lines
        if index != TextFileIndex.WHOLE_LINE:
            rows = [line.split(self._delimiter) for line in lines]
            short = next((number for number, row in enumerate(rows, 1) if len(row) <= index), None)
            if short:
                raise InvalidArgumentError(f"{self._path}: line {short} has no column {index} (counting from 0)")
            texts = [row[index] for row in rows]
        if dtype is dtypes.string:
            return StringArray.from_list(texts)
        if dtype not in (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64):
            raise InvalidArgumentError(f"a text file cannot hold {dtype.name} values")
        try:
            numbers = torch.from_numpy(parse_numbers(texts, dtype))
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{self._path}: {error}") from None
        return numbers + self._offset if dtype is dtypes.int32 else numbers
