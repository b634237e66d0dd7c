"""Blocks: runs of elements that stages move about without computing them."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import (
    Column,
    Listed,
    Stacked,
    Varying,
    VaryingSparse,
    column_of,
    groups,
    join_columns,
    join_in_order,
)
from torchtfdata._values.elements import Failure, by_leaf, is_on_device, packer, size_in_bytes, skeleton
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import String, StringArray

Index = np.ndarray | slice  # A slice has no step.

MAX_BLOCK = 65536  # Positions in a block from a source.
MAX_GRAIN = 1 << 15  # Elements computed at once,
GRAIN_BYTES = 8 << 20  # and their size, which is meant to stay in the processor's last cache.
DEVICE_GRAIN_BYTES = 2 << 30  # On an accelerator each chunk costs its kernels' launches, so a batch should be one.
MAX_PIECE = 1024  # Elements that may each become Python objects, or a call of a function, at once.
MOST_GRAINS, _ENOUGH_ROWS = 4, 32


def grain_for(bytes_each: float, on_device: bool = False) -> int:
    return max(1, min(MAX_GRAIN, int((DEVICE_GRAIN_BYTES if on_device else GRAIN_BYTES) / max(bytes_each, 1))))


def enough_rows(bytes_each: float) -> int:
    """A chunk of few rows spends its time in Python, so it may take more room to have enough."""
    return min(_ENOUGH_ROWS, grain_for(bytes_each / MOST_GRAINS))


class Block(abc.ABC):
    """Consecutive elements of a stream, computed or not."""

    __slots__ = ()

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def take(self, index: Index) -> Block:
        """The elements at `index`, still pending."""

    @abc.abstractmethod
    def force(self) -> Computed:
        """The values. An element that cannot be computed becomes a `Failure`."""

    def in_turn(self) -> Iterator[Block]:
        """The first elements of a `serial` block, singly. What they take from parallel calls is computed together."""
        yield self.take(slice(1))

    def force_for_map(self) -> Computed:
        """The same, but a column may be `pending`, for the map to build on."""
        return self.force()

    @classmethod
    def join(cls, blocks: Sequence[Any]) -> Block:
        """One block from several of one `kind`."""
        raise NotImplementedError

    @property
    def kind(self) -> Hashable:
        return type(self)

    @property
    def parts(self) -> Sequence[Block]:
        """The blocks that this one is computed from."""
        return ()

    @property
    def grain(self) -> int:
        """How many elements are best computed at once."""
        return min((part.grain for part in self.parts), default=MAX_GRAIN)

    @property
    def most_rows(self) -> int:
        """How many one thread may compute at once, of those that are wanted together anyway."""
        return min(part.most_rows for part in self.parts) if self.parts else self.grain

    @property
    def threads(self) -> int:
        """Among how many threads `force` would divide a grain."""
        return max((part.threads for part in self.parts), default=1)

    @property
    def serial(self) -> bool:
        """Whether computing may have side effects, so that it is done in order and only on demand."""
        return any(part.serial for part in self.parts)

    @property
    def suits_threads(self) -> bool:
        """Whether computing is free of side effects, and spends little of its time holding the GIL."""
        return all(part.suits_threads for part in self.parts)

    def origin(self, row: int) -> str | None:
        """The file and record that an element comes from, where that is known."""
        return None

    def bytes_held(self) -> float:
        """About the memory that one element keeps alive while it waits."""
        return max((part.bytes_held() for part in self.parts), default=0.0)

    def loosened(self) -> Block:
        """The same elements, which keep little alive but themselves. For those that are to wait in a buffer."""
        return self

    def split(self, size: int) -> list[Block]:
        if len(self) <= size:
            return [self]
        return [self.take(slice(first, first + size)) for first in range(0, len(self), size)]


class Fault(Block):
    """An error between two elements of a stream. It takes up no position."""

    __slots__ = ("error",)

    def __init__(self, error: BaseException) -> None:
        self.error = error

    def __len__(self) -> int:
        return 0

    def take(self, index: Index) -> Block:
        return self

    def force(self) -> Computed:
        raise self.error


class Computed(Block):
    """Elements with their values."""

    __slots__ = ()

    @abc.abstractmethod
    def take(self, index: Index) -> Computed: ...

    @abc.abstractmethod
    def elements(self) -> list[Any]: ...

    @abc.abstractmethod
    def as_columns(self, apart: bool = False) -> Columns:
        """Only for a block without failures. Values that lie `apart` may stay so."""

    @abc.abstractmethod
    def bytes_each(self) -> float: ...

    @abc.abstractmethod
    def is_on_device(self) -> bool: ...

    def bytes_held(self) -> float:
        return self.bytes_each()

    def failures(self) -> list[int]:
        return []

    def force(self) -> Computed:
        return self


class Elements(Computed):
    """One Python object per element.

    Not in a NumPy array, which the collector cannot look into: a failure's traceback leads back to its block.
    """

    __slots__ = ("items",)

    def __init__(self, items: Iterable[Any]) -> None:
        self.items = list(items)

    def __len__(self) -> int:
        return len(self.items)

    def take(self, index: Index) -> Elements:
        return Elements(self.items[index] if isinstance(index, slice) else map(self.items.__getitem__, index.tolist()))

    @classmethod
    def join(cls, blocks: Sequence[Elements]) -> Elements:
        return Elements(itertools.chain.from_iterable(block.items for block in blocks))

    def elements(self) -> list[Any]:
        return self.items.copy()

    def failures(self) -> list[int]:
        return [row for row, item in enumerate(self.items) if type(item) is Failure]

    def bytes_each(self) -> float:
        return sum(map(size_in_bytes, nest.flatten(self.items[0])))

    def is_on_device(self) -> bool:
        return is_on_device(self.items[0])

    @property
    def grain(self) -> int:
        return grain_for(self.bytes_each(), self.is_on_device())

    def as_columns(self, apart: bool = False) -> Columns:
        items = self.items
        by_leaves = by_leaf(items) if len(items) > 1 else [[leaf] for leaf in nest.flatten(items[0])]
        return Columns(skeleton(items[0]), [(Listed if apart else column_of)(list(x)) for x in by_leaves], len(items))


class Columns(Computed):
    """One column for each leaf of `structure`, whose own leaves mean nothing."""

    __slots__ = ("columns", "size", "structure")

    def __init__(self, structure: Any, columns: Sequence[Column], size: int) -> None:
        self.structure = structure
        self.columns = columns
        self.size = size

    def __len__(self) -> int:
        return self.size

    def take(self, index: Index) -> Columns:
        if isinstance(index, slice):
            first, stop, _ = index.indices(self.size)
            return Columns(self.structure, [column.part(first, stop) for column in self.columns], stop - first)
        return Columns(self.structure, [column.take(index) for column in self.columns], len(index))

    def elements(self) -> list[Any]:
        rows = zip(*[column.rows() for column in self.columns]) if self.columns else [()] * self.size
        return list(map(packer(self.structure), rows))

    def as_columns(self, apart: bool = False) -> Columns:
        return self

    def is_on_device(self) -> bool:
        return is_on_device(tuple(column.sample() for column in self.columns))

    def bytes_each(self) -> float:
        total = 0.0
        for column in self.columns:
            dense = column.dense if isinstance(column, VaryingSparse) else column
            if isinstance(dense, (Stacked, Varying)):
                total += size_in_bytes(dense.values) / max(self.size, 1)
            elif self.size:
                total += size_in_bytes(dense.rows()[0])
        return total

    @classmethod
    def join(cls, blocks: Sequence[Columns]) -> Computed:
        if len({nest.outline(block.structure) for block in blocks}) > 1:
            return Elements([element for block in blocks for element in block.elements()])
        columns = [join_columns(parts) for parts in zip(*[block.columns for block in blocks])]
        return Columns(blocks[0].structure, columns, sum(map(len, blocks)))


class Blobs(Block):
    """Records or lines that have been read: one `bytes` each, so a buffer holds only those it has to.

    `labels[i]` and `numbers[i]` say where item `i` was read, as in "a.txt: line" and 7.
    """

    __slots__ = ("items", "labels", "numbers")

    def __init__(self, items: np.ndarray, labels: np.ndarray, numbers: np.ndarray) -> None:
        self.items = items
        self.labels = labels
        self.numbers = numbers

    @classmethod
    def read_from(cls, label: str, first: int, items: Sequence[bytes]) -> Blobs:
        labels = np.empty(len(items), object)
        labels.fill(label)
        return cls(np.fromiter(items, object, len(items)), labels, np.arange(first, first + len(items)))

    def __len__(self) -> int:
        return len(self.items)

    def take(self, index: Index) -> Blobs:
        return Blobs(self.items[index], self.labels[index], self.numbers[index])

    @classmethod
    def join(cls, blocks: Sequence[Blobs]) -> Blobs:
        return Blobs(*map(np.concatenate, zip(*[(block.items, block.labels, block.numbers) for block in blocks])))

    def bytes_held(self) -> float:
        sample = self.items[:8].tolist()
        return sum(map(len, sample)) / max(len(sample), 1)

    @property
    def grain(self) -> int:
        return grain_for(self.bytes_held())

    def origin(self, row: int) -> str:
        return f"{self.labels[row]} {self.numbers[row]}"

    def force(self) -> Computed:
        if len(self.items) == 1:
            return Elements([String(self.items[0])])
        return Columns(None, [Stacked(StringArray.from_list(self.items.tolist()))], len(self))


class Mixed(Block):
    """Elements of several kinds: element `i` is row `rows[i]` of `parts[which[i]]`."""

    __slots__ = ("_parts", "rows", "which")

    def __init__(self, parts: Sequence[Block], which: np.ndarray, rows: np.ndarray) -> None:
        self._parts = parts
        self.which = which
        self.rows = rows

    def __len__(self) -> int:
        return len(self.which)

    def take(self, index: Index) -> Block:
        return Mixed(self.parts, self.which[index], self.rows[index])

    @property
    def parts(self) -> Sequence[Block]:
        return self._parts

    def origin(self, row: int) -> str | None:
        return self.parts[self.which[row]].origin(int(self.rows[row]))

    def loosened(self) -> Block:
        which, rows, parts = np.empty_like(self.which), np.empty_like(self.rows), []
        for number, (part, places) in enumerate(self.by_part()):
            which[places], rows[places] = number, np.arange(len(places))
            parts.append(part.loosened())
        return Mixed(parts, which, rows)

    def by_part(self) -> list[tuple[Block, np.ndarray]]:
        """Each part's elements that are in use, and where they stand in this block."""
        return [(self.parts[part].take(self.rows[places]), places) for part, places in groups(self.which)]

    def force(self) -> Computed:
        if not self.serial:
            return in_order([(part.force(), places) for part, places in self.by_part()])
        edges = [0, *(np.flatnonzero(np.diff(self.which)) + 1).tolist(), len(self)]
        return join_computed(
            [self.parts[self.which[a]].take(self.rows[a:b]).force() for a, b in itertools.pairwise(edges)]
        )


def in_order(parts: Sequence[tuple[Computed, np.ndarray]]) -> Computed:
    """Joins computed parts, each with the places that its elements take."""
    blocks: list[Any] = [part for part, _ in parts]
    places = np.concatenate([places for _, places in parts])
    if (places[1:] > places[:-1]).all():
        return join_computed(blocks)
    order = np.argsort(places, kind="stable")
    if {*map(type, blocks)} != {Columns} or len({nest.outline(block.structure) for block in blocks}) > 1:
        return join_computed(blocks).take(order)
    columns = [join_in_order(leaf, order) for leaf in zip(*[block.columns for block in blocks])]
    return Columns(blocks[0].structure, columns, len(order))


def join_computed(blocks: Sequence[Computed]) -> Computed:
    if len(blocks) == 1:
        return blocks[0]
    if any(type(block) is Columns for block in blocks) and not any(block.failures() for block in blocks):
        try:
            return Columns.join([block.as_columns() for block in blocks])
        except InvalidArgumentError:  # Structures differ, which only some consumers mind.
            pass
    return Elements([element for block in blocks for element in block.elements()])


def join(blocks: Sequence[Block]) -> Block:
    """All the elements of `blocks` in one block, still pending."""
    if len(blocks) == 1:
        return blocks[0]
    kind = blocks[0].kind
    if kind is not Mixed and all(block.kind == kind for block in blocks):
        return blocks[0].join(blocks)
    by_kind: dict[Hashable, list[tuple[Block, np.ndarray]]] = {}
    total = 0
    for block in blocks:
        for part, places in block.by_part() if isinstance(block, Mixed) else [(block, np.arange(len(block)))]:
            by_kind.setdefault(part.kind, []).append((part, places + total))
        total += len(block)
    which, rows, parts = np.empty(total, np.int64), np.empty(total, np.int64), []
    for number, members in enumerate(by_kind.values()):
        places = np.concatenate([places for _, places in members])
        which[places], rows[places] = number, np.arange(len(places))
        parts.append(join([part for part, _ in members]))
    return parts[0].take(rows) if len(parts) == 1 else Mixed(parts, which, rows)


class Zipped(Block):
    """Element `i` is `structure` filled with element `i` of each part."""

    __slots__ = ("_parts", "structure")

    def __init__(self, structure: Any, parts: Sequence[Block]) -> None:
        self.structure = structure
        self._parts = parts

    def __len__(self) -> int:
        return len(self.parts[0])

    def take(self, index: Index) -> Zipped:
        return Zipped(self.structure, [part.take(index) for part in self.parts])

    @property
    def kind(self) -> Hashable:
        return Zipped, nest.outline(self.structure)

    @classmethod
    def join(cls, blocks: Sequence[Zipped]) -> Zipped:
        return Zipped(blocks[0].structure, [join(parts) for parts in zip(*[block.parts for block in blocks])])

    @property
    def parts(self) -> Sequence[Block]:
        return self._parts

    def origin(self, row: int) -> str | None:
        return " and ".join(dict.fromkeys(filter(None, (part.origin(row) for part in self.parts)))) or None

    def loosened(self) -> Zipped:
        return Zipped(self.structure, [part.loosened() for part in self.parts])

    def bytes_held(self) -> float:
        return sum(part.bytes_held() for part in self.parts)

    def force(self) -> Computed:
        parts: list[Any] = [part.force() for part in self.parts]
        if all(type(part) is Columns for part in parts):
            structure = nest.pack(self.structure, [part.structure for part in parts])
            return Columns(structure, [column for part in parts for column in part.columns], len(self))
        pack = packer(self.structure)
        rows = zip(*[part.elements() for part in parts])
        return Elements([next((item for item in row if type(item) is Failure), None) or pack(row) for row in rows])
