"""What the layers that learn from data share."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from torchtfdata._values.composite import DatasetValue
from torchtfdata._values.convert import is_tensor

_INFINITE = -1
_STATE_VERSION = 1


def is_whole(data: Any) -> bool:
    """Whether `data` is one array, rather than a stream of batches."""
    return is_tensor(data) or isinstance(data, (list, tuple, np.ndarray)) or hasattr(data, "to_numpy")


def batches(data: Any, steps: int | None = None) -> Iterator[Any]:
    """The arrays that `adapt` learns from. Of an element such as `(x, y)`, it takes `x`."""
    if is_whole(data):
        return iter([data])
    if steps is None and isinstance(data, DatasetValue) and int(data.cardinality()) == _INFINITE:  # type: ignore[attr-defined]
        raise ValueError("adapt would never finish on an endless dataset; pass dataset.take(n)")
    return (batch[0] if isinstance(batch, tuple) else batch for batch in itertools.islice(data, steps))


def saved(**state: Any) -> dict[str, Any]:
    """Learnt state for `state_dict`, which `torch.load(weights_only=True)` must accept."""
    return {"version": _STATE_VERSION, **state}


def check_version(state: dict[str, Any]) -> None:
    if state.get("version") != _STATE_VERSION:
        raise ValueError(f"the layer's saved state has version {state.get('version')}, not {_STATE_VERSION}")
