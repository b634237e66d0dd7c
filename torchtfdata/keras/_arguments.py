"""Checks that the constructors of several layers share."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any


def one_of(name: str, value: Any, allowed: Sequence[Any], error: type[Exception] = ValueError) -> Any:
    if value not in allowed:
        raise error(f"{name} must be one of {', '.join(map(repr, allowed))}, but got {value!r}")
    return value


def pair(name: str, value: Any) -> tuple[Any, Any]:
    """Two numbers, the smaller first."""
    if not isinstance(value, (tuple, list)) or len(value) != 2:
        raise ValueError(f"{name} must be a pair of numbers, but got {value!r}")
    return min(value), max(value)


def interval(name: str, value: Any, lowest: float, highest: float, strict: bool = False) -> tuple[Any, Any]:
    """The range that a factor stands for: a pair as given, or for a number `f`, from `-f` (at least `lowest`) to `f`.

    As in Keras, a pair need only overlap the bounds unless `strict`.
    """
    if isinstance(value, numbers.Real):
        size: Any = abs(value)
        found, inside = (max(-size, lowest), size), lowest <= float(value) <= highest
    else:
        low, high = found = pair(name, value)
        inside = lowest <= low and high <= highest if strict else low <= highest and lowest <= high
    if not inside:
        raise ValueError(f"{name} must be a number or a pair of numbers in [{lowest}, {highest}], but got {value!r}")
    return found


def channel_order(data_format: str | None) -> str:
    return one_of("data_format", (data_format or "channels_last").lower(), ("channels_last", "channels_first"))


def positive(name: str, value: Any) -> Any:
    if not value > 0:
        raise ValueError(f"{name} must be above 0, but got {value!r}")
    return value
