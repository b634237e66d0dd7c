"""`infer_features` and `read_examples`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from torchtfdata._formats.protos import messages
from torchtfdata._formats.records import contents, tfrecord
from torchtfdata._ops.io.parse_plan import plan_for
from torchtfdata._ops.io.parsing import parse_single_example, parse_single_sequence_example
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._records.inputs import record_files
from torchtfdata._records.survey import Survey, sample, source_of
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.errors import DataLossError, InvalidArgumentError
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.readers import TFRecordDataset


def infer_features(files: Any, *, exhaustive: bool = False) -> Any:
    """The features that parse the records of `files`, judged by up to 10,000 records or 64 MiB of them.

    A key that always has the same number of values gets a `FixedLenFeature`. Any other gets a `RaggedFeature`,
    which gives a vector, empty where the key is missing. For SequenceExamples the result is a pair: the
    context's features, and the feature lists'.

    >>> paths = tf.write_examples([{"id": 7, "tags": ["a"]}, {"id": 8}], getfixture("tmp_path") / "rows")
    >>> {key: type(feature).__name__ for key, feature in tf.infer_features(paths).items()}
    {'id': 'FixedLenFeature', 'tags': 'RaggedFeature'}

    Args:
        files: A file, pattern, folder or URL, or several.
        exhaustive: Whether to look at every record.
    """
    features, lists = _survey(record_files(files), exhaustive).descriptions()
    return (features, lists) if lists else features


def read_examples(files: Any, features: Any = None) -> Dataset:
    """A dataset with a dict of tensors for each Example or SequenceExample in `files`.

    With no `features` they are inferred, and a later record that they do not cover is an error, even if it
    only has a new key. Feature lists share the dict with the context.

    >>> paths = tf.write_examples([{"id": 7, "tags": ["a"]}, {"id": 8}], getfixture("tmp_path") / "rows")
    >>> [(int(row["id"]), row["tags"].tolist()) for row in tf.read_examples(paths)]
    [(7, [b'a']), (8, [])]

    Args:
        files: A file, pattern, folder or URL, or several.
        features: What `tf.io.parse_single_example` takes, or a pair of context and sequence features.
            Other keys are then left out.
    """
    paths, survey = record_files(files), None
    if features is None:
        survey = _survey_despite_damage(paths)
        context, lists = survey.descriptions()
    else:
        context, lists = _checked(features)
    return TFRecordDataset(paths).map(ExampleParser(context, lists, survey), AUTOTUNE)


def _checked(features: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    parts: Any = (features, {}) if isinstance(features, Mapping) else features
    if not (isinstance(parts, (tuple, list)) and len(parts) == 2 and all(isinstance(p, Mapping) for p in parts)):
        raise TypeError(f"features must be a dict, or a pair of them for SequenceExamples, but got {features!r:.80}")
    plan_for(parts[0], parts[1] or None)  # A bad description is reported now, not at the first record.
    return dict(parts[0]), dict(parts[1])


def _records(path: str) -> Iterator[bytes]:
    for records in tfrecord.stream_records(path, None):
        yield from records


def _survey_despite_damage(paths: Sequence[str]) -> Survey:
    """The dataset reports damage when it gets there, where `ignore_errors` can pass over it."""
    damage: list[DataLossError] = []

    def intact(path: str) -> Iterator[bytes]:
        try:
            yield from _records(path)
        except DataLossError as error:
            damage.append(error)

    survey = _survey(paths, False, intact)
    if damage and not survey.records:
        raise damage[0]
    return survey


def _survey(paths: Sequence[str], exhaustive: bool, read: Callable[[str], Iterator[bytes]] = _records) -> Survey:
    survey = Survey()
    for path, number, record in sample(paths, read, exhaustive):
        survey.add(_example(record, f"{path}: record {number}"))
    if conflict := survey.conflict():
        raise InvalidArgumentError(conflict)
    return survey


def _example(record: bytes, name: str = "the record") -> Any:
    example = contents.as_example(record)
    if example is None:
        raise InvalidArgumentError(
            f"{name} is {contents.DESCRIPTIONS[contents.type_of(record, None)]}, not an Example or SequenceExample. "
            "tf.data.TFRecordDataset gives its bytes, and `torchtfdata show` prints it."
        )
    return example


class ExampleParser:
    """The map function of `read_examples`. `survey` is what the features were inferred from, if they were."""

    def __init__(self, features: dict[str, Any], lists: dict[str, Any], survey: Survey | None) -> None:
        self.features, self.lists, self.survey = features, lists, survey
        self.list_names = {key: f"feature_lists/{key}" if key in features else key for key in lists}
        if len({*features, *self.list_names.values()}) < len(features) + len(lists):
            raise ValueError("the context and the feature lists share keys; use tf.io.parse_single_sequence_example")

    def __call__(self, record: Any) -> dict[str, Any]:
        _check(record, self)
        try:
            if not self.lists:
                return parse_single_example(record, self.features) if self.features else {}
            context, lists = parse_single_sequence_example(record, self.features, self.lists)
        except InvalidArgumentError:
            if isinstance(record, bytes):  # A chunk that fails is run again, record by record.
                self.explain(record)
            raise
        return context | {self.list_names[key]: value for key, value in lists.items()}

    def is_familiar(self, data: Any) -> bool:
        """Whether some records, end to end, have only the fields and keys expected.

        Protobuf merges such records into one, so a single call finds the keys of a whole chunk.
        """
        try:
            merged = messages.SequenceOutline.FromString(data)
        except (DecodeError, UnicodeDecodeError):
            return False
        keys, list_keys = set(merged.features.by_key), set(merged.feature_lists.by_key)
        if any(len(UnknownFieldSet(part)) for part in (merged, merged.features, merged.feature_lists)):
            return False
        if self.survey is None:
            return not any(map(contents.is_nested_entry, keys | list_keys))
        return keys <= self.features.keys() and list_keys <= self.lists.keys()

    def explain(self, record: bytes) -> None:
        """Raises if the record is no Example, or would have led to other features had it been in the sample."""
        example = _example(bytes(record))
        if self.survey is None:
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
            if key not in before or source_of(before[key]) != source_of(description)
        ]
        if changes:
            raise InvalidArgumentError(
                f"a record does not fit the features inferred from {self.survey.records} others. It needs "
                f"{', '.join(changes)}. Pass features=tf.infer_features(files, exhaustive=True), which looks at "
                "every record, or features of your own."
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
