"""A pandas DataFrame as chunks. Only its columns of Python objects are read row by row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from torchtfdata._records import leaves
from torchtfdata._records.chunks import CHUNK_BYTES, TABLE_ROWS, Chunk, Column, column_of, placed, scalar_column

Adder = Callable[[dict[str, Column], int, int], None]  # Adds what a column of the frame gives for a run of rows.


def chunks_of_frame(frame: pd.DataFrame, chunks_of_rows: Callable[[Iterable[Any]], Iterator[Chunk]]) -> Iterator[Chunk]:
    by_key = _series(frame)
    adders = {key: _adder(key, series) for key, series in by_key.items()}
    objects = {key: series for key, series in by_key.items() if adders[key] is None}
    if objects:
        values = zip(*(np.where(series.isna(), None, series.to_numpy(object)) for series in objects.values()))
        chunks = chunks_of_rows(dict(zip(objects, row)) for row in values)
    else:
        size = sum(series.head(TABLE_ROWS).memory_usage(index=False, deep=True) for series in by_key.values())
        rows = max(1, min(TABLE_ROWS, CHUNK_BYTES * min(len(frame), TABLE_ROWS) // max(size, 1)))
        chunks = (Chunk(first, min(rows, len(frame) - first), {}) for first in range(0, len(frame), rows))
    for chunk in chunks:
        for adder in filter(None, adders.values()):
            adder(own := dict[str, Column](), chunk.first, chunk.first + chunk.size)
            if twice := own.keys() & chunk.columns.keys():
                raise placed(ValueError("two columns have that name. Rename one."), min(twice), chunk.first)
            chunk.columns.update(own)
        yield chunk


def _series(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns, and the index unless it only numbers the rows."""
    items, index = list(frame.items()), frame.index
    for level, name in enumerate(index.names):
        values = pd.Series(index.get_level_values(level))
        is_copy = any(name == key and values.equals(series.reset_index(drop=True)) for key, series in items)
        if not is_copy and (name is not None or index.nlevels > 1 or values.dtype.kind not in "iu"):
            items.append((name if name is not None else f"level_{level}" if index.nlevels > 1 else "index", values))
    by_key: dict[str, pd.Series] = {}
    for name, series in items:
        key = "/".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        if by_key.setdefault(key, series) is not series:
            raise ValueError(f"the DataFrame has two columns, or a column and an index, named {key!r}. Rename one.")
    return by_key


def _adder(key: str, series: pd.Series) -> Adder | None:
    """None if the column holds Python objects other than strings."""
    dtype = series.dtype
    if isinstance(dtype, pd.ArrowDtype) or str(getattr(dtype, "storage", "")).startswith("pyarrow"):
        from torchtfdata._records.tables import add_columns

        array = series.array.__arrow_array__()
        return lambda columns, first, stop: add_columns(columns, key, array[first:stop], first)
    is_zoned = isinstance(dtype, pd.DatetimeTZDtype)
    series = series.dt.tz_convert(None) if is_zoned else series
    # NumPy's floats cannot tell a missing value from NaN, which stays what it is.
    can_lack = not isinstance(series.dtype, np.dtype) or series.dtype.kind in "OmM"
    present = series.notna().to_numpy() if can_lack else np.ones(len(series), bool)
    values = np.asarray(series.array if present.all() else series.array[present])
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        return None
    places = np.concatenate([[0], np.cumsum(present)]) if len(values) < len(series) else range(len(series) + 1)

    def add(columns: dict[str, Column], first: int, stop: int) -> None:
        own = values[places[first] : places[stop]]
        if not len(own):
            return
        if own.dtype == object:
            items = np.full(stop - first, None)
            items[present[first:stop]] = own
            columns[key] = column_of(key, items.tolist(), first)  # type: ignore[assignment]
            return
        try:
            leaf = leaves.of_array(own, copy=False)
        except TypeError as error:
            raise placed(error, key, first) from None
        dtype = (leaves.zoned(leaf) if is_zoned else leaf).field.dtype
        columns[key] = scalar_column(dtype, leaf.values, present[first:stop], first)

    return add
