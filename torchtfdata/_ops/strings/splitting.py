"""Cutting strings into pieces."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from torchtfdata._ops.strings.common import chained, one_string, splits_strings, string_layout, strings_of, with_pieces
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Layout
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray


@splits_strings(dtypes.string)
@op(vmap=False)
def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """Splits as `bytes.split` does: at each `sep`, or at runs of white space if that is None or empty.

    One string gives a vector; more give a `RaggedTensor` with one more axis. As in TensorFlow, splitting at
    white space adds an empty piece to a string of exactly `maxsplit` words.

    >>> tf.strings.split(["a,b", "c,,"], ",")
    <tf.RaggedTensor [[b'a', b'b'], [b'c', b'', b'']]>
    """
    texts, limit = string_layout(input), as_int(maxsplit)
    separator = None if sep is None else one_string(sep, "sep") or None
    pieces = [text.split(separator, limit) if limit else [text] for text in texts.flat.flat_list()]
    if separator is None and limit > 0:
        pieces = [[*row, b""] if len(row) == limit else row for row in pieces]
    return with_pieces(texts, *chained(pieces))


@splits_strings(dtypes.string)
@op(vmap=False)
def bytes_split(input: Any, name: str | None = None) -> Any:
    """Each byte as a string of its own."""
    texts = string_layout(input)
    data = texts.flat.packed().data
    return with_pieces(texts, StringArray.from_packed(data, np.ones(len(data), np.int64)), texts.flat.lengths)


def _as_result_type(ragged: Any, result_type: str) -> Any:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type must be 'SparseTensor' or 'RaggedTensor', but is {result_type!r}")
    return ragged.to_sparse() if result_type == "SparseTensor" else ragged


@op(vmap=False)
def string_split_v1(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """`tf.compat.v1.string_split`: splits a vector at every byte that is in `sep`, or into bytes if that is empty."""
    if sep is not None and delimiter is not None:
        raise ValueError("give sep or delimiter, not both")
    texts = strings_of(source)
    separators = one_string(next((given for given in (sep, delimiter) if given is not None), " "), "sep")
    if texts.ndim != 1:
        raise InvalidArgumentError(f"string_split takes a vector, but got shape {list(texts.shape)}")
    if not separators or probe_size():
        return _as_result_type(bytes_split(texts), result_type)
    pattern = re.compile(b"[%s]" % re.escape(separators))
    pieces = [pattern.split(text) if text else [] for text in texts.flat_list()]
    kept = [list(filter(None, row)) for row in pieces] if skip_empty else pieces
    return _as_result_type(with_pieces(Layout(texts), *chained(kept)), result_type)


@op(vmap=False)
def split_v1(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> Any:
    """`tf.compat.v1.strings.split`: `split`, with a sparse result by default and a row for a single string."""
    if input is not None and source is not None:
        raise ValueError("give input or source, not both")
    given = source if input is None else input
    if not string_layout(given).rank:
        given = strings_of(given).reshape(1)
    result = _as_result_type(split(given, sep, maxsplit), result_type)
    if result_type != "SparseTensor":
        return result
    # TensorFlow measures the rows that exist, so every axis after an empty one is empty too.
    sizes = convert(result.dense_shape)
    return SparseTensor.unchecked(convert(result.indices), convert(result.values), sizes * (sizes > 0).cumprod(0))
