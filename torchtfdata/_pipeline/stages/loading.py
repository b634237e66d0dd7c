"""Stored datasets as sources. Elements stay undecoded until needed; in a plain local file they are positions."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from torchtfdata._formats.records import tfrecord
from torchtfdata._formats.storage import stored_records, tensorflow_saves
from torchtfdata._formats.storage.store import Manifest
from torchtfdata._pipeline.blocks.blocks import Block, Columns, Computed, Elements, Fault, Index, join
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import UNKNOWN, Span, Stage, Wrap
from torchtfdata._pipeline.blocks.streams import Stream, ending_in_fault, skip
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.stages.interleaving import Interleaving
from torchtfdata._pipeline.stages.records import RecordFile
from torchtfdata._pipeline.stages.sources import Range, Tensor
from torchtfdata._values import nest
from torchtfdata._values.elements import Failure, skeleton
from torchtfdata._values.errors import DataLossError, OpError, add_context
from torchtfdata._values.processes import cached_property
from torchtfdata._values.specs import NoneTensorSpec


class Encoded(Block):
    """Elements that `decode` makes of `records`."""

    __slots__ = ("decode", "records")

    def __init__(self, records: Block, decode: Callable[[Computed], Computed]) -> None:
        self.records, self.decode = records, decode

    def __len__(self) -> int:
        return len(self.records)

    def take(self, index: Index) -> Encoded:
        return Encoded(self.records.take(index), self.decode)

    @property
    def kind(self) -> Hashable:
        return Encoded, self.decode

    @classmethod
    def join(cls, blocks: Sequence[Encoded]) -> Encoded:
        return Encoded(join([block.records for block in blocks]), blocks[0].decode)

    @property
    def grain(self) -> int:
        return self.records.grain

    @property
    def most_rows(self) -> int:
        return self.records.most_rows

    def origin(self, row: int) -> str | None:
        return self.records.origin(row)

    def bytes_held(self) -> float:
        return self.records.bytes_held()

    def force(self) -> Computed:
        records = self.records.force()
        failed = set(records.failures())
        if not failed:
            try:
                return self.decode(records)
            except OpError:  # Found again below, in its place.
                pass
        items = records.elements()
        return Elements([item if row in failed else self._one(item, row) for row, item in enumerate(items)])

    def _one(self, record: Any, row: int) -> Any:
        try:
            return self.decode(Elements([record])).elements()[0]
        except OpError as error:
            add_context(error, f"in {self.origin(row) or 'a stored dataset'}")
            return Failure(error)


class _Decoder:
    """Shared by a dataset's shards, so that their elements are decoded together."""

    def __init__(self, spec: Any) -> None:
        self.spec = spec

    @cached_property
    def leaves(self) -> list[Any]:
        return nest.flatten(self.spec)

    def ours(self, records: Computed) -> Computed:
        column: Any = records.as_columns().columns[0]
        return Columns(skeleton(self.spec), stored_records.decode(column.values, self.leaves), len(records))

    def tensorflows(self, groups: Computed) -> Computed:
        def element(records: Any) -> Any:
            leaves = (
                None if isinstance(spec, NoneTensorSpec) else tensorflow_saves.decode_leaf(next(records), spec)
                for spec in self.leaves
            )
            return nest.pack(self.spec, leaves)

        return Elements([element(iter(group)) for group in groups.elements()])


@dataclasses.dataclass(frozen=True, eq=False)
class _Decoding(Stage):
    decoder: _Decoder

    @property
    def title(self) -> str:
        return "Load"

    def make_spec(self) -> Any:
        return self.decoder.spec

    @property
    def has_ragged_rows(self) -> bool:
        return any(getattr(spec, "ragged_rank", None) == 0 for spec in self.decoder.leaves)


@dataclasses.dataclass(frozen=True, eq=False)
class StoredShard(_Decoding):
    file: RecordFile
    size: int

    shown = ("size",)

    def identity(self) -> str:
        return os.path.basename(self.file.path)  # It holds a digest of the content.

    def length(self, inputs: Sequence[int]) -> int:
        return self.size

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return self.file.traits(strict)

    def _encoded(self, block: Block) -> Block:
        return block if isinstance(block, Fault) else Encoded(block, self.decoder.ours)

    def open(self, ctx: Context, start: int) -> Stream:
        if start < self.size:
            yield from self._exactly(self.file.open(ctx, start), self.size - start)

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        wanted = sum(min(stop, self.size) - min(first, self.size) for first, stop in spans) - start
        return self._exactly(self.file.portion(ctx, spans, start), max(wanted, 0))

    def _exactly(self, records: Stream, missing: int) -> Stream:
        """A file that is cut between two records is a valid TFRecord file, so they are counted."""
        for block in records:
            yield self._encoded(block)
            if isinstance(block, Fault):
                return
            missing -= len(block)
        if missing:
            yield Fault(DataLossError(f"{self.file.path} does not hold the {self.size} elements that were stored"))


@dataclasses.dataclass(frozen=True, eq=False)
class TensorFlowShard(_Decoding):
    """Each element is a record for each of its leaves."""

    paths: tuple[str, ...]

    def identity(self) -> str:
        return " ".join("/".join(path.split("/")[-3:]) for path in self.paths)  # From the run's random name on.

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=True, heavy=True)

    def open(self, ctx: Context, start: int) -> Stream:
        return skip(ending_in_fault(self._elements()), start)

    def _elements(self) -> Stream:
        width = max(1, sum(not isinstance(spec, NoneTensorSpec) for spec in self.decoder.leaves))
        for path in self.paths:
            held: list[bytes] = []
            for records in tfrecord.stream_records(path, None):
                held += records
                if groups := list(zip(*[iter(held)] * width)):
                    yield Encoded(Elements(groups), self.decoder.tensorflows)
                    held = held[len(groups) * width :]
            if held:
                raise DataLossError(f"{path} ends in the middle of an element of {width} parts")


@dataclasses.dataclass(frozen=True, eq=False)
class InTurn(Interleaving):
    """One element from each shard in turn. The input numbers the shards."""

    shards: tuple[Stage, ...]

    @property
    def title(self) -> str:
        return "Load"

    def identity(self) -> str:
        return " ".join(shard.identity() for shard in self.shards)

    def make_spec(self) -> Any:
        return self.shards[0].spec

    @property
    def has_ragged_rows(self) -> bool:
        return self.shards[0].has_ragged_rows

    def length(self, inputs: Sequence[int]) -> int:
        sizes = [shard.cardinality for shard in self.shards]
        return sum(sizes) if isinstance(self.input, Range) and UNKNOWN not in sizes else UNKNOWN

    def inner_for(self, element: Any, path: int, seed: int) -> Stage:
        return self.shards[int(element)]


def our_shards(manifest: Manifest, spec: Any) -> tuple[Stage, ...]:
    decoder = _Decoder(spec)
    return tuple(StoredShard(decoder, RecordFile(path, manifest.compression), size) for path, size in manifest.shards)


def tensorflow_shards(saved: tensorflow_saves.Saved, spec: Any) -> tuple[Stage, ...]:
    decoder = _Decoder(spec)
    return tuple(TensorFlowShard(decoder, paths) for paths in saved.shards)


def in_turn(shards: tuple[Stage, ...]) -> Stage:
    if len(shards) == 1:
        return shards[0]
    return InTurn(Range(0, len(shards), 1), Seed(0), len(shards), 1, False, shards)


@dataclasses.dataclass(frozen=True, eq=False)
class Shards(Tensor):
    """What a `reader_func` gets: a dataset for each shard."""

    def identity(self) -> str:
        return " ".join(shard._stage.identity() for shard in self.elements)


def dataset_of_shards(shards: tuple[Stage, ...], wrap: Wrap) -> Any:
    return wrap(Shards(tuple(map(wrap, shards))))
