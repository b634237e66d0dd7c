"""What the string functions share."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Column, Stacked, Varying, splits_of
from torchtfdata._values.chunks.dispatch import F, chunk_rule, probe_rule
from torchtfdata._values.convert import convert, placeholder
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.nest import map_leaves
from torchtfdata._values.ragged.layout import Layout, Rows, layout_of
from torchtfdata._values.ragged.tensor import assemble
from torchtfdata._values.strings import String, StringArray


def strings_of(value: Any) -> StringArray:
    return _only_strings(value if isinstance(value, torch.Tensor) else convert(value, dtypes.string))


def string_layout(value: Any) -> Layout:
    """Dense or ragged strings, with a level for every axis after the first."""
    layout = layout_of(value, hint=dtypes.string)
    _only_strings(layout.flat)
    return layout.deepened(layout.rank - 1)


def _only_strings(converted: Any) -> StringArray:
    if not isinstance(converted, StringArray):
        raise InvalidArgumentError(f"expected strings, but got {dtypes.as_dtype(converted.dtype).name} values")
    return converted


def one_string(value: Any, name: str) -> bytes:
    if isinstance(value, str):
        return value.encode()
    text = strings_of(value)
    if text.ndim:
        raise InvalidArgumentError(f"{name} must be one string, but has shape {list(text.shape)}")
    return text.item()


def map_strings(change: Callable[[bytes], bytes], value: Any) -> String | StringArray:
    if isinstance(value, bytes):
        return String(change(bytes(value)))
    texts = strings_of(value)
    return StringArray.from_list(list(map(change, texts.flat_list())), texts.shape)


def chained(pieces: Sequence[Sequence[bytes]]) -> tuple[StringArray, np.ndarray]:
    """The strings of all lists in one vector, and the length of each list."""
    counts = np.fromiter(map(len, pieces), np.int64, len(pieces))
    return StringArray.from_list(list(itertools.chain.from_iterable(pieces))), counts


def rows_of(counts: np.ndarray) -> Rows:
    return Rows(torch.from_numpy(splits_of(counts.reshape(-1))))


def with_pieces(texts: Layout, pieces: Any, counts: np.ndarray) -> Any:
    """Each string replaced by its `counts[i]` pieces: a vector for one string, else ragged with one more axis."""
    return assemble(Layout(pieces, (*texts.levels, rows_of(counts)), texts.splits_dtype)) if texts.rank else pieces


def splits_strings(*piece_dtypes: Any) -> Callable[[F], F]:
    """Gives an operation that cuts each string into pieces, in one result for each dtype, its chunk and probe rule."""

    def register(operation: Any) -> Any:
        @chunk_rule(operation)
        def on_chunk(input: Any, *args: Any, **kwargs: Any) -> Any:
            varying_options = any(isinstance(option, Column) for option in (*args, *kwargs.values()))
            if varying_options or type(input) is not Stacked or input.values.ndim != 1:
                return NotImplemented
            result = operation.operation.function(input.values, *args, **kwargs)
            return map_leaves(lambda ragged: Varying(ragged.values, ragged.row_splits.numpy()), result)

        @probe_rule(operation)
        def on_probe(input: Any, *args: Any, **kwargs: Any) -> Any:
            texts = string_layout(input)
            counts = np.full(texts.flat.numel(), probe_size())
            results = [with_pieces(texts, placeholder(dtype, [int(counts.sum())]), counts) for dtype in piece_dtypes]
            return results[0] if len(results) == 1 else tuple(results)

        return operation

    return register
