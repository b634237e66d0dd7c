"""CSV, JSON Lines and Parquet files as rows. Text is read twice: first for the types, which every row decides."""

from __future__ import annotations

import codecs
import contextlib
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.text import pieces
from torchtfdata._ops.csv.cells import MISSING_MARK, shown
from torchtfdata._records.chunks import CHUNK_ROWS, Chunk, column_of
from torchtfdata._records.fields import MOST_AXES
from torchtfdata._records.sources import Source
from torchtfdata._values.errors import OpError
from torchtfdata.data.experimental import make_csv_dataset

# A number with a plus sign or a leading zero is a code, such as a telephone number, and stays text.
_INTEGER = re.compile(rb"\s*-?(0|[1-9]\d{0,18})\s*")
_FRACTION = re.compile(rb"\s*-?(((0|[1-9]\d*)\.\d*|\.\d+)(e[+-]?\d+)?|[1-9]e[+-]\d+|inf(inity)?|nan)\s*", re.IGNORECASE)
_TRUTHS = {b"true": True, b"false": False}
_EXACT_IN_FLOAT64 = 2**53
# What the messages of `make_csv_dataset` call the command's options.
_OPTIONS = {
    r"column_names with header=False|column_names": "--names",
    r"field_delim=": "--delimiter ",
    r'encoding="([\w-]+)"( to make_csv_dataset)?': r"--encoding \1",
    r",? or (column_defaults|drop|read with) [^.;]*(\.\w[^.;]*)*": "",
}


def _compression_of(path: str) -> str:
    with files.open_file(path) as file:
        return pieces.compression_of(file.read(4096))


class _CsvColumn:
    """What all the cells of a column can be read as."""

    def __init__(self, name: str, options: Any) -> None:
        self.name, self._encoding = name, codecs.lookup(options.encoding).name
        self._gaps = {b"", *(mark.encode() for mark in options.na_value)}
        self._kinds = {"text"} if name in options.text else set[str]()
        self._stray: str | None = None

    def see(self, cells: Sequence[bytes], path: str, first: int) -> None:
        for cell in () if "text" in self._kinds else set(cells):
            if (kind := self._kind_of(cell)) == "stray" and self._stray is None:
                self._stray = f"{path}: row {first + cells.index(cell)}, column {self.name!r}: {shown(cell)}"
            self._kinds.add(kind)

    def _kind_of(self, cell: bytes) -> str:
        if cell.strip() in self._gaps:
            return "gap"
        if _INTEGER.fullmatch(cell):
            return (
                "int"
                if abs(number := int(cell)) <= _EXACT_IN_FLOAT64
                else "large"
                if -(2**63) <= number < 2**63
                else "text"
            )
        if _FRACTION.fullmatch(cell):
            return "float" if math.isfinite(float(cell)) or not any(map(cell.__contains__, b"0123456789")) else "text"
        return "bool" if cell.strip().lower() in _TRUTHS else "stray" if MISSING_MARK.fullmatch(cell) else "text"

    def reader(self) -> Callable[[bytes], Any]:
        kinds = self._kinds - {"gap", "stray"}
        read: Any = np.float64 if kinds <= {"int", "float"} else None
        read = (
            int
            if kinds <= {"int", "large"}
            else (lambda cell: _TRUTHS[cell.strip().lower()])
            if kinds == {"bool"}
            else read
        )
        if read is None or not kinds:
            is_recoded = self._encoding.startswith(("utf-16", "utf-32"))
            return lambda cell: cell.decode("utf-8" if is_recoded else self._encoding)
        if self._stray:
            raise ValueError(
                f"{self._stray} stands among numbers. If it marks a missing one, name it with --na-value; "
                "or keep the column as it is with --text."
            )
        return lambda cell: None if cell.strip() in self._gaps else read(cell)


def _cells(path: str, options: Any) -> Iterator[dict[str, list[bytes]]]:
    settings = {"field_delim": options.delimiter.replace("\\t", "\t")} if options.delimiter else {}
    settings |= {"column_names": options.names.split(","), "header": False} if options.names else {}
    settings |= {"compression_type": _compression_of(path), "encoding": options.encoding}
    try:  # With no rows to infer types from, every column is text.
        literal = re.sub(r"[*?\[\\]", r"\\\g<0>", path) if files.is_local(path) else path
        for batch in make_csv_dataset(
            literal, CHUNK_ROWS, num_epochs=1, shuffle=False, num_rows_for_inference=0, **settings
        ):
            yield {name: cells.tolist() for name, cells in batch.items()}
    except (ValueError, OpError) as error:
        message = str(error)
        for pattern, option in _OPTIONS.items():
            message = re.sub(pattern, option, message)
        raise ValueError(message) from None


def _csv(paths: Sequence[str], options: Any) -> tuple[Any, int]:
    columns: dict[str, _CsvColumn] = {}
    count = 0
    for path in paths:
        start = count
        for batch in _cells(path, options):
            columns = columns or {name: _CsvColumn(name, options) for name in batch}
            if batch.keys() != columns.keys():
                raise ValueError(f"{path} has the columns {list(batch)}, but an earlier file has {list(columns)}")
            for name, cells in batch.items():
                columns[name].see(cells, path, count - start)
            count += len(cells)
    if count and (unknown := set(options.text) - columns.keys()):
        raise ValueError(f"--text names {min(unknown)!r}, but the columns are {list(columns)}")
    readers = {name: column.reader() for name, column in columns.items()}

    def chunks() -> Iterator[Chunk]:
        first = 0
        for path, batch in ((name, cells) for name in paths for cells in _cells(name, options)):
            made = {}
            for name, cells in batch.items():
                try:
                    made[name] = column_of(name, list(map(readers[name], cells)), first)
                except UnicodeDecodeError as error:
                    raise ValueError(
                        f"{path}: column {name!r}: {error.object[:60]!r} is not {error.encoding} text. Pass the "
                        "file's --encoding, such as cp1252 for one from Excel on Windows."
                    ) from None
            yield Chunk(first, len(cells), {name: column for name, column in made.items() if column})
            first += len(cells)

    return Source(chunks(), count), count


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(made := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {next(key for key in made if keys.count(key) > 1)!r} comes twice")
    return made


def _json_rows(paths: Sequence[str], change: Callable[[Any], Any]) -> Iterator[Any]:
    decode = json.JSONDecoder(object_pairs_hook=_object).decode
    for path in paths:
        for piece, spans in pieces.lines(path, _compression_of(path), None):
            for span in spans.tolist():
                try:
                    if line := piece.record(span).strip():
                        if not isinstance(row := decode(line.decode()), dict):
                            raise ValueError("it is not an object")
                        yield change(row)
                except (ValueError, RecursionError) as error:
                    raise ValueError(
                        f"{piece.origin(span)}: {error.args[-1] if isinstance(error, UnicodeError) else error}. "
                        "Each line must hold one JSON object, in UTF-8."
                    ) from None


def _with_floats(value: Any, floats: set[tuple[str, ...]], keys: tuple[str, ...] = (), depth: int = 0) -> Any:
    """JSON has one kind of number: under keys where any has a fraction, all become float64. `floats` collects those."""
    if depth > MOST_AXES:
        raise ValueError(f"it is nested more than {MOST_AXES} deep")
    if type(value) is dict:
        return {key: _with_floats(item, floats, (*keys, key), depth + 1) for key, item in value.items()}
    if type(value) is list:
        kinds = set(map(type, value))
        if kinds <= {str} or (kinds == {int} and keys not in floats):
            return value
        if kinds == {float}:
            floats.add(keys)
            return np.array(value)
        return [_with_floats(item, floats, keys, depth + 1) for item in value]
    if type(value) is float:
        floats.add(keys)
    elif type(value) is not int or keys not in floats:
        return value
    elif abs(value) > _EXACT_IN_FLOAT64:
        raise ValueError(f"{'/'.join(keys)!r} has fractions elsewhere, and float64 cannot hold all integers that large")
    return np.float64(value)


class _JsonLines:
    def __init__(self, paths: Sequence[str]) -> None:
        self._paths, self._floats = paths, set[tuple[str, ...]]()
        self._count = sum(1 for _ in self)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        return _json_rows(self._paths, lambda row: _with_floats(row, self._floats))


def _jsonl(paths: Sequence[str], options: Any) -> tuple[Any, int]:
    return (rows := _JsonLines(paths)), len(rows)


@contextlib.contextmanager
def _parquet_file(path: str) -> Iterator[Any]:
    import pyarrow.parquet

    with files.open_file(path) as file:
        try:
            yield pyarrow.parquet.ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
        except (pyarrow.ArrowException, OSError) as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from None


def _parquet(paths: Sequence[str], options: Any) -> tuple[Any, int]:
    try:
        from torchtfdata._records.tables import chunks_of_batches
    except ImportError as error:
        raise ImportError('reading Parquet needs pyarrow. Run: pip install "torchtfdata[parquet]"') from error
    count = 0
    for path in paths:
        with _parquet_file(path) as file:
            count += file.metadata.num_rows

    def batches() -> Iterator[Any]:
        for path in paths:
            with _parquet_file(path) as file:
                yield from file.iter_batches(CHUNK_ROWS, use_threads=False)

    return Source(chunks_of_batches(batches()), count), count


READERS = {"csv": _csv, "jsonl": _jsonl, "parquet": _parquet}
