"""Stages that write their input to files: `save`, and `cache(filename)` and `snapshot`, which read it back."""

from __future__ import annotations

import dataclasses
import functools
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from torchtfdata._formats.storage import stored_records, stored_specs
from torchtfdata._formats.storage.store import Manifest, StoreWriter, read_manifest
from torchtfdata._pipeline.blocks.blocks import GRAIN_BYTES, MAX_GRAIN, Computed, Fault, join_computed
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.mapping import Caller, scalar_results
from torchtfdata._pipeline.blocks.probing import quiet_spec
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import INFINITE, UNKNOWN, Span, Stage, Unary, Wrap
from torchtfdata._pipeline.blocks.streams import Stream, pieces, skip
from torchtfdata._pipeline.blocks.tables import Held
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.blocks.witness import Witness
from torchtfdata._pipeline.stages import loading, origins
from torchtfdata._pipeline.stages.caching import as_first_epoch
from torchtfdata._pipeline.stages.interleaving import stage_of
from torchtfdata._pipeline.stages.origins import Recipe
from torchtfdata._pipeline.stages.prefetching import ToDevice
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import Column, Stacked, groups
from torchtfdata._values.draws import DREW
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import FailedPreconditionError, InvalidArgumentError
from torchtfdata._values.processes import cached_property
from torchtfdata._values.specs import TensorSpec, common_spec, type_spec_from_value


def _spec_of(column: Column) -> Any:
    if isinstance(column, Stacked):
        return TensorSpec(column.values.shape[1:], column.values.dtype)
    return functools.reduce(common_spec, set(map(type_spec_from_value, column.rows())))


class _Sink:
    """Gathers elements into chunks, and writes each to its shard.

    Attributes:
        spec: Covers all that has been written; None before anything has.
    """

    def __init__(self, writer: StoreWriter, sharder: Caller | None) -> None:
        self._writer, self._sharder = writer, sharder
        self._waiting: list[Computed] = []
        self._bytes, self._written, self.size = 0.0, 0, 0
        self.spec: Any = None

    def add(self, values: Computed) -> None:
        self._waiting.append(values)
        self._bytes, self.size = self._bytes + len(values) * values.bytes_each(), self.size + len(values)
        if self._bytes >= GRAIN_BYTES or self.size - self._written >= MAX_GRAIN or not self._written:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        values = join_computed(self._waiting).as_columns()
        spec = nest.pack(values.structure, map(_spec_of, values.columns))
        if self.spec is None:
            stored_specs.to_json(spec)  # Refuses what cannot be stored, before the work is done.
        self.spec = spec if self.spec is None else common_spec(self.spec, spec)
        records = stored_records.encode(values.columns, len(values))
        for shard, rows in groups(self._shards_of(values)):
            self._writer.write(shard, [records[row] for row in rows.tolist()])
        self._waiting, self._bytes, self._written = [], 0.0, self.size

    def _shards_of(self, values: Computed) -> np.ndarray:
        if self._sharder is None:
            return np.zeros(len(values), np.int64)
        shards = scalar_results(self._sharder, values, self._written)
        for shard in shards:
            if type(shard) is Failure:
                raise shard.error
            if type(shard) is not int:
                raise InvalidArgumentError(
                    f"shard_func must return a scalar integer, not {type_spec_from_value(shard)}"
                )
        return np.array(shards)


@dataclasses.dataclass(frozen=True, eq=False)
class _Writing(Unary):
    seed: Seed
    prefix: str
    compression: str = ""
    shard_func: UserFunction | None = None

    def _sink(self, writer: StoreWriter, ctx: Context) -> _Sink:
        return _Sink(writer, None if self.shard_func is None else Caller(self.shard_func, ctx))

    def _write_all(self, ctx: Context, writer: StoreWriter) -> Any:
        """Returns the spec of what it wrote. The first error ends it."""
        if self.input.cardinality == INFINITE:
            raise InvalidArgumentError("a dataset without end cannot be stored; move repeat after it, or use take")
        sink = self._sink(writer, ctx)
        for block in pieces(self.read(ctx, 0)):
            values = block.force()
            for row in values.failures():
                raise values.elements()[row].error
            sink.add(values)
        sink.flush()
        return self.input.spec if sink.spec is None else sink.spec


@dataclasses.dataclass(frozen=True, eq=False)
class Save(_Writing):
    """Has no elements: reading it writes its input."""

    def stream(self, ctx: Context) -> Stream:
        with StoreWriter(self.prefix, self.compression) as writer:
            found, declared = self._write_all(ctx, writer), self.input.spec
            if stored_specs.stored_alike(found, declared):
                pairs = zip(nest.flatten(declared), nest.flatten(found))
                shapes = [
                    mine.with_shape(mine.shape.most_specific_compatible_shape(real.shape)) for mine, real in pairs
                ]
                found = nest.pack(found, shapes)
            writer.commit(found)
        yield from ()


@dataclasses.dataclass(frozen=True, eq=False)
class FileCache(_Writing):
    """Passes its input on and writes it, until a pass has seen all of it; from then on it reads the files.

    Every reader runs it whole. The one that leads computes and writes everything, while the others
    compute only their own elements.
    """

    recipe: Recipe = dataclasses.field(kw_only=True)

    keeps_elements = True

    @property
    def title(self) -> str:
        return "Cache"

    def length(self, inputs: Sequence[int]) -> int:
        return inputs[0]

    @cached_property
    def cardinality(self) -> int:
        expected = self.length([self.input.cardinality])
        manifest = None if expected == UNKNOWN else read_manifest(self.prefix)
        return expected if manifest is None or manifest.origin else manifest.size

    def _difference(self, manifest: Manifest) -> str | None:
        return origins.difference(manifest.origin, self.input, self.recipe, self.prefix)

    def _stored(self, ctx: Context) -> Manifest | None:
        """What is there, if this pipeline made it from the files as they were when the iteration began."""
        if (manifest := read_manifest(self.prefix)) is None:
            return None
        if ctx.sources is not None and manifest.origin:
            ctx.sources.update(manifest.origin["files"], [DREW] * bool(manifest.origin["seeds"]))
        if ctx.run.memos.get(self) != manifest:
            if reason := self._difference(manifest):
                warnings.warn(f"The {self.title.lower()} {self.prefix} is written again: {reason}.", stacklevel=1)
                return None
            ctx.run.memos[self] = manifest
        return manifest

    def _agree_on(self, ctx: Context, manifest: Manifest | None) -> None:
        """Another run may have stored another random order of the same elements."""
        if not ctx.inner and (manifest is None or manifest.origin):
            order = origins.order_of(self.input, manifest and manifest.origin)  # type: ignore[arg-type]
            Witness(ctx, f"the {self.title.lower()} {self.prefix}").see(order.encode())

    def _committer(self, ctx: Context, writer: StoreWriter) -> Callable[[Any], Manifest]:
        """Takes the spec, once all is written."""
        began = time.time_ns()

        def commit(spec: Any) -> Manifest:
            origin = origins.origin_of(self.input, self.recipe, self.prefix, ctx.sources or (), began)
            return writer.commit(spec, origin, keeps=lambda present: self._difference(present) is None)

        return commit

    def count(self, ctx: Context) -> int:
        manifest = self._stored(ctx)
        return super().count(as_first_epoch(ctx)) if manifest is None else manifest.size

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above._replace(repeats_work=False, heavy=True)  # No cut can pass it, so none could save that work.

    def _shards(self, manifest: Manifest) -> tuple[Stage, ...]:
        advice = f"Delete {self.prefix}.* to have it written again."
        if self.cardinality not in (UNKNOWN, manifest.size):
            raise FailedPreconditionError(f"the cache holds {manifest.size} elements, not {self.cardinality}. {advice}")
        if self.input.cardinality not in (UNKNOWN, manifest.size):
            raise FailedPreconditionError(f"the cache was written by a pipeline of another length. {advice}")
        # Only the pipeline knows the classes of its named tuples, so for those its functions may be called.
        spec = self.input.spec if _has_classes(manifest.spec) else quiet_spec(self.input)
        if spec is not None and not stored_specs.stored_alike(spec, manifest.spec):
            raise InvalidArgumentError(f"the cache holds {manifest.spec}, but the pipeline gives {spec}. {advice}")
        return loading.our_shards(manifest, manifest.spec if spec is None else spec)

    def _reader(self, ctx: Context, manifest: Manifest) -> Stage:
        return loading.in_turn(self._shards(manifest))

    def _completed(self, ctx: Context) -> Manifest:
        if (manifest := self._stored(ctx)) is None:
            with StoreWriter(self.prefix, self.compression) as writer:
                own = _noting_sources(ctx)
                manifest = self._committer(own, writer)(self._write_all(own, writer))
        self._agree_on(ctx, manifest)
        return manifest

    def _read_back(self, ctx: Context, manifest: Manifest, start: int) -> Stream:
        stage = self._reader(ctx, manifest)
        moved = next((above for above in self.walk() if isinstance(above, ToDevice)), None)
        if moved is not None and moved.device.type != "cpu":  # Where the first pass gave them.
            stage = ToDevice(stage, moved.device)
        return stage.open(stage.inner_context(ctx, ctx.path), start)

    def open(self, ctx: Context, start: int) -> Stream:
        self._agree_on(ctx, manifest := self._stored(ctx))
        if manifest is not None:
            yield from self._read_back(ctx, manifest, start)
            return
        with StoreWriter(self.prefix, self.compression) as writer:
            own = _noting_sources(ctx)
            yield from skip(self._filling(own, writer), start) if writer.leads else self.read(own, start)

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        """No reader's portion is the whole, so the files are completed first."""
        stage = self._reader(ctx, self._completed(ctx))
        yield from stage.portion(stage.inner_context(ctx, ctx.path), spans, start)

    def _filling(self, ctx: Context, writer: StoreWriter) -> Stream:
        sink: _Sink | None = self._sink(writer, ctx)
        commit = self._committer(ctx, writer)
        for block in pieces(self.read(ctx, 0)):
            values = None if isinstance(block, Fault) else block.force()
            if values is None or values.failures():
                if sink is not None and ctx.strict:
                    warnings.warn(
                        f"An error keeps {self.prefix} unwritten: move ignore_errors before it.", stacklevel=1
                    )
                sink = None
                writer.discard()
                yield values or block
                continue
            if sink is not None:
                sink.add(values)
                if sink.size == self.input.cardinality:  # A loop that stops at len() never asks for the end.
                    commit(self._finished(sink))
                    sink = None
            yield Held(values).all_rows()
        if sink is not None:
            commit(self._finished(sink))

    def _finished(self, sink: _Sink) -> Any:
        sink.flush()
        return self.input.spec if sink.spec is None else sink.spec


def _noting_sources(ctx: Context) -> Context:
    """The context above a cache. What is read there is a source of a cache further down as well."""
    return as_first_epoch(ctx)._replace(sources=set() if ctx.sources is None else ctx.sources)


def _has_classes(spec: Any) -> bool:
    return nest.is_nested(spec) and (hasattr(spec, "_fields") or any(map(_has_classes, nest.children(spec))))


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot(FileCache):
    """With a function to shard or read by, it is written before the first element, so all passes have one order."""

    reader_func: UserFunction | None = None
    wrap: Wrap | None = None

    @property
    def title(self) -> str:
        return "Snapshot"

    def length(self, inputs: Sequence[int]) -> int:
        return inputs[0] if self.reader_func is None else UNKNOWN

    def _reader(self, ctx: Context, manifest: Manifest) -> Stage:
        if self.reader_func is None or self.wrap is None:
            return super()._reader(ctx, manifest)
        shards = loading.dataset_of_shards(self._shards(manifest), self.wrap)
        stage = self.reader_func.call((shards,), ctx.path, ctx.seed, stage_of)
        if type(stage) is Failure:
            raise stage.error
        return stage

    def open(self, ctx: Context, start: int) -> Stream:
        if self.shard_func is None and self.reader_func is None:
            yield from super().open(ctx, start)
        else:
            yield from self._read_back(ctx, self._completed(ctx), start)
