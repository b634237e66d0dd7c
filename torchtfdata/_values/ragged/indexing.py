"""`ragged[key]`."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values.call import probe_size
from torchtfdata._values.convert import as_int, rearrange
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Layout, Rows


class RowIndexError(IndexError):
    """Stays an `IndexError`, as in TensorFlow, where `@op` would make a plain one an `InvalidArgumentError`."""


def select(layout: Layout, key: Any) -> Layout:
    """Ints, slices, `None` and `...`; an int cannot pick along a ragged axis of more than one row."""
    keys = [_simplified(part) for part in (key if isinstance(key, (tuple, list)) else (key,))]
    used = sum(part is not None and part is not Ellipsis for part in keys)
    if used > layout.rank or keys.count(Ellipsis) > 1:
        raise RowIndexError(f"too many indices for a ragged tensor of rank {layout.rank}")
    if Ellipsis in keys:
        at = keys.index(Ellipsis)
        keys[at : at + 1] = [slice(None)] * (layout.rank - used)
    return _from_first_axis(layout, keys)


def _simplified(part: Any) -> Any:
    if isinstance(part, slice):
        start, stop, step = (None if bound is None else as_int(bound) for bound in (part.start, part.stop, part.step))
        if step == 0:
            raise InvalidArgumentError("the step of a slice cannot be 0")
        return slice(start, stop, step)
    return part if part is None or part is Ellipsis else as_int(part)


def _from_first_axis(layout: Layout, keys: list[Any]) -> Layout:
    if not keys:
        return layout
    if not layout.levels:
        return layout.with_flat(rearrange(layout.flat, lambda tensor: _dense(tensor, keys)))
    key, rest, nrows = keys[0], keys[1:], len(layout)
    if key is None:
        result = _from_first_axis(layout, rest)
        if not result.rank:
            return result.with_flat(result.flat.reshape((1,)))
        return result.under(Rows.even(1, len(result), layout.device))
    if isinstance(key, slice):
        picked = range(nrows)[key]
        if picked.step == 1:
            return _within_rows(layout.between(picked.start, picked.start + len(picked)), rest)
        return _within_rows(layout.take(_positions(picked, layout.device)), rest)
    if not -nrows <= key < nrows:
        raise (RowIndexError if key > 0 else InvalidArgumentError)(f"row {key} is out of range for {nrows} rows")
    return _from_first_axis(layout.between(key % nrows, key % nrows + 1).inner, rest)


def _positions(picked: range, device: Any) -> torch.Tensor:
    return torch.arange(len(picked), device=device) * picked.step + picked.start


def _dense(tensor: torch.Tensor, keys: list[Any]) -> torch.Tensor:
    axis = 0
    for key in keys:
        if key is None:
            tensor = tensor.unsqueeze(axis)
        elif isinstance(key, slice):
            if key != slice(None):
                tensor = tensor.index_select(axis, _positions(range(tensor.shape[axis])[key], tensor.device))
        elif -tensor.shape[axis] <= key < tensor.shape[axis]:
            tensor = tensor.select(axis, key)
            continue
        else:
            raise InvalidArgumentError(f"index {key} is out of range for an axis of size {tensor.shape[axis]}")
        axis += 1
    return tensor


def _within_rows(layout: Layout, keys: list[Any]) -> Layout:
    """Applies `keys` to the axes after the first."""
    if not keys:
        return layout
    if not layout.levels:
        return _from_first_axis(layout, [slice(None), *keys])
    key, rest, rows = keys[0], keys[1:], layout.levels[0]
    if key is None:
        return _within_rows(layout, rest).under(Rows.even(len(layout), 1, layout.device))
    # Cutting made-up rows would make their length look fixed.
    if key == slice(None) or (isinstance(key, slice) and rows.uniform is None and probe_size()):
        return _within_rows(layout.inner, rest).under(rows)
    if isinstance(key, slice):
        kept, starts = _sliced(rows, key)
        return _within_rows(layout.inner.take(kept.ranges(starts, key.step or 1)), rest).under(kept)
    if rows.uniform is None:
        raise ValueError("cannot take one index along a ragged axis, since some rows may lack it; use a slice")
    if not -rows.uniform <= key < rows.uniform:
        raise InvalidArgumentError(f"index {key} is out of range for an axis of size {rows.uniform}")
    return _within_rows(layout.inner.take(rows.starts + key % rows.uniform), rest)


def _sliced(rows: Rows, key: slice) -> tuple[Rows, torch.Tensor]:
    """What `key` keeps of each row, and the position of each row's first kept item."""
    step, lengths = key.step or 1, rows.lengths
    low, high = (torch.zeros_like(lengths), lengths) if step > 0 else (torch.full_like(lengths, -1), lengths - 1)

    def bound(given: int | None, default: torch.Tensor) -> torch.Tensor:
        if given is None:
            return default
        return high.clamp(max=given) if given >= 0 else torch.maximum(lengths + given, low)

    start, stop = bound(key.start, low if step > 0 else high), bound(key.stop, high if step > 0 else low)
    counts = (-((start - stop) // step)).clamp(min=0)
    uniform = None if rows.uniform is None else len(range(rows.uniform)[key])
    return Rows.of_lengths(counts, uniform), rows.starts + start
