"""The parsing code that `inspect` prints. Whatever comes from the data goes through `repr`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchtfdata._cli.verify import FileReport
    from torchtfdata._records.survey import Survey

_FILES_SPELT_OUT = 3


def parsing_code(files: Sequence[FileReport], survey: Survey, pictures: Sequence[str]) -> str | None:
    """A script that defines `dataset`; None if no feature can be parsed. `pictures` are keys that hold only those."""
    features, lists = survey.descriptions()
    if not any((*features.values(), *lists.values())):
        return None
    lines = ["import torchtfdata as tf", "", *_files([file.path for file in files])]
    if lists:
        lines += [*_spec("context_features", features), *_spec("sequence_features", lists)]
        name, result = "context", "context, lists"
        call = "parse_single_sequence_example(record, context_features, sequence_features)"
    else:
        lines += _spec("features", features)
        name, result, call = "example", "example", "parse_single_example(record, features)"
    single = [f"{name}[{_literal(key)}]" for key in sorted(pictures) if getattr(features[key], "shape", None) == []]
    body = [
        f"{result} = tf.io.{call}",
        *(f"{item} = tf.io.decode_image({item})" for item in single),
        f"return {result}",
    ]
    lines += ["", "def parse(record):", *(f"    {line}" for line in (body if single else [f"return tf.io.{call}"])), ""]
    compressions = {file.compression for file in files}
    option = f', compression_type="{files[0].compression}"' if compressions in ({"GZIP"}, {"ZLIB"}) else ""
    lines.append(f"dataset = tf.data.TFRecordDataset(files{option}).map(parse, tf.data.AUTOTUNE)")
    return "\n".join(lines) + "\n"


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
