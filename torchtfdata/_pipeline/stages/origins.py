"""What a cache or a snapshot was made from: its pipeline, its seeds if anything drew, and the files that it read."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from torchtfdata._formats.filesystems import files
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import Stage, StagedDataset
from torchtfdata._tape.digests import Digest, Reached
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values.draws import DREW
from torchtfdata._values.errors import FailedPreconditionError, NotFoundError, OpError
from torchtfdata._values.redacting import redacted

_IDLE_FIELDS = frozenset(("name", "parallel_calls", "shelf", "roll_call", "wrap", "made_at", "whole", "part", "crews"))
_FILES_LOOKED_INTO = 4096  # More are known by their size and time alone.


class Recipe(NamedTuple):
    """A pipeline as it was built.

    Attributes:
        key: A hash of its stages, and of their functions' code and all that this reaches.
        named: The local files among its strings, which native code may read unseen.
        unseen: Objects that it uses and that cannot be looked into. With any, the key holds for one process only.
    """

    key: str
    named: tuple[str, ...]
    unseen: tuple[str, ...]

    @classmethod
    def of(cls, *values: Any) -> Recipe:
        digest = Digest(_parts)
        digest.add(values)
        named = sorted(os.fsdecode(text) for text in digest.texts if os.path.isfile(text))
        return cls(digest.result(), tuple(named), tuple(digest.unseen))


def _parts(value: Any) -> Any:
    if isinstance(value, StagedDataset):
        return (value._stage,)
    if isinstance(value, Seed):
        return (value.given,)
    if isinstance(value, UserFunction):
        binding = value.program.binding
        return (Reached(binding.reach, not value.pure), *binding.surroundings.named())
    if not isinstance(value, Stage):
        return NotImplemented
    if not value.affects_elements and not hasattr(value, "share"):
        return value.inputs[0]
    fields = [field.name for field in dataclasses.fields(value) if field.name not in _IDLE_FIELDS]
    return type(value).__name__, *(getattr(value, name) for name in fields)


def _hash(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _seeding(stage: Stage) -> str:
    """Any random order is as good as another, unless the user chose the seed or the order decides a split."""
    return _hash([seed.value if seed.for_all_ranks else seed.source for seed in stage.seeds])


def order_of(stage: Stage, origin: Mapping[str, Any] | None) -> str:
    """Tells apart the random orders of one pipeline: the stored one, or the one that it would give now."""
    return origin["order"] if origin else _hash([seed.value for seed in stage.seeds if _reorders(stage)])


def _reorders(stage: Stage) -> bool:
    return stage.traits().reorders or any(getattr(part, "seed", None) and not part.functions for part in stage.walk())


def _fingerprint(path: str, prefix: str, thorough: bool) -> str:
    if files.is_local(path) and os.path.isdir(path):
        own = (".", os.path.basename(prefix), os.path.basename(os.path.dirname(prefix)) or ".")
        return _hash(sorted(name for name in files.list_folder(path) if not name.startswith(own)))
    return files.fingerprint(path) if thorough else "{}-{}".format(*files.status(path))


def origin_of(stage: Stage, recipe: Recipe, prefix: str, sources: Collection[str], began: int) -> dict[str, Any]:
    """For a manifest. `sources` have been read since the time `began`, in nanoseconds."""
    paths = {os.path.abspath(path) if files.is_local(path) else path for path in {*sources, *recipe.named} - {DREW}}
    marks = {}
    for path in sorted(path for path in paths if redacted(path) == path):  # No secret is stored.
        try:
            written_meanwhile = os.path.isfile(path) and began < os.stat(path).st_mtime_ns <= time.time_ns()
            marks[path] = "" if written_meanwhile else _fingerprint(path, prefix, len(paths) <= _FILES_LOOKED_INTO)
        except OpError:  # A temporary file, or one that was only tried.
            continue
    return {
        "pipeline": recipe.key,
        "seeds": _seeding(stage) if DREW in sources or _reorders(stage) else None,
        "order": order_of(stage, None),
        "thorough": len(paths) <= _FILES_LOOKED_INTO,
        "files": marks,
    }


def difference(origin: Mapping[str, Any] | None, stage: Stage, recipe: Recipe, prefix: str) -> str | None:
    """Why what is stored must be written again, if so. Files that are gone are no reason, and forbid it."""
    if origin is None:
        return None
    changed = gone = None
    for path, mark in origin["files"].items():
        try:
            changed = changed or (path if _fingerprint(path, prefix, origin["thorough"]) != mark else None)
        except NotFoundError:
            gone = path
        except OpError:  # Out of reach, as the others will be.
            break
    if origin["pipeline"] != recipe.key:
        reason = "it was made by another pipeline, or with other settings"
    elif origin["seeds"] not in (None, _seeding(stage)):
        reason = "it was made with other seeds"
    elif changed:
        reason = f"{changed} has changed"
    else:
        return None
    if gone:
        raise FailedPreconditionError(
            f"The cache {prefix} is out of date: {reason}. It may be the only copy of {gone}, which is gone, so it "
            f"is left alone. Delete {prefix}.* to have it written again, or choose another name."
        )
    return reason
