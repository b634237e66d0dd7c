"""Dtypes for the empty Python lists among a map function's results."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from torchtfdata._pipeline.blocks.blocks import Columns, Computed, Elements
from torchtfdata._tape.program import Program
from torchtfdata._values import nest
from torchtfdata._values.convert import convert
from torchtfdata._values.elements import Failure


def with_typed_lists(program: Program, results: Computed) -> Computed:
    """An empty Python list takes the dtype that the other elements have in its place."""
    dtypes = program.dtypes
    note_dtypes(program, results)

    def dtype_at(number: int) -> Any:
        if number not in dtypes:
            dtypes[number] = None
            with contextlib.suppress(Exception):  # Then nothing tells, and it stays float32.
                dtypes[number] = program.probe and nest.flatten(program.probe())[number].dtype
        return dtypes[number]

    def retyped(item: Any) -> Any:
        leaves = enumerate(nest.flatten(item))
        return nest.pack(item, [convert([], dtype_at(n)) if _is_empty_list(leaf) else leaf for n, leaf in leaves])

    empty = {number for number, leaf in _numbered_leaves(results) if _is_empty_list(leaf)}
    if all(convert([], dtype_at(number)).dtype is torch.float32 for number in empty):
        return results
    return Elements([item if type(item) is Failure else retyped(item) for item in results.elements()])


def note_dtypes(program: Program, results: Computed) -> None:
    for number, leaf in _numbered_leaves(results):
        if not _is_empty_list(leaf):
            program.dtypes.setdefault(number, getattr(leaf, "dtype", None))


def _numbered_leaves(results: Computed) -> Iterator[tuple[int, Any]]:
    """Of a column that is pending, and so holds pictures, one value stands for all."""
    if type(results) is not Columns:
        elements = [element for element in results.elements() if type(element) is not Failure]
        return (pair for element in elements for pair in enumerate(nest.flatten(element)))
    rows = [[column.sample()[None]] if column.pending else column.rows() for column in results.columns]
    return ((number, leaf) for number, leaves in enumerate(rows) for leaf in leaves)


def _is_empty_list(leaf: Any) -> bool:
    return type(leaf) is torch.Tensor and leaf.shape == (0,) and leaf.dtype is torch.float32
