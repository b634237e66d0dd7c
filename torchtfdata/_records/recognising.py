"""What some files hold: by their descriptions, and by a sample of those that have none."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from torchtfdata._formats.records import contents, tfrecord
from torchtfdata._formats.records.array_records import ArrayRecords, is_array_record
from torchtfdata._records.description import Description, description_in
from torchtfdata._records.fields import EXACT, LENGTHS, SHAPE, ConflictError, Field, merge_all
from torchtfdata._records.survey import Survey, sample
from torchtfdata._values.errors import DataLossError, InvalidArgumentError

_SHARD_NUMBER = re.compile(r"-\d{5}(?=-of-\d{5}[^/]*$)")
_THREADS = 16

Fields = dict[str, Field]


class Contents(NamedTuple):
    """`fields` is None if no file is described. Otherwise they cover the survey too."""

    fields: Fields | None
    survey: Survey


def records_of(path: str) -> Iterator[bytes]:
    stream = ArrayRecords(path).stream() if is_array_record(path) else tfrecord.stream_records(path, None)
    return itertools.chain.from_iterable(stream)


def example_in(record: bytes, name: str = "the record") -> Any:
    example = contents.as_example(record)
    if example is None:
        raise InvalidArgumentError(
            f"{name} is {contents.DESCRIPTIONS[contents.type_of(record, None)]}, not an Example or SequenceExample. "
            "tf.data.TFRecordDataset gives its bytes, and `torchtfdata show` prints it."
        )
    return example


def recognise(paths: Sequence[str], exhaustive: bool, despite_damage: bool) -> Contents:
    """With `despite_damage`, damage is left for the dataset to report, where `ignore_errors` can pass over it."""
    damage: list[DataLossError] = []

    def intact(path: str) -> Iterator[bytes]:
        try:
            yield from records_of(path)
        except DataLossError as error:
            damage.append(error)

    read = intact if despite_damage else records_of
    survey = None if _description_of(paths[:1], read) else _survey(paths, exhaustive, read)
    described: dict[str, Fields] = {}
    if survey is None or survey.is_described:
        sets: dict[str, list[str]] = {}
        for path in paths:
            sets.setdefault(_SHARD_NUMBER.sub("", path), []).append(path)
        with ThreadPoolExecutor(_THREADS, "torchtfdata-describe") as pool:
            found = list(zip(sets.values(), pool.map(functools.partial(_description_of, read=read), sets.values())))
        described = {shards[0]: dict(own.fields) for shards, own in found if own}
        survey = _survey([path for shards, own in found if not own for path in shards], exhaustive, read)
    if damage and not (survey.records or described):
        raise damage[0]
    return Contents(_merged(described, survey) if described else None, survey)


def described_fields(paths: Sequence[str]) -> Fields:
    """Those of `recognise`, at the cost of one record if the first file is not described."""
    return (_description_of(paths[:1], records_of) and recognise(paths, False, despite_damage=True).fields) or {}


def _description_of(shards: Sequence[str], read: Callable[[str], Iterator[bytes]]) -> Description | None:
    """Every shard of a set has the same description, so the first one that has a record tells."""
    for path in shards:
        for record in read(path):
            return description_in(record, path)
    return None


def _survey(paths: Sequence[str], exhaustive: bool, read: Callable[[str], Iterator[bytes]]) -> Survey:
    survey = Survey()
    for path, number, record in sample(paths, read, exhaustive):
        if number == 0 and contents.note_in(record) is not None:
            survey.is_described = True
        survey.add(example_in(record, f"{path}: record {number}"))
    if conflict := survey.conflict():
        raise InvalidArgumentError(conflict)
    return survey


def _merged(described: dict[str, Fields], survey: Survey) -> Fields:
    sides = {key + ending for fields in described.values() for key in fields for ending in (EXACT, SHAPE, LENGTHS)}
    parts = dict(described)
    if survey.records:
        parts["the files that have no description"] = {k: f for k, f in survey.fields().items() if k not in sides}
    (first, merged), *others = parts.items()
    for name, fields in others:
        try:
            wider = merge_all(merged, fields)
            for key in merged.keys() & fields.keys():  # Nothing converts a unit.
                if merged[key].is_time and fields[key].has_values and merged[key].dtype != fields[key].dtype:
                    raise ConflictError(str(merged[key].dtype), str(fields[key].dtype), key)
        except ConflictError as error:
            raise InvalidArgumentError(
                f"feature {error.key!r} holds {error.later} in {name}, but {error.earlier} in {first} or a file after "
                "it. Read them separately, or pass features= without it."
            ) from None
        merged = wider
    return merged
