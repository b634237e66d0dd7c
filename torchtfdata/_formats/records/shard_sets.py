"""Files whose names say that they belong together, as `train-00001-of-00003.tfrecord` does."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterable, Iterator

_SHARD = re.compile(r"(?P<prefix>.*)-(?P<number>\d{5,9})-of-(?P<total>\d{5,9})(?P<ending>(?:\.[^/]*?)??)(\.gz|\.zlib)?")
_NAMED = 3


def broken_sets(paths: Iterable[str], must_be_whole: bool) -> Iterator[str]:
    """What is wrong with each prefix that has shards of several sets, or that lacks a shard."""
    families: dict[tuple[str, str], dict[str, list[re.Match[str]]]] = collections.defaultdict(dict)
    for shard in filter(None, map(_SHARD.fullmatch, paths)):
        families[shard["prefix"], shard["ending"]].setdefault(shard.string[shard.end("number") :], []).append(shard)
    for (prefix, _), sets in families.items():
        (tail, shards), *others = sets.items()
        if others:
            yield (
                f"{shards[0].string} and {others[0][1][0].string} are of different sets of shards, so records would "
                f"come twice. Delete the older set, or choose one with a pattern such as '{prefix}-*{tail}'."
            )
            continue
        numbers, total = {int(shard["number"]) for shard in shards}, int(shards[0]["total"])
        first = int(total in numbers and 0 not in numbers)  # Some writers count from 1.
        lacking = (number for number in range(first, first + total) if number not in numbers)
        named = [f"{prefix}-{number:0{len(shards[0]['number'])}}{tail}" for number in itertools.islice(lacking, _NAMED)]
        if named and must_be_whole:
            more = total - len(numbers) - len(named)
            yield (
                f"A set of {total} shards lacks {', '.join(named)}{f' and {more} more' if more > 0 else ''}. Copy or "
                f"write the set again; to read only the shards that are there, pass the pattern '{prefix}-*{tail}'."
            )
