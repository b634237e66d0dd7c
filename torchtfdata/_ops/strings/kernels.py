"""Hashing and finding many strings: in C where that was built, else string by string."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from siphash24 import siphash24

from torchtfdata._formats import native
from torchtfdata._ops.strings import farm
from torchtfdata._values.strings import StringArray

_FARM, _MURMUR, _SIP = range(3)
_MURMUR_SEED = 0xDECAFCAFFE
_MURMUR_FACTOR = 0xC6A4A7935BD1E995
_MASK = 2**64 - 1


def _spans(texts: StringArray) -> tuple[np.ndarray, ...]:
    """Strings as the C code takes them."""
    starts, lengths = (np.ascontiguousarray(part, np.int64) for part in (texts.starts, texts.lengths))
    return np.ascontiguousarray(texts.data), starts, lengths


def _hash(kind: int, texts: StringArray, key: tuple[int, int], one: Callable[[bytes], int]) -> np.ndarray:
    kernel = native.load("strings")
    if kernel is None:
        return np.fromiter(map(one, texts.flat_list()), np.uint64, texts.numel()).reshape(texts.starts.shape)
    hashes = np.empty(texts.starts.shape, np.uint64)
    kernel.hash(kind, *_spans(texts), *key, hashes)
    return hashes


def farm_hashes(texts: StringArray) -> np.ndarray:
    """FarmHash's Fingerprint64 of each string, as uint64."""
    return _hash(_FARM, texts, (0, 0), farm.fingerprint)


def sip_hashes(texts: StringArray, key: tuple[int, int]) -> np.ndarray:
    """SipHash-2-4 of each string, as uint64."""
    packed = struct.pack("<2Q", *key)
    return _hash(_SIP, texts, key, lambda text: siphash24(text, key=packed).intdigest() & _MASK)


def murmur_hashes(texts: StringArray) -> np.ndarray:
    """MurmurHash64A of each string with TensorFlow's seed, as uint64."""
    return _hash(_MURMUR, texts, (_MURMUR_SEED, 0), _murmur)


def _murmur(text: bytes) -> int:
    def scramble(word: int) -> int:
        word = word * _MURMUR_FACTOR & _MASK
        return word ^ word >> 47

    state = _MURMUR_SEED ^ len(text) * _MURMUR_FACTOR & _MASK
    for at in range(0, len(text), 8):
        word = int.from_bytes(text[at : at + 8], "little")
        state = (state ^ (scramble(word) * _MURMUR_FACTOR if at + 8 <= len(text) else word)) * _MURMUR_FACTOR & _MASK
    return scramble(state ^ state >> 47)


def chain_hashes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """TensorFlow's FingerprintCat64: one hash for each ordered pair of hashes, from uint64 arrays of rank 1."""
    factor = np.uint64(_MURMUR_FACTOR)

    def mixed(words: np.ndarray) -> np.ndarray:
        return words ^ words >> np.uint64(47)

    return mixed(mixed((first ^ factor ^ mixed(second * factor) * factor) * factor) * factor)


class StringIndex:
    """Finds strings among a vector of `keys`. `firsts[i]` is where key `i` first occurs."""

    def __init__(self, keys: StringArray) -> None:
        self._keys = keys
        self._kernel = native.load("strings")
        if self._kernel is None:
            self._positions = dict(zip(reversed(keys.flat_list()), reversed(range(len(keys)))))
        else:
            self._spans = _spans(keys)
            self._slots = np.full(2 << len(keys).bit_length(), -1, np.int64)
        self.firsts = self._find(keys, inserting=True)

    def find(self, queries: StringArray) -> np.ndarray:
        """Each query's first position among the keys, or -1."""
        return self._find(queries, inserting=False)

    def _find(self, queries: StringArray, inserting: bool) -> np.ndarray:
        if self._kernel is None:
            listed = [self._positions.get(text, -1) for text in queries.flat_list()]
            return np.array(listed, np.int64).reshape(queries.starts.shape)
        found = np.empty(queries.starts.shape, np.int64)
        self._kernel.find(*self._spans, self._slots, *_spans(queries), inserting, found)
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return StringIndex, (self._keys,)
