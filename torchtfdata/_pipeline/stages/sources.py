"""Sources in memory. Their elements are positions; their length is known."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import os
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.filesystems import files
from torchtfdata._pipeline.blocks.blocks import MAX_BLOCK, Columns, Computed, Elements
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stacking import unstacked, unstacked_spec
from torchtfdata._pipeline.blocks.stage import INFINITE, Stage
from torchtfdata._pipeline.blocks.stamps import Stamps
from torchtfdata._pipeline.blocks.streams import Stream
from torchtfdata._pipeline.blocks.tables import Held, Table
from torchtfdata._values import dtypes, nest
from torchtfdata._values.call import CURRENT
from torchtfdata._values.chunks.columns import Listed, Stacked
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import digest_of, skeleton
from torchtfdata._values.errors import OpError
from torchtfdata._values.processes import cached_property
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.specs import TensorSpec, common_spec, type_spec_from_value
from torchtfdata._values.strings import StringArray

_MOST_SHARED_TENSORS = 16
_FIRST_BLOCK = 1024  # Small, for the many datasets of which only the start is read.


class _Pickled:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (pickle.dumps(self.value),)


def row_blocks(table: Table, start: int, stop: int) -> Stream:
    """Rows `start` to `stop` of a table; without end if `stop` is INFINITE."""
    size = _FIRST_BLOCK
    while stop == INFINITE or start < stop:
        end = start + size if stop == INFINITE else min(start + size, stop)
        yield table.rows(np.arange(start, end))
        start, size = end, min(4 * size, MAX_BLOCK)


@dataclasses.dataclass(frozen=True, eq=False)
class TableSource(Stage):
    """The rows of one table."""

    def table(self, ctx: Context) -> Table:
        raise NotImplementedError

    def open(self, ctx: Context, start: int) -> Stream:
        return row_blocks(self.table(ctx), start, self.cardinality)


def _scalars(values: torch.Tensor) -> Computed:
    return Columns(None, [Stacked(values)], len(values))


class _Steps(Table):
    def __init__(self, first: int, step: int, dtype: torch.dtype) -> None:
        self.first, self.step, self.dtype = first, step, dtype

    def fetch(self, rows: np.ndarray) -> Computed:
        return _scalars(torch.from_numpy(self.first + self.step * rows).to(self.dtype))


@dataclasses.dataclass(frozen=True, eq=False)
class Range(TableSource):
    """Evenly spaced numbers; without end if `stop` is None."""

    start: int
    stop: int | None
    step: int
    dtype: dtypes.DType = dtypes.int64

    shown = ("start", "stop", "step")

    def make_spec(self) -> Any:
        return TensorSpec((), self.dtype)

    def length(self, inputs: Sequence[int]) -> int:
        return INFINITE if self.stop is None else max(0, -((self.start - self.stop) // self.step))

    def table(self, ctx: Context) -> Table:
        return self._table

    @cached_property
    def _table(self) -> Table:
        return _Steps(self.start, self.step, self.dtype.torch_dtype)


class _RandomWords(Table):
    def __init__(self, key: int) -> None:
        self.key = key

    def fetch(self, rows: np.ndarray) -> Computed:
        return _scalars(torch.from_numpy((fold(self.key, rows) >> np.uint64(32)).astype(np.int64)))


@dataclasses.dataclass(frozen=True, eq=False)
class Random(TableSource):
    """Endless random numbers of 32 bits."""

    seed: Seed
    each_iteration: bool

    shown = ("each_iteration",)

    def make_spec(self) -> Any:
        return TensorSpec((), dtypes.int64)

    def length(self, inputs: Sequence[int]) -> int:
        return INFINITE

    def table(self, ctx: Context) -> Table:
        return _RandomWords(fold(ctx.path, ctx.seed) if self.each_iteration else self.seed.value)


@dataclasses.dataclass(frozen=True, eq=False)
class TensorSlice(TableSource):
    """The rows of each leaf of `tensors`. It is `passing` if a function made it, for one element."""

    tensors: Any
    passing: bool = dataclasses.field(default_factory=lambda: CURRENT.get() is not None, kw_only=True)

    def __post_init__(self) -> None:
        leaves = [leaf for leaf in nest.flatten(self.tensors) if leaf is not None]
        if not leaves:
            raise ValueError("from_tensor_slices needs at least one tensor")
        if not all(len(getattr(leaf, "shape", ())) for leaf in leaves):
            raise ValueError("from_tensor_slices cannot slice a scalar; from_tensors makes one element of it")
        if len(lengths := {leaf.shape[0] for leaf in leaves}) > 1:
            raise ValueError(f"the tensors to slice must have one length, but have lengths {sorted(lengths)}")

    def __getstate__(self) -> dict[str, Any]:
        """Torch hands a new process a file descriptor for each tensor, and a fork server takes only so many."""
        many = len(nest.flatten(self.tensors)) > _MOST_SHARED_TENSORS
        return super().__getstate__() | ({"tensors": _Pickled(self.tensors)} if many else {})

    def describe(self) -> str:
        return f"{self.title}({self.cardinality} rows)"

    def identity(self) -> str:
        return f"{self.describe()} {digest_of(self.tensors)}"

    def make_spec(self) -> Any:
        return nest.map_leaves(unstacked_spec, type_spec_from_value(self.tensors))

    @property
    def has_ragged_rows(self) -> bool:
        return any(isinstance(leaf, RaggedTensor) for leaf in nest.flatten(self.tensors))

    def length(self, inputs: Sequence[int]) -> int:
        return next(leaf.shape[0] for leaf in nest.flatten(self.tensors) if leaf is not None)

    def table(self, ctx: Context) -> Table:
        if not ctx.inner:
            strings = [leaf for leaf in nest.flatten(self.tensors) if isinstance(leaf, StringArray)]
            Stamps.of(ctx.run).note(self, strings, are_paths=isinstance(self, FileNames))
        return self._table

    @cached_property
    def _table(self) -> Table:
        size = self.cardinality
        columns = [Listed([None] * size) if leaf is None else unstacked(leaf) for leaf in nest.flatten(self.tensors)]
        return Held(Columns(skeleton(self.tensors), columns, size), self.passing)


@dataclasses.dataclass(frozen=True, eq=False)
class FileNames(TensorSlice):
    """A list of paths. Saved state follows the files, so a folder may be moved or mounted elsewhere."""

    def describe(self) -> str:
        return f"{self.title}({self.cardinality} files)"

    def identity(self) -> str:
        marks = "\n".join(_file_mark(os.fsdecode(path)) for path in self.tensors.flat_list())
        return f"{self.describe()} {hashlib.sha256(os.fsencode(marks)).hexdigest()}"


def _file_mark(path: str) -> str:
    if not files.is_local(path):
        return path
    try:
        with files.open_file(path) as file:
            return f"{os.path.basename(path)} {files.content_mark(file)}"
    except OpError:  # A folder, or a file whose absence the reader will report.
        return os.path.basename(path)


@dataclasses.dataclass(frozen=True, eq=False)
class Tensor(TableSource):
    """Given elements."""

    elements: Sequence[Any]

    def describe(self) -> str:
        return f"{self.title}({self.cardinality} elements)"

    def identity(self) -> str:
        return f"{self.describe()} {digest_of(tuple(self.elements[:16]))}"

    def make_spec(self) -> Any:
        return functools.reduce(common_spec, map(type_spec_from_value, self.elements))

    def length(self, inputs: Sequence[int]) -> int:
        return len(self.elements)

    def table(self, ctx: Context) -> Table:
        return self._table

    @cached_property
    def _table(self) -> Table:
        return Held(Elements(self.elements))


@dataclasses.dataclass(frozen=True, eq=False)
class Excerpt(TableSource):
    """Some computed elements of `origin`, or leaf number `leaf` of them: a window."""

    values: Computed
    origin: Stage
    leaf: int | None = None

    def make_spec(self) -> Any:
        return self.origin.spec if self.leaf is None else nest.flatten(self.origin.spec)[self.leaf]

    @property
    def spec_is_free(self) -> bool:
        return self.origin.spec_is_free

    @property
    def has_ragged_rows(self) -> bool:
        return self.origin.has_ragged_rows

    def length(self, inputs: Sequence[int]) -> int:
        return len(self.values)

    def table(self, ctx: Context) -> Table:
        return Held(self.values)
