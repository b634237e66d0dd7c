"""What a set of shards says about itself: JSON in the first record of each shard, where parsers pass over it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from torchtfdata._formats.records import contents, tfrecord
from torchtfdata._records.fields import MOST_AXES, Field, Form
from torchtfdata._values.errors import DataLossError, UnimplementedError

VERSION = 1

_DTYPE = re.compile(
    r"string|bool|u?int(8|16|32|64)|bfloat16|float(16|32|64)"
    r"|(datetime|timedelta)64\[\d{0,9}([YMWDhm]|[munpfa]?s)\]( UTC)?"
)


class Description(NamedTuple):
    """`rank` is the writer's rank and the world's size, if it was one of several."""

    fields: Mapping[str, Field]
    rank: tuple[int, int] | None = None

    def encode(self) -> bytes:
        """Empty where a sample of the records tells the same."""
        fields = {key: field.settled() for key, field in self.fields.items()}
        if self.rank is None and all(map(_is_evident, fields.values())):
            return b""
        entries = {key: _entry(field) for key, field in fields.items()}
        whole = {"torchtfdata": VERSION, "features": entries} | ({"rank": self.rank} if self.rank else {})
        return json.dumps(whole, separators=(",", ":")).encode()


def _is_evident(field: Field) -> bool:
    return field.is_plain and field.is_fixed and not field.optional and field.shape != (1,)


def _entry(field: Field) -> dict[str, Any]:
    usual = Field._field_defaults
    return {name: value for name, value in field._asdict().items() if name not in usual or value != usual[name]}


def description_in(record: bytes, path: str) -> Description | None:
    note = contents.note_in(record)
    if note is None:
        return None
    try:
        whole = json.loads(note)
        if (version := whole["torchtfdata"]) != VERSION:
            raise UnimplementedError(
                f"{path} is described in format version {version!r:.20}, but this release reads {VERSION}. "
                "Upgrade torchtfdata, or pass features= to read the plain Examples."
            )
        rank, size = whole.get("rank", (0, 0))
        fields = {key: _field(entry, len(record)) for key, entry in whole["features"].items()}
        return Description(fields, (rank, size) if size else None)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise DataLossError(
            f"{path}: the description in its first record is malformed ({error!r:.200}). "
            "Pass features= to read the plain Examples."
        ) from None


def _field(entry: dict[str, Any], record_bytes: int) -> Field:
    field = Field(**entry)
    field = field._replace(shape=None if field.shape is None else tuple(field.shape))
    sizes = [size for size in field.shape or () if size is not None]
    if (
        not (field.dtype is None or _DTYPE.fullmatch(field.dtype))
        or field.form not in get_args(Form)
        or (field.form != "dense" and len(field.shape or ()) < 2)
        or len(field.shape or ()) > MOST_AXES
        or not all(type(size) is int and 0 <= size < 2**31 for size in sizes)
        # Room is made for fixed features before they are parsed, and each value takes at least a byte.
        or (field.is_fixed and math.prod(sizes) > (2**31 if field.optional else record_bytes))
    ):
        raise ValueError(entry)
    return field


def first_record(path: str) -> bytes | None:
    """Of a TFRecord file."""
    return next((records[0] for records in tfrecord.stream_records(path, None, stop=1)), None)
