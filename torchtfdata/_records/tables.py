"""Arrow data as chunks, with no Python object for each value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtfdata._formats.filesystems import files
from torchtfdata._records import leaves
from torchtfdata._records.chunks import CHUNK_BYTES, TABLE_ROWS, Chunk, Column, column_of, placed, scalar_column
from torchtfdata._records.fields import MOST_AXES, Field
from torchtfdata._values.chunks.columns import splits_of
from torchtfdata._values.errors import OpError
from torchtfdata._values.strings import StringArray

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_FILE_ROWS = 16  # Of a table that may name files, whose sizes it does not tell.

Levels = Sequence[np.ndarray]  # For each depth of lists, their lengths. Depth 0 has only the rows that are present.


def chunks_of_batches(batches: Iterable[Any]) -> Iterator[Chunk]:
    first = 0
    for batch in (part for whole in batches for part in _parts(whole)):
        columns: dict[str, Column] = {}
        for name, array in zip(batch.schema.names, batch.columns):
            add_columns(columns, name, array, first)
        yield Chunk(first, len(batch), columns)
        first += len(batch)


def _parts(batch: Any) -> Iterator[Any]:
    rows = max(1, min(TABLE_ROWS, CHUNK_BYTES * len(batch) // max(batch.nbytes, 1)))
    return (batch.slice(first, rows) for first in range(0, len(batch), rows))


def batches_of_stream(source: Any) -> Iterable[Any]:
    """`source` offers Arrow's stream interface."""
    return pa.RecordBatchReader.from_stream(source)


def batches_of_hugging_face(dataset: Any) -> Iterator[Any]:
    """Pictures and sounds stay the files that they are."""
    names, first = dataset.format["columns"], 0
    names = dataset.column_names if dataset.format["output_all_columns"] else names
    media = [name for name in names if _is_file(dataset.features[name])]
    for table in dataset.select_columns(names).with_format("arrow").iter(_FILE_ROWS if media else 1024):
        for name in media:
            table = table.set_column(table.schema.get_field_index(name), name, _contents(name, table[name], first))
        yield table
        first += len(table)


def _is_file(feature: Any) -> bool:
    return getattr(feature, "pa_type", None) == pa.struct({"bytes": pa.binary(), "path": pa.string()})


def _contents(key: str, column: Any, first: int) -> Any:
    contents = []
    for number, item in enumerate(column.to_pylist(), first):
        if item is None or item["bytes"] is not None or item["path"] is None:
            contents.append(item and item["bytes"])
            continue
        try:
            with files.open_file(item["path"]) as file:
                contents.append(file.read())
        except OpError as error:
            raise placed(error, key, number) from None
    return pa.array(contents, pa.large_binary())


def add_columns(columns: dict[str, Column], key: str, array: Any, first: int) -> None:
    """A struct gives a column for each of its fields, as a nested dict does."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    _add(columns, key, array, first, np.ones(len(array), bool), ())


def _add(columns: dict[str, Column], key: str, array: Any, first: int, present: np.ndarray, levels: Levels) -> None:
    array = _plain(array)
    if array.null_count and levels:
        row = int(array.is_null().to_numpy(zero_copy_only=False).argmax())
        for lengths in reversed(levels):
            row = int(np.searchsorted(np.cumsum(lengths), row, "right"))
        raise placed(ValueError(leaves.MISSING_IN_LIST), key, first + int(np.flatnonzero(present)[row]))
    if array.null_count:
        present = present.copy()
        present[present] = array.is_valid().to_numpy(zero_copy_only=False)
        array = array.drop_null()
    if not present.any():
        return
    first_row = first + int(present.argmax())
    if len(levels) > MOST_AXES or key.count("/") > MOST_AXES:
        raise placed(ValueError(f"it is nested more than {MOST_AXES} deep"), key, first_row)
    if isinstance(array.type, pa.StructType):
        for field, child in zip(array.type, array.flatten()):
            _add(columns, f"{key}/{field.name}", child, first, present, levels)
    elif isinstance(array.type, _LISTS):
        lengths = pc.list_value_length(array).to_numpy().astype(np.int64)
        _add(columns, key, array.flatten(), first, present, (*levels, lengths))
    elif key in columns:
        raise placed(ValueError("two columns have that name. Rename one."), key, first_row)
    else:
        try:
            dtype, values = _entries(array)
        except TypeError as error:
            raise placed(error, key, first_row) from None
        columns[key] = _column(key, dtype, values, first, present, levels)


def _plain(array: Any) -> Any:
    """In one of the few types that `_add` takes apart."""
    kind = array.type
    if isinstance(kind, pa.FixedShapeTensorType) and list(kind.permutation or ()) != sorted(kind.permutation or ()):
        return array  # Its storage has the axes in another order, so it is refused.
    if isinstance(kind, pa.FixedShapeTensorType) and len(array) > array.null_count:
        nested = array.drop_null().storage.flatten()
        for size in reversed(kind.shape):
            nested = pa.FixedSizeListArray.from_arrays(nested, size)
        valid = array.is_valid().to_numpy(zero_copy_only=False)
        return nested.take(pa.array(np.cumsum(valid) - 1, mask=~valid))
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(array.storage)
    if isinstance(kind, pa.DictionaryType):
        return _plain(array.dictionary_decode())
    if isinstance(kind, pa.MapType):
        return array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if pa.types.is_decimal(kind) or kind in (pa.string(), pa.string_view()):
        return array.cast(pa.large_string())
    if kind in (pa.binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return array.cast(pa.large_binary())
    if pa.types.is_time(kind):
        return (
            array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).cast(pa.int64()).view(pa.duration(kind.unit))
        )
    return array


def _entries(array: Any) -> tuple[str | None, Any]:
    """The dtype and the values of an array with no lists and no nulls."""
    kind = array.type
    if pa.types.is_null(kind):
        return None, np.zeros(0, np.int64)
    if kind in (pa.large_string(), pa.large_binary()):
        if not len(array):
            return "string", np.zeros(0, np.int64)
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        return "string", StringArray.from_packed(memoryview(data or b"")[bounds[0] : bounds[-1]], np.diff(bounds))
    if not pa.types.is_primitive(kind) or pa.types.is_interval(kind):
        raise TypeError(f"Arrow's {kind} cannot be stored. Cast it to numbers, strings, dates, or lists of those.")
    leaf = leaves.of_array(array.to_numpy(zero_copy_only=False), copy=False)
    return (leaves.zoned(leaf) if getattr(kind, "tz", None) else leaf).field.dtype, leaf.values


def _column(key: str, dtype: str | None, values: Any, first: int, present: np.ndarray, levels: Levels) -> Column:
    if not levels:
        return scalar_column(dtype, values, present, first)
    if len(levels) == 1:
        by_row = np.zeros(len(present), np.int64)
        by_row[present] = lengths = levels[0]
        shape = (int(lengths[0]) if (lengths == lengths[0]).all() else None,)
        field = Field(dtype, shape, optional=not present.all(), has_values=bool(len(values)))
        return Column(field, values, splits_of(by_row), present, first + int((by_row > 0).argmax()))
    values = values.numpy() if isinstance(values, StringArray) else values
    splits, rows = list(map(splits_of, levels)), [None] * len(present)
    for number, row in enumerate(np.flatnonzero(present).tolist()):
        start, stop, own = number, number + 1, []
        for lengths, bounds in zip(levels, splits):
            own.append(lengths[start:stop])
            start, stop = bounds[start], bounds[stop]
        rows[row] = leaves.of_levels(Field(dtype), values[start:stop], own)  # type: ignore[call-overload]
    return column_of(key, rows, first)  # type: ignore[return-value]
