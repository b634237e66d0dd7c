"""What some records have in common, and the features that would parse them."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from torchtfdata._formats.records import contents
from torchtfdata._ops.io.features import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature
from torchtfdata._records.fields import Field
from torchtfdata._values.dtypes import as_dtype

SAMPLE_RECORDS, SAMPLE_BYTES = 10_000, 64 << 20
_SHARES, _MOST_FILES = 16, 256

Counter = collections.Counter


def sample(
    paths: Sequence[str], read: Callable[[str], Iterable[bytes]], exhaustive: bool
) -> Iterator[tuple[str, int, bytes]]:
    """Yields path, number and record: all of them, or the first records of files from all over the list."""
    paths = list(dict.fromkeys(paths))
    if exhaustive:
        yield from ((path, *numbered) for path in paths for numbered in enumerate(read(path)))
        return
    shares = min(len(paths), _SHARES)
    spread = [paths[share * (len(paths) - 1) // max(shares - 1, 1)] for share in range(shares)]
    records = size = 0
    for turn, path in enumerate(list(dict.fromkeys([*spread, *paths]))[:_MOST_FILES], 1):
        portion = min(turn / shares, 1)  # What a short file leaves of its share goes to the next.
        for number, record in enumerate(read(path)):
            yield path, number, record
            records, size = records + 1, size + len(record)
            if records >= portion * SAMPLE_RECORDS or size >= portion * SAMPLE_BYTES:
                if turn >= shares:
                    return
                break


@dataclasses.dataclass
class Tally:
    """One feature or feature list over the records seen.

    Attributes:
        present: How many records have it; for a feature, with a kind.
        no_kind: How many times it, or a step of it, has no kind.
        kinds: How many times it, or a step of it, has each dtype.
        lengths: The numbers of values that it, or a step of it, has had.
        steps: The numbers of steps that a feature list has had.
    """

    present: int = 0
    no_kind: int = 0
    kinds: Counter[str] = dataclasses.field(default_factory=Counter)
    lengths: set[int] = dataclasses.field(default_factory=set)
    steps: set[int] = dataclasses.field(default_factory=set)

    def add(self, feature: Any) -> bool:
        """Returns whether the feature has a kind."""
        kind, values = contents.values_of(feature)
        if kind is None:
            self.no_kind += 1
            return False
        self.kinds[kind] += 1
        self.lengths.add(len(values))
        return True

    def field(self, records: int) -> Field:
        """Of a feature that has one kind at most. One with no kind counts as missing."""
        shape = () if self.lengths == {1} else (*self.lengths,) if len(self.lengths) == 1 else (None,)
        return Field(next(iter(self.kinds), None), shape, "dense", self.present < records, any(self.lengths))

    def description(self, records: int, is_list: bool) -> Any:
        """None if its kind varies, which no description covers."""
        if len(self.kinds) > 1:
            return None
        dtype = as_dtype(next(iter(self.kinds), "string"))
        always = self.present == records
        if len(self.lengths) != 1 or 0 in self.lengths or self.no_kind or not (always or is_list):
            return RaggedFeature(dtype)
        shape = [] if 1 in self.lengths else list(self.lengths)
        return FixedLenSequenceFeature(shape, dtype, not always) if is_list else FixedLenFeature(shape, dtype)


class Survey:
    """Tallies of the Examples and SequenceExamples that have been added. `is_described` if a file of theirs is."""

    def __init__(self) -> None:
        self.records, self.is_described = 0, False
        self.features: dict[str, Tally] = collections.defaultdict(Tally)
        self.feature_lists: dict[str, Tally] = collections.defaultdict(Tally)

    def add(self, example: Any) -> None:
        """Takes a result of `contents.as_example`."""
        self.records += 1
        features, lists = example.context.feature, example.feature_lists.feature_list
        for key in features:
            tally = self.features[key]
            tally.present += tally.add(features[key])
        for key in lists:
            tally, steps = self.feature_lists[key], lists[key].feature
            tally.present += 1
            tally.steps.add(len(steps))
            for step in steps:
                tally.add(step)

    def descriptions(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Those of the features and of the feature lists, by key; None where the kind varies."""
        return (
            {key: tally.description(self.records, False) for key, tally in sorted(self.features.items())},
            {key: tally.description(self.records, True) for key, tally in sorted(self.feature_lists.items())},
        )

    def fields(self) -> dict[str, Field]:
        lists = {
            key: tally.field(self.records)._replace(shape=(None, None), form="steps")
            for key, tally in self.feature_lists.items()
        }
        return lists | {key: tally.field(self.records) for key, tally in self.features.items()}

    def conflict(self) -> str | None:
        """A sentence on the first key whose kind varies."""
        for key, tally in [*self.features.items(), *self.feature_lists.items()]:
            if len(tally.kinds) > 1:
                return (
                    f"feature {key!r} holds {' and '.join(tally.kinds)} values by turns, so nothing can parse it. "
                    "Pass features without it (`torchtfdata inspect` prints the others), or read files of one kind."
                )
        return None


def source_of(description: Any) -> str:
    """Python for a description that `Tally` has made."""
    arguments = [str(description.shape)] if hasattr(description, "shape") else []
    arguments.append(f"tf.{description.dtype.name}")
    if getattr(description, "allow_missing", False):
        arguments.append("allow_missing=True")
    return f"tf.io.{type(description).__name__}({', '.join(arguments)})"
