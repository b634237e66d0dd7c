"""CSV records into columns. The C kernel takes the well-formed ones; the code here defines all the answers."""

from __future__ import annotations

import dataclasses
import decimal
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._formats.text import pieces as text
from torchtfdata._ops.csv.cells import GROUPED_NUMBER, MISSING_MARK, ODD_NUMBER, TOTAL, number_in, shown
from torchtfdata._ops.csv.grammar import ANY_NUMBER, Dialect, Flaw
from torchtfdata._ops.strings.conversion import parse_numbers
from torchtfdata._values import dtypes
from torchtfdata._values.convert import as_bytes, convert
from torchtfdata._values.dtypes import DType
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.processes import cached_property
from torchtfdata._values.strings import StringArray

# From narrow to wide. The kernel numbers them in this order.
COLUMN_TYPES = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.string)
EXACT_IN_FLOAT32 = 2**24  # And so is every whole number below.

AS_STRING = "Read the column as tf.string, then use tf.strings.regex_replace and tf.strings.to_number"
DROP_LINE = "delete it, or drop it with ignore_errors and the columns' types given"

_NOT_DATA = "If the line is a title, a note or a separator, delete it, or drop such lines with ignore_errors"
_MAX_TEXT_BYTES = (1 << 31) - 1


class Field(NamedTuple):
    """A column to read. `default` is a string, or the bytes of a number; None if a value is required."""

    place: int
    dtype: DType
    default: bytes | None


def fields_of(record_defaults: Sequence[Any], places: Sequence[int]) -> tuple[Field, ...]:
    fields = []
    for number, (place, given) in enumerate(zip(places, record_defaults)):
        default = convert(given)
        dtype = dtypes.as_dtype(default.dtype)
        if dtype not in COLUMN_TYPES:
            raise InvalidArgumentError(
                f"default {number} is {dtype.name}, but a CSV column is int32, int64, float32, float64 or string"
            )
        if default.ndim > 1 or default.numel() > 1:
            raise InvalidArgumentError(f"default {number} must be one value or none, but has shape {[*default.shape]}")
        value = None
        if default.numel():
            value = default.item() if dtype is dtypes.string else np.array(default.item(), dtype.name).tobytes()
        fields.append(Field(place, dtype, value))
    if not fields:
        raise InvalidArgumentError("record_defaults must have an entry for each column to read, but is empty")
    return tuple(fields)


def dialect_of(field_delim: Any, use_quote_delim: Any) -> Dialect:
    delimiter = as_bytes(field_delim)
    if len(delimiter) != 1 or delimiter in (b'\r\n"' if use_quote_delim else b"\r\n"):
        raise InvalidArgumentError(f"field_delim must be one byte, and no line end or quote, but is {field_delim!r}")
    return Dialect(bytes(delimiter), bool(use_quote_delim))


@dataclasses.dataclass(frozen=True)
class Parser:
    """Reads `fields` from records that have between `fewest` and `most` fields.

    Attributes:
        missing: The text that stands for an empty field.
        from_file: False for `decode_csv`, whose records may be any strings, and are read only as far as needed.
        names: Of all the file's columns, if they are known.
        spare: Empty fields may follow the last.
        label: The place of the label.
        whole: Places that were inferred to be float32 from small whole numbers. One that it would round is refused.
    """

    fields: tuple[Field, ...]
    fewest: int
    most: int
    dialect: Dialect
    missing: bytes
    from_file: bool = True
    names: tuple[Any, ...] = ()
    spare: bool = False
    label: int | None = None
    whole: frozenset[int] = frozenset()

    @cached_property
    def _plan(self) -> tuple[np.ndarray, bytes]:
        """The kernel's description of each field, and the string defaults that it points into."""
        rows, defaults = [], b""
        for place, dtype, default in self.fields:
            if dtype is dtypes.string:
                fallback = len(defaults) << 32 | len(default or b"")
                defaults += default or b""
            else:
                fallback = np.frombuffer((default or b"").ljust(8, b"\0"), np.int64).item()
            rows.append((place, COLUMN_TYPES.index(dtype), default is not None, fallback))
        return np.array(rows, np.int64), defaults

    @cached_property
    def _number_types(self) -> set[DType]:
        return {field.dtype for field in self.fields} - {dtypes.string}

    def parse(self, records: StringArray) -> tuple[list[Any], dict[int, Flaw]]:
        """A flat column for each field, and the flaw of each record whose entries in them mean nothing."""
        starts, lengths = (np.ascontiguousarray(part, np.int64).ravel() for part in (records.starts, records.lengths))
        (plan, defaults), count = self._plan, len(starts)
        if (size := len(defaults) + int(lengths.sum())) > _MAX_TEXT_BYTES:
            raise InvalidArgumentError(f"{size} bytes of CSV are too many to read at once; the limit is 2 GiB")
        # An odd number of cache lines for each column. At a power of two, a record's fields would evict each other.
        pitch = (-(-count // 8) | 1) * 8
        values, left = np.zeros((len(plan), pitch), np.int64), np.ones(count, np.bool_)
        strings = bytearray(defaults)
        if text.kernel is not None:
            strings = strings.ljust(size, b"\0")
            grammar = self.dialect.delimiter[0], self.dialect.quotes, self.dialect.spaced
            rules = plan, self.fewest, self.most, *grammar, self.spare, self.missing
            used = text.kernel.parse(records.data, starts, lengths, *rules, values, strings, len(defaults), left)
            del strings[used:]
        views = {dtype: values.view(dtype.as_numpy_dtype) for dtype in self._number_types}
        columns = [views.get(field.dtype, values)[number, :count] for number, field in enumerate(self.fields)]
        for column, field in zip(columns, self.fields) if self.whole else ():
            if field.place in self.whole:
                left |= np.abs(column) >= EXACT_IN_FLOAT32
        flaws = {}
        for row in np.flatnonzero(left).tolist():
            found = self._values(records.data[starts[row] : starts[row] + lengths[row]].tobytes())
            if isinstance(found, Flaw):
                flaws[row] = found
                continue
            for column, value in zip(columns, found):
                if isinstance(value, bytes):
                    column[row] = len(strings) << 32 | len(value)
                    strings += value
                else:
                    column[row] = value
        data = np.frombuffer(bytes(strings), np.uint8)
        return [
            StringArray(data, column >> 32, column & text.LENGTH_MASK)
            if field.dtype is dtypes.string
            else torch.from_numpy(column)
            for column, field in zip(columns, self.fields)
        ], flaws

    def _values(self, record: bytes) -> list[Any] | Flaw:
        if self.from_file:
            cells, flaw = self.dialect.fields(record)
        else:
            cells, flaw = self.dialect.leading_fields(record, self.fewest if self.most == ANY_NUMBER else ANY_NUMBER)
        if self.spare and not any(cells[self.most :]):
            del cells[self.most :]
        if flaw or not self.fewest <= len(cells) <= self.most:
            return self._other_delimiter(record) or flaw or self._miscount(record, cells)
        values = []
        for place, dtype, default in self.fields:
            cell = cells[place]
            if cell and cell != self.missing:
                try:
                    values.append(cell if dtype is dtypes.string else _number(cell, dtype))
                except InvalidArgumentError:
                    return self._other_delimiter(record) or Flaw(place, self._not_a_number(cell, dtype))
                if place in self.whole and _loses_units(cell, values[-1]):
                    advice = "Give the column a wider type in column_defaults, or pass num_rows_for_inference=None"
                    return Flaw(place, f"float32 cannot tell {shown(cell)} from its neighbours. {advice}")
            elif default is None and place == self.label:
                advice = "Fill it in, drop such rows with ignore_errors=True, or give it a value in column_defaults"
                return Flaw(place, f"the label is empty. {advice}")
            elif default is None:
                advice = f"Give it one of type {dtype.name}"
                return Flaw(place, f"the field is empty, but required, as its column has no default. {advice}")
            else:
                values.append(default if dtype is dtypes.string else np.frombuffer(default, dtype.name)[0])
        return values

    def _other_delimiter(self, record: bytes) -> Flaw | None:
        for other in self.dialect.others() if self.fewest > 1 else ():
            cells, flaw = other.fields(record)
            if flaw is None and self.fewest <= len(cells) <= self.most:
                return Flaw(0, f"the fields of {shown(record)} seem to have another delimiter. Pass {other.argument}")
        return None

    def _miscount(self, record: bytes, cells: list[bytes]) -> Flaw:
        few = len(cells) < self.fewest
        wanted = self.fewest if few else self.most
        bound = "" if self.fewest == self.most else "at least " if few else "at most "
        if few:
            advice = _NOT_DATA if record.strip() else "Filter out blank lines first"
        elif not any(cells[wanted:]):
            advice = "The line ends in a delimiter"
        else:
            advice = "A field that holds the delimiter, such as a number with a decimal comma, needs quotes"
        if not few and not self.names:
            advice += ". To read only some columns, pass select_cols"
        reason = f"expected {bound}{wanted} fields, but {shown(record)} has {len(cells)}. {advice}"
        return Flaw(min(len(cells), wanted), reason)

    def _not_a_number(self, cell: bytes, dtype: DType) -> str:
        argument = "column_defaults" if self.names else "record_defaults"
        if GROUPED_NUMBER.fullmatch(cell):
            advice = f"It has a decimal comma or a thousands separator. {AS_STRING}"
        elif MISSING_MARK.fullmatch(cell):
            advice = f"If it marks a missing value, pass na_value={cell.decode()!r}"
        elif ODD_NUMBER.fullmatch(cell):
            advice = "Write it as a plain number"
        elif TOTAL.fullmatch(cell):
            advice = f"If the line is a total, {DROP_LINE}"
        elif cell.startswith(b"\xef\xbb\xbf"):
            advice = "It starts with a byte order mark, which CsvDataset removes from the start of a file"
        else:
            advice = f"Give the column a wider type in {argument}"
            advice += ", or infer types from all rows with num_rows_for_inference=None" if self.names else ""
            if not re.search(rb"\d", cell):
                advice += ". If this line is the header, it has to be the first, with header=True, or be skipped"
        return f"{shown(cell)} is not a valid {dtype.name}. {advice}"

    def error(self, origin: str, flaw: Flaw) -> InvalidArgumentError:
        name = f" ({self.names[flaw.place]!r})" if flaw.place < len(self.names) else ""
        return InvalidArgumentError(f"{origin}, column {flaw.place + 1}{name}: {flaw.reason}.")


def _loses_units(cell: bytes, value: Any) -> bool:
    return abs(float(value)) >= EXACT_IN_FLOAT32 and b"e" not in cell.lower() and number_in(cell) != float(value)


def _number(cell: bytes, dtype: DType) -> Any:
    if dtype is not dtypes.float32:
        return parse_numbers([cell], dtype)[0]
    wide = parse_numbers([cell], dtypes.float64)
    value = float(wide[0])
    # A double half way between two floats would be rounded twice, so it is moved towards the true value.
    if value and math.isfinite(value) and not wide.view(np.int64)[0] & 0xFFFFFFF and b"x" not in cell.lower():
        exact, rounded = decimal.Decimal(cell.decode()), decimal.Decimal.from_float(value)
        if exact != rounded:
            value = math.nextafter(value, math.inf if exact > rounded else -math.inf)
    with np.errstate(over="ignore"):
        return np.float32(value)
