"""The few numbers that a random picture operation draws, worked out on the host.

A key is an int, or an array for a chunk; so is each draw. Plain ints cost a twentieth of a tensor.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from torchtfdata._ops.image.operands import DoesNotFitError, Pictures, whole_numbers
from torchtfdata._values import draws
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.convert import convert
from torchtfdata._values.draws import Key


def next_key(pictures: Pictures, seed: Any) -> Key:
    return draws.next_keys(seed) if pictures.in_chunk else draws.next_key(seed)


def stateless_key(seed: Any) -> Key:
    """The key for a pair of integers."""
    if type(seed) is Stacked:
        pair = [Stacked(part) for part in seed.values.unbind(1)]
    elif isinstance(seed, (list, tuple)):
        pair = list(seed)
    else:
        pair = convert(seed).tolist()
    try:
        first, second = map(whole_numbers, pair)
    except (TypeError, ValueError):
        raise DoesNotFitError(f"seed must be two integers, but it is {seed!r}") from None
    return draws.stateless_key(first, second)


def fraction(key: Key, index: Any = 0) -> Any:
    """Draw number `index` from [0, 1)."""
    return (draws.fold(key, index) & (2**24 - 1)) * 2.0**-24


def between(key: Key, low: Any, high: Any, index: Any = 0) -> Any:
    """Draw number `index` from [low, high), rounded to float32."""
    value = fraction(key, index) * (float(high) - float(low)) + float(low)
    return value.astype(np.float32) if isinstance(value, np.ndarray) else float(np.float32(value))


def below(key: Key, limit: Any, index: Any = 0) -> Any:
    """Draw number `index` from the integers in [0, limit)."""
    bits = draws.fold(key, index) & (2**63 - 1)
    return (bits.view(np.int64) if isinstance(bits, np.ndarray) else bits) % limit
