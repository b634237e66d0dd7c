"""One record as text or as JSON."""

from __future__ import annotations

import base64
import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from torchtfdata._cli.console import counted, escaped

_VALUES, _STRINGS, _STEPS, _CHARACTERS, _BYTES, _FIELDS, _DEPTH = 8, 3, 4, 80, 24, 20, 8
_EVENT_FIELDS = {1: "wall_time", 2: "step", 3: "file_version", 4: "graph_def", 5: "summary"}


def as_json(record: bytes) -> dict[str, Any]:
    from torchtfdata._formats.records import contents

    example = contents.as_example(record)
    entry: dict[str, Any] = {"type": contents.type_of(record, example)}
    if example is None:
        return entry | {"data": json_value(record)} | _json_tensors([record])
    entry["features"] = {key: _json_feature(feature) for key, feature in sorted(example.context.feature.items())}
    if entry["type"] == contents.SEQUENCE_EXAMPLE:
        lists = sorted(example.feature_lists.feature_list.items())
        entry["feature_lists"] = {key: list(map(_json_feature, steps.feature)) for key, steps in lists}
    return entry


def _json_feature(feature: Any) -> dict[str, Any]:
    from torchtfdata._formats.records.contents import values_of

    kind, values = values_of(feature)
    return {"kind": kind, "values": list(map(json_value, _shortest(values) if kind == "float32" else values))} | (
        _json_tensors(values) if kind == "string" else {}
    )


def _json_tensors(strings: Sequence[bytes]) -> dict[str, Any]:
    """What the strings hold, if all are serialized tensors."""
    from torchtfdata._formats.records.contents import tensor_of

    found = list(itertools.takewhile(bool, map(tensor_of, strings)))
    entries = [tensor._asdict() | {"values": list(map(json_value, _entries(tensor)))} for tensor in found if tensor]
    return {"tensors": entries} if 0 < len(found) == len(strings) else {}


def _entries(tensor: Any, most: int | None = None) -> list[Any]:
    values = tensor.values[:most]
    if tensor.dtype.startswith("complex"):
        return list(map(str, values))
    return _shortest(values) if tensor.dtype == "float32" else values if tensor.dtype == "string" else values.tolist()


def _shortest(values: Sequence[float]) -> list[float]:
    """With the fewest digits that give the same float32."""
    import numpy as np

    return [float(str(value)) for value in np.array(values, np.float32)]


def json_value(value: Any) -> Any:
    if isinstance(value, bytes):
        with contextlib.suppress(UnicodeDecodeError):
            return value.decode()
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no such numbers.
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def as_text(record: bytes, full: bool) -> list[str]:
    """What the record is, then the lines that show it."""
    from torchtfdata._formats.records import contents

    example = contents.as_example(record)
    name = contents.type_of(record, example)
    heading = f"{contents.DESCRIPTIONS[name]}, {counted(len(record), 'byte')}"
    if example is None:
        return [f"{heading}, not an Example", *_other_lines(name, record, full)]
    return [heading, *_example_lines(example, full)]


def _other_lines(name: str, record: bytes, full: bool) -> Iterator[str]:
    from torchtfdata._formats.records import contents

    fields = None if name in (contents.BYTES, contents.PICTURE, contents.TENSOR) else contents.wire_fields(record)
    if not fields:
        yield f"  {string_text(record, full)}"
    elif name == contents.RANKING_LIST:
        examples = [value for number, value in fields if number == 1]
        parts = [("context", value) for number, value in fields if number == 2]
        parts += [(f"example {n} of {len(examples)}", value) for n, value in enumerate(examples, 1)]
        for title, value in parts if full else parts[:_STEPS]:
            yield f"  {title}"
            yield from (f"  {line}" for line in _example_lines(contents.as_example(value), full))
    else:
        names = _EVENT_FIELDS if name == contents.EVENT else {}
        yield from _message_lines([(names.get(number, number), value) for number, value in fields], full, 1)


def _example_lines(example: Any, full: bool) -> list[str]:
    from torchtfdata._records.restoring import exact_values

    rows = []
    for key, feature in sorted(example.context.feature.items()):
        exact = exact_values(example, key.rpartition(":")[0]) if key.endswith(":float64") else None
        text = _feature_text(feature, full) if exact is None else _typed_text("float64", exact.tolist(), full)
        rows.append((escaped(key), text))
    for key, stored in sorted(example.feature_lists.feature_list.items()):
        steps = stored.feature if full else stored.feature[:_STEPS]
        rows.append((escaped(key), counted(len(stored.feature), "step")))
        rows += [(f"  [{number}]", _feature_text(step, full)) for number, step in enumerate(steps)]
        rows += [("  ...", "")] * (len(steps) < len(stored.feature))
    width = max((len(key) for key, _ in rows), default=0)
    return [f"  {key:{width}}  {text}".rstrip() for key, text in rows]


def _feature_text(feature: Any, full: bool) -> str:
    from torchtfdata._formats.records.contents import values_of

    kind, values = values_of(feature)
    return "no kind" if kind is None else _typed_text(kind, values, full)


def _typed_text(kind: str, values: Sequence[Any], full: bool) -> str:
    return f"{f'{kind}[{len(values)}]':12} {values_text(kind, values, full)}"


def values_text(kind: str, values: Sequence[Any], full: bool = False) -> str:
    shown = values if full else values[: _STRINGS if kind == "string" else _VALUES]
    if kind == "string":
        texts = [string_text(value, full) for value in shown]
    else:
        texts = list(map(str, _shortest(shown) if kind == "float32" else shown))
    return ", ".join(texts + ["..."] * (len(shown) < len(values)))


def _plain_text(data: bytes) -> str | None:
    with contextlib.suppress(UnicodeDecodeError):
        return None if b"\0" in data else data.decode()
    return None


def string_text(data: bytes, full: bool) -> str:
    from torchtfdata._formats.records.contents import picture_of, tensor_of

    if not full and (picture := picture_of(data)):
        details = f"{picture.mode} {picture.width}x{picture.height}" if picture.height else "with a bad header"
        return f"<{picture.format} {details}, {counted(len(data), 'byte')}>"
    if tensor := tensor_of(data):
        shown = _entries(tensor, None if full else _STRINGS if tensor.dtype == "string" else _VALUES)
        texts = [_bytes_text(value, full) if tensor.dtype == "string" else str(value) for value in shown]
        texts += ["..."] * (len(shown) < len(tensor.values))
        return f"<tensor {tensor.dtype}{list(tensor.shape)}{': ' * bool(texts)}{', '.join(texts)}>"
    return _bytes_text(data, full)


def _bytes_text(data: bytes, full: bool) -> str:
    text = _plain_text(data)
    value, limit = (data, _BYTES) if text is None else (text, _CHARACTERS)
    return repr(value) if full or len(value) <= limit else f"{value[:limit]!r}... ({counted(len(data), 'byte')})"


def _message_lines(fields: Sequence[tuple[Any, Any]], full: bool, depth: int) -> Iterator[str]:
    """Fields by number, as far as their encoding tells what they hold."""
    from torchtfdata._formats.records.contents import wire_fields

    indent, shown = "  " * depth, fields if full else fields[:_FIELDS]
    for number, value in shown:
        if not isinstance(value, bytes):
            yield f"{indent}{number}: {value}"
        elif depth < _DEPTH and not (_plain_text(value) or "\0").isprintable() and (inner := wire_fields(value)):
            yield f"{indent}{number}:"
            yield from _message_lines(inner, full, depth + 1)
        else:
            yield f"{indent}{number}: {string_text(value, full)}"
    if len(shown) < len(fields):
        yield f"{indent}... ({counted(len(fields), 'field')})"
