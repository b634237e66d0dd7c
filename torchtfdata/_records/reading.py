"""`infer_features` and `read_examples`."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from torchtfdata._formats.protos import messages
from torchtfdata._formats.records import contents
from torchtfdata._formats.records.array_records import is_array_record
from torchtfdata._ops.io.features import FixedLenFeature, RaggedFeature
from torchtfdata._ops.io.parse_plan import plan_for, shape_of
from torchtfdata._ops.io.parsing import parse_single_example, parse_single_sequence_example
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._pipeline.stages.array_records import ArrayRecordFile
from torchtfdata._pipeline.stages.records import RecordFile
from torchtfdata._records.fields import EXACT, LENGTHS, SHAPE, Field
from torchtfdata._records.inputs import record_files
from torchtfdata._records.recognising import Fields, example_in, recognise
from torchtfdata._records.restoring import Restorer, stored_feature
from torchtfdata._records.survey import Survey, source_of
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.readers import STRINGS, files_stage

Features = dict[str, Any]

_NEVER_SEEN = Field(None, optional=True, has_values=False)


def infer_features(files: Any, *, exhaustive: bool = False) -> Any:
    """The features that parse the records of `files`, judged by up to 10,000 records or 64 MiB of them.

    A key that always has the same number of values gets a `FixedLenFeature`. Any other gets a `RaggedFeature`,
    which gives a vector, empty where the key is missing. For SequenceExamples the result is a pair: the
    context's features, and the feature lists'. Shards that describe themselves need no sample.

    >>> import tempfile
    >>> paths = tf.write_examples([{"id": 7, "tags": ["a"]}, {"id": 8}], tempfile.mkdtemp() + "/rows")
    >>> {key: type(feature).__name__ for key, feature in tf.infer_features(paths).items()}
    {'id': 'FixedLenFeature', 'tags': 'RaggedFeature'}

    Args:
        files: A file, pattern, folder or URL, or several.
        exhaustive: Whether to look at every record.
    """
    fields, survey = recognise(record_files(files), exhaustive, despite_damage=False)
    features, lists = survey.descriptions() if fields is None else _stored_features(fields)
    return (features, lists) if lists else features


def read_examples(files: Any, features: Any = None, *, defaults: Mapping[str, Any] | None = None) -> Dataset:
    """A dataset with a dict of tensors for each Example or SequenceExample in TFRecord or ArrayRecord files.

    What `write_examples` wrote comes back with its dtypes and shapes. For other files the features are inferred, and a
    later record that they do not cover is an error, even if it only has a new key. Feature lists share the dict with
    the context. A key that some records lack gives a vector that is empty there, unless it has a default.

    >>> import tempfile
    >>> paths = tf.write_examples([{"age": 7, "tags": ["a"]}, {}], tempfile.mkdtemp() + "/rows")
    >>> [(int(row["age"]), row["tags"].tolist()) for row in tf.read_examples(paths, defaults={"age": -1})]
    [(7, [b'a']), (-1, [])]

    Args:
        files: A file, pattern, folder or URL, or several.
        features: What `tf.io.parse_single_example` takes, or a pair of context and sequence features.
            The records are then parsed as plain Examples, and other keys are left out.
        defaults: By key, the value for records that lack it. A single value fills a fixed shape.
    """
    if not isinstance(defaults := {} if defaults is None else defaults, Mapping):
        raise TypeError(f"defaults must be a dict from keys to values, but got {defaults!r:.80}")
    paths = record_files(files)
    if features is not None:
        parser = _parser_for_features(*_checked(features), defaults)
    else:
        fields, survey = recognise(paths, False, despite_damage=True)
        parser = _parser_for_sample(survey, defaults) if fields is None else _parser_for_fields(fields, defaults)
    return Dataset(files_stage(paths, _file_stage, STRINGS, "TFRecord", None, None)).map(parser, AUTOTUNE)


def _file_stage(path: str) -> Stage:
    return ArrayRecordFile(path) if is_array_record(path) else RecordFile(path, None)


def _checked(features: Any) -> tuple[Features, Features]:
    parts: Any = (features, {}) if isinstance(features, Mapping) else features
    if not (isinstance(parts, (tuple, list)) and len(parts) == 2 and all(isinstance(p, Mapping) for p in parts)):
        raise TypeError(f"features must be a dict, or a pair of them for SequenceExamples, but got {features!r:.80}")
    plan_for(parts[0], parts[1] or None)  # A bad description is reported now, not at the first record.
    return dict(parts[0]), dict(parts[1])


def _stored_features(fields: Fields) -> tuple[Features, Features]:
    """An empty list of dicts leaves a key beside those of the dicts' entries, which says no more than they do."""
    parents = {key.rpartition("/")[0] for key in fields}
    stored = {key: stored_feature(field) for key, field in fields.items() if field.dtype or key not in parents}
    lists = {key: feature for key, feature in stored.items() if fields[key].form == "steps"}
    return {key: feature for key, feature in stored.items() if key not in lists}, lists


def _with_defaults(fields: Fields, defaults: Mapping[str, Any]) -> dict[str, Restorer]:
    return {key: Restorer(key, fields.get(key, _NEVER_SEEN), value) for key, value in defaults.items()}


def _parser_for_fields(fields: Fields, defaults: Mapping[str, Any]) -> ExampleParser:
    features, lists = _stored_features(fields)
    restorers = {key: own for key in (*features, *lists) if not (own := Restorer(key, fields[key])).is_idle}
    keys = {key + ending for key in fields for ending in ("", EXACT, SHAPE, LENGTHS)}
    return ExampleParser(features, lists, restorers | _with_defaults(fields, defaults), keys)


def _parser_for_sample(survey: Survey, defaults: Mapping[str, Any]) -> ExampleParser:
    features, lists = survey.descriptions()
    return ExampleParser(features, lists, _with_defaults(survey.fields(), defaults), set(features), survey)


def _parser_for_features(features: Features, lists: Features, defaults: Mapping[str, Any]) -> ExampleParser:
    fields = {}
    for key in defaults:
        feature = features.get(key)
        if isinstance(feature, FixedLenFeature):
            fields[key] = Field(as_dtype(feature.dtype).name, shape_of(key, feature))
        elif isinstance(feature, RaggedFeature) and not (feature.partitions or feature.value_key):
            fields[key] = Field(feature.dtype.name, (None,))
        else:
            raise ValueError(f"{key!r} has a default, so features needs a FixedLenFeature or a RaggedFeature for it")
    return ExampleParser(features, lists, _with_defaults(fields, defaults), None)


class ExampleParser:
    """The map function of `read_examples`.

    Attributes:
        restorers: For the keys that need more than parsing.
        keys: All that the context of a record may have; None if any other is left out.
        survey: What the features were inferred from, if they were.
    """

    def __init__(
        self,
        features: Features,
        lists: Features,
        restorers: dict[str, Restorer],
        keys: set[str] | None,
        survey: Survey | None = None,
    ) -> None:
        self.lists, self.restorers, self.survey = lists, restorers, survey
        self.keys = None if keys is None else frozenset([*keys, *restorers])
        self.features = features | {
            key: stored_feature(own.field) for key, own in restorers.items() if key not in lists or key in features
        }
        self.list_names = {key: f"feature_lists/{key}" if key in features else key for key in lists}
        if len({*features, *self.list_names.values()}) < len(features) + len(lists):
            raise ValueError("the context and the feature lists share keys; use tf.io.parse_single_sequence_example")
        self.sides = {key: feature for own in restorers.values() for key, feature in own.features.items()}
        self.parsed = self.features | self.sides

    def __call__(self, record: Any) -> dict[str, Any]:
        _check(record, self)
        try:
            if self.lists:
                context, lists = parse_single_sequence_example(record, self.parsed, self.lists)
            else:
                context, lists = parse_single_example(record, self.parsed) if self.parsed else {}, {}
        except InvalidArgumentError:
            if isinstance(record, bytes):  # A chunk that fails is run again, record by record.
                self.explain(record)
            raise
        sides = {key: context.pop(key) for key in self.sides}
        row = context | {self.list_names[key]: value for key, value in lists.items()}
        return row | {key: restore(row[key], sides, record) for key, restore in self.restorers.items()}

    def is_familiar(self, data: Any) -> bool:
        """Whether some records, end to end, have only the fields and keys expected.

        Protobuf merges such records into one, so a single call finds the keys of a whole chunk.
        """
        try:
            merged = messages.SequenceOutline.FromString(data)
        except (DecodeError, UnicodeDecodeError):
            return False
        keys, list_keys = set(merged.features.by_key), set(merged.feature_lists.by_key)
        if any(len(UnknownFieldSet(part)) for part in (merged.features, merged.feature_lists)):
            return False
        if not all(map(contents.is_note, UnknownFieldSet(merged))):  # type: ignore[call-overload]
            return False
        if self.keys is None:
            return not any(map(contents.is_nested_entry, keys | list_keys))
        return keys <= self.keys and list_keys <= self.lists.keys()

    def explain(self, record: bytes) -> None:
        """Raises if the record is no Example, or would have led to other features had they been made for it too."""
        example = example_in(bytes(record))
        if self.keys is None:
            return
        if self.survey is None:
            changes = sorted(
                {*example.context.feature} - self.keys | {*example.feature_lists.feature_list} - {*self.lists}
            )
            if changes:
                raise InvalidArgumentError(
                    f"a record has the key {changes[0]!r}, which the description of the shards does not list. If the "
                    "files are of several kinds, read them separately; or pass features= for the plain Examples."
                ) from None
            return
        wider = copy.deepcopy(self.survey)
        wider.add(example)
        if conflict := wider.conflict():
            raise InvalidArgumentError(conflict) from None
        changes = [
            f"{key!r}: {source_of(description)}{place}"
            for before, after, place in zip(
                (self.features, self.lists), wider.descriptions(), ("", " (a feature list)")
            )
            for key, description in after.items()
            if key not in self.restorers and (key not in before or source_of(before[key]) != source_of(description))
        ]
        if changes:
            raise InvalidArgumentError(
                f"a record does not fit the features inferred from {self.survey.records} others. It needs "
                f"{', '.join(changes)}. Pass features=tf.infer_features(files, exhaustive=True), which looks at "
                "every record, or features of your own. For a key that is only missing, defaults= is enough."
            ) from None


@op(vmap=False)
def _check(record: Any, parser: ExampleParser) -> None:
    if not parser.is_familiar(record):
        parser.explain(record)


@chunk_rule(_check)
def _check_chunk(records: Any, parser: ExampleParser) -> Any:
    familiar = isinstance(records, Stacked) and parser.is_familiar(records.values.packed().data.data)
    return None if familiar else NotImplemented


@probe_rule(_check)
def _check_probe(record: Any, parser: ExampleParser) -> None:
    return None
