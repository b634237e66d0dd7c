"""Between encoded strings and Unicode code points."""

from __future__ import annotations

import codecs
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.strings.common import one_string, splits_strings, string_layout, strings_of, with_pieces
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Column, Stacked, Varying, splits_of
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Rows, layout_of
from torchtfdata._values.ragged.tensor import RaggedTensor, assemble
from torchtfdata._values.strings import StringArray

_REPLACEMENT = 0xFFFD
_OUTPUT_ENCODINGS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")
# Decoding never gives a surrogate, so one can stand for a bad sequence and tell its length.
_SURROGATES = range(0xD800, 0xE000)
_MARK_ERRORS = "torchtfdata.mark"
codecs.register_error(_MARK_ERRORS, lambda bad: (chr(_SURROGATES[bad.end - bad.start]), bad.end))


class _Decoded(NamedTuple):
    codes: np.ndarray
    counts: np.ndarray
    offsets: Any


def _check_options(errors: str, replacement_char: int) -> None:
    if errors not in ("strict", "replace", "ignore"):
        raise InvalidArgumentError(f"errors must be 'strict', 'replace' or 'ignore', but is {errors!r}")
    if not 0 <= replacement_char <= 0x10FFFF:
        raise InvalidArgumentError(f"replacement_char {replacement_char} is not a code point")


def _is_surrogate(codes: np.ndarray) -> np.ndarray:
    return (codes >= _SURROGATES.start) & (codes < _SURROGATES.stop)


def _kept_counts(counts: np.ndarray, keep: np.ndarray) -> np.ndarray:
    return np.diff(splits_of(keep)[splits_of(counts)])


def _decode(
    texts: StringArray, encoding: str, errors: str, replacement_char: int, replace_controls: bool, offsets: bool = False
) -> _Decoded:
    _check_options(errors, replacement_char)
    try:
        codec = codecs.lookup(one_string(encoding, "input_encoding").decode()).name
        decoded = [text.decode(codec, _MARK_ERRORS) for text in _with_byte_order(texts.flat_list(), codec)]
    except LookupError:
        raise InvalidArgumentError(f"unknown encoding {encoding!r}") from None
    counts = np.fromiter(map(len, decoded), np.int64, len(decoded))
    codes = np.frombuffer("".join(decoded).encode("utf-32-le", "surrogatepass"), "<i4").astype(np.int32)
    starts = _offsets(codes, counts, texts.lengths.reshape(-1), codec) if offsets else None
    bad = _is_surrogate(codes)
    if errors == "strict" and bad.any():
        raise InvalidArgumentError(f"a string is not valid {encoding}")
    if replace_controls:
        bad |= codes < 0x20
    if errors != "ignore":
        return _Decoded(np.where(bad, np.int32(replacement_char), codes), counts, starts)
    return _Decoded(codes[~bad], _kept_counts(counts, ~bad), None if starts is None else starts[~bad])


def _with_byte_order(texts: list[bytes], codec: str) -> list[bytes]:
    """Unmarked UTF-16 and UTF-32 are big-endian, where Python would assume the machine's order."""
    if codec not in ("utf-16", "utf-32"):
        return texts
    marks = tuple("\ufeff".encode(f"{codec}-{order}") for order in ("be", "le"))
    return [text if text.startswith(marks) else marks[0] + text for text in texts]


def _offsets(codes: np.ndarray, counts: np.ndarray, sizes: np.ndarray, codec: str) -> np.ndarray:
    """Where each character starts. A byte order mark counts as part of the first."""
    distinct, positions = np.unique(codes, return_inverse=True)
    mark = len("".encode(codec))
    widths = [
        code - _SURROGATES.start if code in _SURROGATES else len(chr(code).encode(codec, "replace")) - mark
        for code in distinct.tolist()
    ]
    before, splits = splits_of(np.array(widths, np.int64)[positions]), splits_of(counts)
    starts = before[:-1] + (sizes - before[splits[1:]]).repeat(counts)
    starts[splits[:-1][counts > 0]] = 0
    return starts


def _encode(codes: np.ndarray, counts: np.ndarray, encoding: str, errors: str, replacement_char: int) -> StringArray:
    """A string for each run of `counts[i]` code points."""
    _check_options(errors, replacement_char)
    if encoding not in _OUTPUT_ENCODINGS:
        raise InvalidArgumentError(f"the encoding must be one of {_OUTPUT_ENCODINGS}, but is {encoding!r}")
    bad = _is_surrogate(codes) | (codes < 0) | (codes > 0x10FFFF)
    if errors == "strict" and bad.any():
        raise InvalidArgumentError(f"{codes[bad][0]} is not a Unicode code point")
    if errors == "ignore":
        codes, counts = codes[~bad], _kept_counts(counts, ~bad)
    else:
        codes = np.where(bad, replacement_char, codes)
    if encoding == "UTF-8":
        widths = 1 + np.searchsorted([0x80, 0x800, 0x10000], codes, "right")
    else:
        widths = np.where((codes > 0xFFFF) | (encoding == "UTF-32-BE"), 4, 2)
    text = codes.astype("<i4").tobytes().decode("utf-32-le", "surrogatepass")
    return StringArray.from_packed(text.encode(encoding, "surrogatepass"), _kept_counts(counts, widths))


@splits_strings(dtypes.int32)
@op(vmap=False)
def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """Each string's int32 code points. `errors` says what becomes of bad bytes: "replace", "ignore" or "strict".

    >>> tf.strings.unicode_decode(["né", ""], "UTF-8")
    <tf.RaggedTensor [[110, 233], []]>
    """
    texts = string_layout(input)
    found = _decode(texts.flat, input_encoding, errors, replacement_char, replace_control_characters)
    return with_pieces(texts, torch.from_numpy(found.codes), found.counts)


@splits_strings(dtypes.int32, dtypes.int64)
@op(vmap=False)
def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, ...]:
    """`unicode_decode`, and the byte at which each character starts."""
    texts = string_layout(input)
    found = _decode(texts.flat, input_encoding, errors, replacement_char, replace_control_characters, offsets=True)
    return tuple(with_pieces(texts, torch.from_numpy(part), found.counts) for part in (found.codes, found.offsets))


def _characters(input: Any, encoding: str, errors: str, replacement_char: int, offsets: bool) -> tuple[Any, ...]:
    texts = string_layout(input)
    found = _decode(texts.flat, encoding, errors, replacement_char, False, offsets)
    characters = _encode(found.codes, np.ones(len(found.codes), np.int64), encoding, errors, replacement_char)
    parts = (characters, torch.from_numpy(found.offsets)) if offsets else (characters,)
    return tuple(with_pieces(texts, part, found.counts) for part in parts)


@splits_strings(dtypes.string)
@op(vmap=False)
def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> Any:
    """Each character as a string of its own."""
    return _characters(input, input_encoding, errors, replacement_char, offsets=False)[0]


@splits_strings(dtypes.string, dtypes.int64)
@op(vmap=False)
def unicode_split_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> tuple[Any, ...]:
    """`unicode_split`, and the byte at which each character starts."""
    return _characters(input, input_encoding, errors, replacement_char, offsets=True)


@op(vmap=False)
def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> Any:
    """A string for each row of int32 code points along the last axis, in "UTF-8", "UTF-16-BE" or "UTF-32-BE"."""
    given = layout_of(input, hint=torch.int32)
    if not given.rank:
        raise ValueError("unicode_encode needs a tensor of rank 1 or more")
    if given.flat.dtype is not torch.int32:
        raise InvalidArgumentError("unicode_encode takes int32 code points")
    codes = given.deepened(given.rank - 1)
    rows = codes.levels[-1] if codes.levels else Rows.even(1, len(codes))
    texts = _encode(codes.flat.cpu().numpy(), rows.lengths.cpu().numpy(), output_encoding, errors, replacement_char)
    if given.flat.ndim > 1 or not given.levels:
        return assemble(given.with_flat(texts.reshape(given.flat.shape[:-1])))
    return assemble(given.below(len(given.levels)).with_flat(texts).under(*given.levels[:-1]))


@chunk_rule(unicode_encode)
def _unicode_encode_chunk(input: Any, *args: Any, **kwargs: Any) -> Any:
    if any(isinstance(option, Column) for option in (*args, *kwargs.values())):
        return NotImplemented
    if type(input) is Varying and input.values.ndim == 1:
        rows = RaggedTensor.unchecked(input.values, torch.from_numpy(input.splits))
    elif type(input) is Stacked and input.values.ndim > 1:
        rows = input.values
    else:
        return NotImplemented
    return Stacked(unicode_encode(rows, *args, **kwargs))


@op(elementwise=True)
def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """The same text in `output_encoding`: "UTF-8", "UTF-16-BE" or "UTF-32-BE"."""
    texts = strings_of(input)
    if probe_size():
        return texts
    found = _decode(texts, input_encoding, errors, replacement_char, replace_control_characters)
    refuse_controls = errors == "strict" and replace_control_characters
    if refuse_controls and (_decode(texts, input_encoding, errors, replacement_char, False).codes < 0x20).any():
        raise InvalidArgumentError("a string holds a control character")
    return _encode(found.codes, found.counts, output_encoding, errors, replacement_char).reshape(texts.shape)
