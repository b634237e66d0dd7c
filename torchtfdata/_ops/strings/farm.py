"""FarmHash's Fingerprint64 of one string. It defines what `_strings.c` computes, and serves where that is not built."""

from __future__ import annotations

import struct

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_MASK = 2**64 - 1

# Sums and products may grow past 64 bits: whatever moves bits to the right cuts them first.


def _rotate(word: int, by: int) -> int:
    return (word & _MASK) >> by | word << 64 - by & _MASK


def _mix(word: int) -> int:
    return (word & _MASK) ^ (word & _MASK) >> 47


def _mix_pair(first: int, second: int, factor: int) -> int:
    return _mix((second ^ _mix((first ^ second) * factor)) * factor) * factor & _MASK


def fingerprint(text: bytes) -> int:
    size = len(text)
    factor = _K2 + 2 * size
    if size > 64:
        return _of_blocks(text)
    if size > 16:
        a, b, d, c = struct.unpack("<4Q", text[:16] + text[-16:])
        a, c = a * (_K1 if size <= 32 else _K2), c * factor
        y = _rotate(a + b, 43) + _rotate(c, 30) + d * _K2
        z = _mix_pair(y, a + _rotate(b + _K2, 18) + c, factor)
        if size <= 32:
            return z
        e, f, g, h = struct.unpack("<4Q", text[16:32] + text[-32:-16])
        e, g, h = e * factor, (y + g) * factor, (z + h) * factor
        return _mix_pair(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)
    if size >= 8:
        a, b = struct.unpack("<2Q", text[:8] + text[-8:])
        return _mix_pair(_rotate(b, 37) * factor + a + _K2, (_rotate(a + _K2, 25) + b) * factor, factor)
    if size >= 4:
        a, b = struct.unpack("<2I", text[:4] + text[-4:])
        return _mix_pair(size + (a << 3), b, factor)
    return (
        _mix((text[0] + (text[size // 2] << 8)) * _K2 ^ (size + (text[-1] << 2)) * _K0) * _K2 & _MASK if size else _K2
    )


def _absorb(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    first = a + words[0]
    total = first + words[1] + words[2]
    return total + words[3] & _MASK, _rotate(b + first + words[3], 21) + _rotate(total, 44) + first & _MASK


def _of_blocks(text: bytes) -> int:
    x, y = 81 * _K2 + int.from_bytes(text[:8], "little"), 81 * _K1 + 113
    z, v, w, factor, weight = _mix(y * _K2 + 113) * _K2, (0, 0), (0, 0), _K1, 1
    for at in range(0, len(text), 64):
        if at + 64 >= len(text):  # The last block overlaps the one before it.
            at, factor, weight = len(text) - 64, _K1 + ((z & 0xFF) << 1), 9
            w0 = w[0] + (len(text) - 1) % 64
            v, w = (v[0] + w0, v[1]), (2 * w0 + v[0], w[1])
        words = struct.unpack_from("<8Q", text, at)
        x = _rotate(x + y + v[0] + words[1], 37) * factor ^ w[1] * weight
        y = _rotate(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5]
        x, z = _rotate(z + w[0], 33) * factor, x
        v, w = _absorb(words[:4], v[1] * factor, z + w[0]), _absorb(words[4:], x + w[1], y + words[2])
    return _mix_pair(_mix_pair(v[0], w[0], factor) + _mix(y) * _K0 + z, _mix_pair(v[1], w[1], factor) + x, factor)
