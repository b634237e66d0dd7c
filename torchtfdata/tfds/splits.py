"""Splits, and the language for slices of them: which records of which files are meant."""

from __future__ import annotations

import abc
import dataclasses
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import torch.distributed

_BOUND = r"(?:(-?[\d_.]+)(%|shard)?)?"
_TERM = re.compile(rf"([\w-]+)(?:\[{_BOUND}(:)?{_BOUND}\])?")


class Split(str):
    """A split's name; any string does as well."""

    TRAIN: ClassVar[Split]
    VALIDATION: ClassVar[Split]
    TEST: ClassVar[Split]
    ALL: ClassVar[Split]

    def __repr__(self) -> str:
        return f"Split({str(self)!r})"


Split.TRAIN, Split.VALIDATION, Split.TEST, Split.ALL = map(Split, ("train", "validation", "test", "all"))


@dataclasses.dataclass(frozen=True)
class FileInstruction:
    """`take` records of a file, after the first `skip`."""

    filename: str
    skip: int
    take: int
    examples_in_shard: int

    @property
    def takes_all(self) -> bool:
        """Whether it reads on to the end of the file."""
        return self.skip + self.take == self.examples_in_shard

    def dirname(self) -> str:
        return os.path.dirname(self.filename)

    def basename(self) -> str:
        return os.path.basename(self.filename)


class SplitInfo:
    """The files and sizes of a split. A shard is a `FileInstruction`, or just its length."""

    def __init__(
        self, name: str, shards: Sequence[Any] = (), num_bytes: int = 0, *, shard_lengths: Sequence[int] = ()
    ) -> None:
        self.name = name
        self.num_bytes = num_bytes
        given = (*shards, *shard_lengths)
        self.shards = [
            each if isinstance(each, FileInstruction) else FileInstruction("", 0, each, each) for each in given
        ]
        self.num_shards = len(self.shards)
        self.shard_lengths = [shard.take for shard in self.shards]
        self.num_examples = sum(self.shard_lengths)
        self.file_instructions = [shard for shard in self.shards if shard.take]
        self.filepaths = sorted(shard.filename for shard in self.shards)
        self.filenames = sorted(shard.basename() for shard in self.shards)

    def __repr__(self) -> str:
        return f"<SplitInfo num_examples={self.num_examples}, num_shards={self.num_shards}>"


class SubSplitInfo(SplitInfo):
    """The same of a slice, or of a sum."""


class SplitDict(dict[str, SplitInfo]):
    """Splits by name. A slice such as `"train[:10%]"` is a key too."""

    def __missing__(self, split: Any) -> SplitInfo:
        return SubSplitInfo(str(split), [part for run in parsed(split).runs(self) for part in run.parts()])

    @property
    def total_num_examples(self) -> int:
        return sum(split.num_examples for split in self.values())


class _Run(NamedTuple):
    """The examples of a split from `start` up to `stop`."""

    split: SplitInfo
    start: int
    stop: int

    def parts(self) -> Iterator[FileInstruction]:
        before = 0
        for shard in self.split.file_instructions:
            start, stop = max(self.start - before, 0), min(self.stop - before, shard.take)
            if start < stop:
                yield dataclasses.replace(shard, skip=start, take=stop - start)
            before += shard.take


class AbsoluteInstruction(NamedTuple):
    splitname: str
    from_: int
    to: int


class Selection(abc.ABC):
    """Some examples of some splits, described without knowing their sizes."""

    @abc.abstractmethod
    def runs(self, splits: Mapping[str, SplitInfo]) -> list[_Run]: ...

    def to_absolute(self, split_infos: Mapping[str, SplitInfo]) -> list[AbsoluteInstruction]:
        """Each term, with its bounds as numbers of examples."""
        return [AbsoluteInstruction(run.split.name, run.start, run.stop) for run in self.runs(split_infos)]

    def __add__(self, other: str | Selection) -> Selection:
        return _Sum((self, parsed(other)))


@dataclasses.dataclass(frozen=True)
class _Sum(Selection):
    terms: tuple[Selection, ...]

    def runs(self, splits: Mapping[str, SplitInfo]) -> list[_Run]:
        return [run for term in self.terms for run in term.runs(splits)]


@dataclasses.dataclass(frozen=True)
class _All(Selection):
    def runs(self, splits: Mapping[str, SplitInfo]) -> list[_Run]:
        return [_Run(split, 0, split.num_examples) for split in splits.values()]


@dataclasses.dataclass(frozen=True)
class ReadInstruction(Selection):
    """A slice of one split: `ReadInstruction("train", to=10, unit="%")` is `"train[:10%]"`. Slices add with `+`.

    Attributes:
        unit: "abs" for examples, "%" or "shard".
        rounding: "closest", or "pct1_dropremainder" to make every percent the same number of examples.
    """

    split_name: str
    from_: float | None = None
    to: float | None = None
    unit: str = "abs"
    rounding: str = "closest"

    def __post_init__(self) -> None:
        if self.unit not in ("abs", "%", "shard"):
            raise ValueError(f'unit must be "abs", "%" or "shard", but is {self.unit!r}')
        if self.rounding not in ("closest", "pct1_dropremainder"):
            raise ValueError(f'rounding must be "closest" or "pct1_dropremainder", but is {self.rounding!r}')
        for bound in filter(None, (self.from_, self.to)):
            if self.unit == "%" and abs(bound) > 100:
                raise ValueError(f"a percentage must lie between -100 and 100, but is {bound:g}")
            if self.unit != "%" and bound != int(bound):
                raise ValueError(f"only percentages can have a fraction, but got {bound:g}")

    @staticmethod
    def from_spec(spec: str | Selection) -> Selection:
        """What a string such as `"train[:10%]+test"` says."""
        return parsed(spec)

    def runs(self, splits: Mapping[str, SplitInfo]) -> list[_Run]:
        if self.split_name not in splits:
            raise ValueError(f"there is no split {self.split_name!r}; the splits are {list(splits)}")
        split = splits[self.split_name]
        total = split.num_examples
        to_the_end = self.to is None or (self.unit == "shard" and not self.to)  # "[-1shard]" ends at shard 0.
        bounds = (
            0 if self.from_ is None else self._position(self.from_, split),
            total if self.to is None or to_the_end else self._position(self.to, split),
        )
        if max(map(abs, bounds)) > total:
            raise ValueError(f"the slice [{bounds[0]}:{bounds[1]}] does not fit the {total} examples of {split.name!r}")
        return [_Run(split, *(bound + total if bound < 0 else bound for bound in bounds))]

    def _position(self, bound: float, split: SplitInfo) -> int:
        if self.unit == "abs":
            return int(bound)
        if self.unit == "shard":
            return sum(split.shard_lengths[: int(bound)])
        if self.rounding == "closest":
            return round(bound * split.num_examples / 100)
        if split.num_examples < 100:
            raise ValueError(f"pct1_dropremainder needs 100 examples, but {split.name!r} has {split.num_examples}")
        return int(bound * (split.num_examples // 100))


def parsed(spec: str | Selection) -> Selection:
    if isinstance(spec, Selection):
        return spec
    if not isinstance(spec, str):
        raise TypeError(f"a split is a string or a ReadInstruction, but got {type(spec).__name__}")
    terms = tuple(_term(text.strip()) for text in spec.split("+"))
    return terms[0] if len(terms) == 1 else _Sum(terms)


def _term(text: str) -> Selection:
    malformed = ValueError(
        f"cannot understand the split {text!r}. These are splits: train, train[:100], train[10%:-20%], "
        "train[:2shard], train[3shard], train+test, all"
    )
    if (match := _TERM.fullmatch(text)) is None:
        raise malformed
    name, start, start_unit, colon, stop, stop_unit = match.groups()
    if name == text:
        return _All() if name == "all" else ReadInstruction(name)
    if name == "all":
        raise NotImplementedError(f'"all" cannot be sliced, as in {text!r}; slice each split and add them with +')
    unit = start_unit or stop_unit or "abs"
    if not (start or stop) or (not colon and (stop or unit != "shard")):
        raise malformed
    try:
        first, last = ((float if unit == "%" else int)(bound) if bound else None for bound in (start, stop))
    except ValueError:
        raise malformed from None
    return ReadInstruction(name, first, last if colon else (first or 0) + 1, unit)


@dataclasses.dataclass(frozen=True)
class _EvenPart(Selection):
    whole: str | Selection
    index: int
    count: int
    drop_remainder: bool

    def runs(self, splits: Mapping[str, SplitInfo]) -> list[_Run]:
        return [self._part_of(run) for run in parsed(self.whole).runs(splits)]

    def _part_of(self, run: _Run) -> _Run:
        size, left = divmod(max(run.stop - run.start, 0), self.count)
        left = 0 if self.drop_remainder else left
        return _Run(run.split, *(run.start + size * n + min(n, left) for n in (self.index, self.index + 1)))


def even_splits(split: str | Selection, n: int, *, drop_remainder: bool = False) -> list[Selection]:
    """`n` splits that share out `split`. Each term of a sum is shared out by itself.

    The first ones get the examples that are left over, unless `drop_remainder`.
    """
    return [_EvenPart(split, index, n, drop_remainder) for index in range(n)]


def split_for_jax_process(
    split: str | Selection,
    *,
    process_index: int | None = None,
    process_count: int | None = None,
    drop_remainder: bool = False,
) -> Selection:
    """This process's part of `even_splits`.

    The processes are the ranks of torch's default group or, without one, those that `RANK` and `WORLD_SIZE` tell of.
    """
    grouped = torch.distributed.is_available() and torch.distributed.is_initialized()
    if process_index is None:
        process_index = torch.distributed.get_rank() if grouped else int(os.environ.get("RANK", 0))
    if process_count is None:
        process_count = torch.distributed.get_world_size() if grouped else int(os.environ.get("WORLD_SIZE", 1))
    return even_splits(split, process_count, drop_remainder=drop_remainder)[process_index]
