"""`DatasetInfo`: what `dataset_info.json` says about a prepared folder."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any

from torchtfdata._values.redacting import redacted
from torchtfdata.tfds.declaring import VERSION, Version
from torchtfdata.tfds.feature_json import features_from
from torchtfdata.tfds.folders import INFO_FILE, fields_of, inside, interpreting, not_found, read_json
from torchtfdata.tfds.splits import FileInstruction, SplitDict, SplitInfo

FILE_FORMATS = TFRECORD, ARRAY_RECORD = "tfrecord", "array_record"

_MAX_SHARDS = 1 << 17
_CATALOGUE = "https://www.tensorflow.org/datasets/catalog/"
_USUAL_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


def chosen_format(asked: Any, *available: Any) -> str:
    """`asked` if it is among those `available`; if it is None, the best of them. Each may be of TFDS's enum."""
    wanted, *names = (str(getattr(one, "value", one)).lower() for one in (asked, *available))
    candidates = names if asked is None else [wanted]
    if (found := next((name for name in FILE_FORMATS if name in candidates), None)) is None:
        raise ValueError(
            f"the file format {candidates[0]!r} is not offered: only {' and '.join(map(repr, FILE_FORMATS))} are. "
            "TFDS can write those with `tfds convert_format`."
        )
    if found not in names:
        raise ValueError(f"the file format {found!r} was asked for, but the data is read as {names[0]!r}")
    return found


class DatasetInfo:
    """A prepared data set's `name`, `version`, `splits`, `features`, `supervised_keys`, `description` and so on."""

    file_format, nondeterministic_order = TFRECORD, False
    config_tags: Sequence[str] = ()
    _license: str | None = None

    def __init__(self, folder: str, file_format: Any = None) -> None:
        self.data_dir = folder
        path = f"{folder}/{INFO_FILE}"
        if (entry := read_json(path)) is None:
            raise not_found(f"{path} does not exist, so that is not a folder that TFDS has prepared")
        with interpreting(path):
            fields = fields_of(entry)
            self._read(fields, file_format)
        if (described := fields.get("features")) is None:
            path = f"{folder}/features.json"
            if (described := read_json(path)) is None:
                remedy = "TFDS has written it since version 4. Prepare the data again."
                raise ValueError(f"{redacted(path)} is missing; {remedy}")
        with interpreting(path):
            self.features: Any = features_from(described, folder)

    @classmethod
    def described(cls, folder: str, fields: dict[str, Any], features: Any) -> DatasetInfo:
        """For a folder with no metadata. `fields` is what `dataset_info.json` would hold."""
        info = object.__new__(cls)
        info.data_dir, info.features = folder, features
        info._read(fields)
        return info

    def _read(self, fields: dict[str, Any], file_format: Any = None) -> None:
        available = fields.get("file_format") or TFRECORD, *fields.get("alternative_file_formats", ())
        self.file_format = chosen_format(file_format, *available)
        if fields.get("is_blocked"):
            raise ValueError(f"its makers have blocked this version: {fields['is_blocked']!r}")
        self.name: str = fields["name"]
        version = fields.get("version", "")
        self.version: str = Version(version) if VERSION.fullmatch(version) else version
        self.config_name: str = fields.get("config_name", "")
        self.config_description: str = fields.get("config_description", "")
        self.full_name = "/".join(filter(None, (self.name, self.config_name, self.version)))
        self.description: str = fields.get("description", "")
        self.citation: str = fields.get("citation", "")
        self.homepage: str = next(iter(fields.get("location", {}).get("urls", ())), "") or _CATALOGUE + self.name
        self.config_tags = list(fields.get("config_tags", ()))
        self.nondeterministic_order = bool(fields.get("nondeterministic_order"))
        self._license = fields.get("redistribution_info", {}).get("license")
        self.release_notes: dict[str, str] = fields.get("release_notes", {})
        self.disable_shuffling = bool(fields.get("disable_shuffling"))
        self.download_size = int(fields.get("download_size") or fields.get("size_in_bytes", 0))
        self.supervised_keys = _supervised_keys(fields.get("supervised_keys", {}))
        splits = [self._split(fields_of(entry)) for entry in fields.get("splits", ())]
        self.splits = SplitDict({split.name: split for split in splits})

    def _split(self, fields: dict[str, Any]) -> SplitInfo:
        name, lengths = str(fields["name"]), [int(length) for length in fields.get("shard_lengths", ())]
        if len(lengths) > _MAX_SHARDS:
            raise ValueError(f"split {name!r} declares {len(lengths):,} shards; the limit is {_MAX_SHARDS:,}")
        if min(lengths, default=0) < 0:
            raise ValueError(f"a shard of split {name!r} has a negative length")
        template = fields.get("filepath_template") or _USUAL_TEMPLATE
        paths = [
            inside(self.data_dir, _file_name(template, self.name, name, self.file_format, n, len(lengths)))
            for n in range(len(lengths))
        ]
        if len(set(paths)) < len(paths):
            raise ValueError(f"the template {template!r} gives all the shards of split {name!r} one name")
        shards = [FileInstruction(path, 0, length, length) for path, length in zip(paths, lengths)]
        return SplitInfo(name, shards, int(fields.get("num_bytes", 0)))

    @property
    def dataset_size(self) -> int:
        """The bytes in all splits."""
        return sum(split.num_bytes for split in self.splits.values())

    @functools.cached_property
    def metadata(self) -> dict[str, Any]:
        """What the data set's makers put in `metadata.json`."""
        return read_json(f"{self.data_dir}/metadata.json") or {}

    def __repr__(self) -> str:
        """TFDS's very text. Programs hash it, to find the statistics that they have stored for a data set."""
        from google.protobuf.text_encoding import CEscape

        splits = "".join(f"    '{name}': {self.splits[name]},\n" for name in sorted(self.splits))
        shown = {
            "name": repr(self.name),
            "full_name": repr(self.full_name),
            "description": f'"""\n{self.description}\n"""',
            "config_description": self.config_description and f'"""\n{self.config_description}\n"""',
            "config_tags": ", ".join(self.config_tags),
            "homepage": repr(self.homepage),
            "data_dir": repr(self.data_dir),
            "file_format": self.file_format,
            "download_size": _size_text(self.download_size),
            "dataset_size": _size_text(self.dataset_size),
            "features": repr(self.features),
            "supervised_keys": str(self.supervised_keys),
            "disable_shuffling": str(self.disable_shuffling),
            "nondeterministic_order": str(self.nondeterministic_order),
            "splits": f"{{\n{splits}}}",
            "citation": f'"""{self.citation}"""',
            "redistribution_info": self._license and f'license: "{CEscape(self._license, True)}"',
        }
        lines = "".join(f"\n{name}={text}," for name, text in shown.items() if text).replace("\n", "\n    ")
        return f"tfds.core.DatasetInfo({lines}\n)"


def _size_text(size: int) -> str:
    if size < 1024:
        return f"{size} bytes" if size else "Unknown size"
    power = min((size.bit_length() - 1) // 10, 5)
    return f"{size / 1024**power:.2f} {'KMGTP'[power - 1]}iB"


def _file_name(template: str, dataset: str, split: str, file_format: str, index: int, count: int) -> str:
    """`str.format` would let a template reach the attributes of its values."""
    width = max(5, len(str(count)))
    values = {
        "DATASET": dataset,
        "SPLIT": split,
        "FILEFORMAT": file_format,
        "SHARD_INDEX": f"{index:0{width}}",
        "NUM_SHARDS": f"{count:0{width}}",
        "SHARD_X_OF_Y": f"{index:0{width}}-of-{count:0{width}}",
    }

    def value_of(variable: re.Match[str]) -> str:
        if variable[1] not in values:
            raise ValueError(f"the file name template {template!r} has the unknown variable {variable[0]!r}")
        return values[variable[1]]

    return re.sub(r"\{([^{}]*)\}", value_of, template)


def _supervised_keys(entry: dict[str, Any]) -> Any:
    fields = fields_of(entry)
    if "input" in fields and "output" in fields:
        return fields["input"], fields["output"]
    if "tuple" in fields:
        return tuple(map(_supervised_keys, fields["tuple"].get("items", ())))
    if "dict" in fields:
        return {name: _supervised_keys(part) for name, part in sorted(fields["dict"].get("dict", {}).items())}
    return fields.get("feature_key")
