"""Calling a function that was written for one element on a whole chunk."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata.runtime.blocks import Columns
from torchtfdata.runtime.elements import skeleton, to_leaf
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.values import nest
from torchtfdata.values.call import CURRENT, Call, NotVectorisable
from torchtfdata.values.columns import Column, Listed, Stacked, column_of
from torchtfdata.values.composite import DatasetValue
from torchtfdata.values.convert import convert
from torchtfdata.values.dispatch import Chunked, op
from torchtfdata.values.draws import NeedsKeyPerElement


def call_on_chunk(function: UserFunction, values: Columns, paths: np.ndarray, seed: int) -> Columns:
    """Raises `NotVectorisable` if the function needs single values, and whatever it raises itself."""
    element = nest.pack(values.structure, map(_stand_in, values.columns))
    token = CURRENT.set(Call(paths, seed, function.global_seed, chunk=len(values)))
    try:
        result = function.function(*element) if type(element) is tuple else function.function(element)
        result = tuple(result) if isinstance(result, list) else result
        return Columns(skeleton(result), [_column(leaf, len(values)) for leaf in nest.flatten(result)], len(values))
    except NeedsKeyPerElement:
        raise NotVectorisable("it draws outside a tf function") from None
    finally:
        CURRENT.reset(token)


def _stand_in(column: Column) -> Chunked | None:
    if isinstance(column, Listed):
        if isinstance(column.items[0], DatasetValue):
            raise NotVectorisable("its elements are datasets")
        if column.items[0] is None:
            return None
    return Chunked(column)


@op
def _as_tensor(value: Any) -> Any:
    return convert(value)


def _column(leaf: Any, size: int) -> Column:
    if isinstance(leaf, list):
        leaf = _as_tensor(leaf)
    if type(leaf) is not Chunked:
        return column_of([to_leaf(leaf)]).take(np.zeros(size, np.int64))
    column = leaf._column
    if isinstance(column, Stacked) and isinstance(column.values, torch.Tensor):
        return Stacked(convert(column.values).contiguous())  # Elements must not overlap in memory.
    return column
