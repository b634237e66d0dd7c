"""The parsing code that `inspect` prints. Whatever comes from the data goes through `repr`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchtfdata._cli.verify import FileReport
    from torchtfdata._records.fields import Field
    from torchtfdata._records.survey import Survey

_FILES_SPELT_OUT = 3


def parsing_code(
    files: Sequence[FileReport], survey: Survey, decoders: Mapping[str, str | None], fields: Mapping[str, Field]
) -> str | None:
    """A script that defines `dataset`; None if no feature can be parsed.

    Args:
        decoders: "image" for a key that holds only pictures, and the dtype for one that holds only serialized tensors.
        fields: What the files' description says.
    """
    features, lists = survey.descriptions()
    if not any((*features.values(), *lists.values())):
        return None
    lines = ["import torchtfdata as tf", "", *_files([file.path for file in files])]
    decoders = {key: how for key, how in decoders.items() if how and getattr(features[key], "shape", None) == []}
    if not all(field.is_plain for field in fields.values()):  # Plain parsing would lose dtypes or shapes.
        body = _decoding(
            "example",
            {
                key: how
                for key, how in decoders.items()
                if key in fields and not fields[key].optional and fields[key].shape == ()
            },
        )
        lines += ["", "def decode(example):", *(f"    {line}" for line in (*body, "return example")), ""] * bool(body)
        return "\n".join(
            [*lines, f"dataset = tf.read_examples(files){'.map(decode, tf.data.AUTOTUNE)' * bool(body)}\n"]
        )
    if lists:
        lines += [*_spec("context_features", features), *_spec("sequence_features", lists)]
        name, result = "context", "context, lists"
        call = "parse_single_sequence_example(record, context_features, sequence_features)"
    else:
        lines += _spec("features", features)
        name, result, call = "example", "example", "parse_single_example(record, features)"
    single = _decoding(name, decoders)
    body = [f"{result} = tf.io.{call}", *single, f"return {result}"]
    lines += ["", "def parse(record):", *(f"    {line}" for line in (body if single else [f"return tf.io.{call}"])), ""]
    compressions = {file.compression for file in files}
    option = f', compression_type="{files[0].compression}"' if compressions in ({"GZIP"}, {"ZLIB"}) else ""
    lines.append(f"dataset = tf.data.TFRecordDataset(files{option}).map(parse, tf.data.AUTOTUNE)")
    return "\n".join(lines) + "\n"


def _decoding(name: str, decoders: Mapping[str, str | None]) -> list[str]:
    items = {f"{name}[{_literal(key)}]": how for key, how in sorted(decoders.items())}
    return [
        f"{item} = tf.io.decode_image({item})" if how == "image" else f"{item} = tf.io.parse_tensor({item}, tf.{how})"
        for item, how in items.items()
    ]


def _literal(text: str) -> str:
    return repr(text) if '"' in text or "'" in text else f'"{repr(text)[1:-1]}"'


def _files(paths: list[str]) -> list[str]:
    from torchtfdata._formats.filesystems.files import glob

    if len(paths) == 1:
        return [f"files = [{_literal(paths[0])}]"]
    if len(paths) > _FILES_SPELT_OUT and not paths[0].startswith(("http://", "https://")):  # Those have no listing.
        start = _shared_start(paths).rstrip("0")
        end = _shared_start([path[len(start) :][::-1] for path in paths])[::-1]
        pattern = f"{start}*{end}"
        if [path.removeprefix("./") for path in glob(pattern)] == [path.removeprefix("./") for path in paths]:
            return [f"files = tf.io.gfile.glob({_literal(pattern)})"]
    return ["files = [", *(f"    {_literal(path)}," for path in paths), "]"]


def _shared_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071  (By characters, on purpose.)


def _spec(name: str, descriptions: dict[str, Any]) -> list[str]:
    from torchtfdata._records.survey import source_of

    entries = [
        f"    {_literal(key)}: {source_of(description)},"
        if description
        else f"    # {_literal(key)} cannot be parsed: its kind varies."
        for key, description in descriptions.items()
    ]
    return [f"{name} = {{", *entries, "}"] if entries else [f"{name} = {{}}"]
