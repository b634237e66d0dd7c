"""What tokenizers share. Each cuts a list of strings; here that becomes an operation for any shape, and for chunks."""

from __future__ import annotations

import abc
import importlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings.common import rows_of, string_layout
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Listed, Stacked, Varying
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.convert import placeholder
from torchtfdata._values.ragged.layout import Layout, Rows
from torchtfdata._values.ragged.tensor import assemble


class Tokenizer(abc.ABC):
    @abc.abstractmethod
    def tokenize(self, input: Any) -> Any:
        """The tokens of each string, along one more axis, which is ragged unless there is only one string."""

    def split(self, input: Any) -> Any:
        return self.tokenize(input)


class TokenizerWithOffsets(Tokenizer):
    @abc.abstractmethod
    def tokenize_with_offsets(self, input: Any) -> Any:
        """The tokens, and the byte at which each starts and the one before which it ends."""

    def split_with_offsets(self, input: Any) -> Any:
        return self.tokenize_with_offsets(input)


class Detokenizer(abc.ABC):
    @abc.abstractmethod
    def detokenize(self, input: Any) -> Any:
        """Text from tokens."""


class Cutter(TokenizerWithOffsets):
    """The base of our own tokenizers."""

    _one_string_is_a_batch = False
    _splits_dtype: torch.dtype | None = None

    @abc.abstractmethod
    def _cut(self, texts: list[bytes], offsets: bool) -> list[Layout]:
        """The tokens, with a row for each text; with `offsets`, also their starts and their ends."""

    def tokenize(self, input: Any, name: str | None = None) -> Any:
        return tokens_of(self, input, False)[0]

    def tokenize_with_offsets(self, input: Any, name: str | None = None) -> Any:
        return tokens_of(self, input, True)


def _placed(cutter: Cutter, texts: Layout, rows: Layout) -> Any:
    """`rows`, one for each string, in the places of the strings."""
    if not texts.rank and not cutter._one_string_is_a_batch:
        rows = rows.inner
    return assemble(rows.under(*texts.levels), cutter._splits_dtype or texts.splits_dtype)


@op(vmap=False)
def tokens_of(cutter: Cutter, input: Any, offsets: bool) -> tuple[Any, ...]:
    texts = string_layout(input)
    return tuple(_placed(cutter, texts, rows) for rows in cutter._cut(texts.flat.flat_list(), offsets))


@chunk_rule(tokens_of)
def _tokens_of_chunk(cutter: Cutter, input: Any, offsets: bool) -> Any:
    if type(input) is Stacked and input.values.ndim == 1 and not cutter._one_string_is_a_batch:
        parts = cutter._cut(string_layout(input.values).flat.flat_list(), offsets)
        return tuple(Varying(rows.flat, rows.levels[0].splits.numpy()) for rows in parts)
    if not isinstance(input, (Stacked, Varying, Listed)):
        return NotImplemented
    elements = [string_layout(row) for row in input.rows()]
    parts = cutter._cut([text for each in elements for text in each.flat.flat_list()], offsets)
    bounds = list(itertools.pairwise(itertools.accumulate((each.flat.numel() for each in elements), initial=0)))
    return tuple(Listed([_placed(cutter, e, rows.between(*at)) for e, at in zip(elements, bounds)]) for rows in parts)


@probe_rule(tokens_of)
def _made_up_tokens(cutter: Cutter, input: Any, offsets: bool) -> Any:
    texts, size = string_layout(input), probe_size()

    def made_up(empty: Layout) -> Any:
        counts = [texts.flat.numel() * size**depth for depth in range(len(empty.levels) + 1)]
        levels = [Rows(torch.arange(count + 1) * size) for count in counts[:-1]]
        return _placed(cutter, texts, Layout(placeholder(empty.flat.dtype, counts[-1:]), levels))

    return tuple(map(made_up, cutter._cut([], offsets)))


def rows_like(lists: Sequence[Sequence[Any]]) -> Rows:
    return rows_of(np.fromiter(map(len, lists), np.int64, len(lists)))


def numbers(lists: Sequence[Sequence[int]], dtype: Any = np.int64) -> Layout:
    rows = rows_like(lists)
    flat = np.fromiter(itertools.chain.from_iterable(lists), dtype, int(rows.splits[-1]))
    return Layout(torch.from_numpy(flat), [rows])


def starts_and_ends(spans: Sequence[Sequence[tuple[int, int]]]) -> list[Layout]:
    return [numbers([[span[side] for span in row] for row in spans]) for side in (0, 1)]


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ImportError(f"this tokenizer needs {error.name}: install torchtfdata with the extra [text]") from error
