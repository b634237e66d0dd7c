"""Looking up rows, and moving blocks of pixels to and from the channels."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._ops.math.norms import clip_by_norm
from torchtfdata._ops.nn import geometry
from torchtfdata._values.arithmetic import checked
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, concatenate, convert, convert_all, rearrange
from torchtfdata._values.devices import holds, together
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor


@op
def embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: str | None = None) -> Any:
    """The rows of `params` at `ids`, scaled down to `max_norm`. A list of tensors counts as one, end to end."""
    if isinstance(ids, RaggedTensor):
        return ids.with_flat_values(embedding_lookup(params, ids.flat_values, max_norm))
    if isinstance(params, (list, tuple)) and not params:
        raise ValueError("params must hold at least one tensor")
    table = concatenate(convert_all(params)) if isinstance(params, (list, tuple)) else convert(params)
    places = checked(ids, "i").long()
    if not holds((places >= 0) & (places < len(table))):
        raise InvalidArgumentError(f"ids must lie in [0, {len(table)}), but run from {places.min()} to {places.max()}")
    table, places = together(table, places) if isinstance(table, torch.Tensor) else (table, places.cpu())
    rows = rearrange(table, lambda tensor: tensor[places])
    if max_norm is None:
        return rows
    return clip_by_norm(rows, max_norm, list(range(places.ndim, rows.ndim)) if places.ndim else None)


def _regroup(input: Any, block_size: Any, data_format: str, to_depth: bool) -> Any:
    x, block, first = convert(input), as_int(block_size), geometry.channels_first(data_format, 2)
    geometry.check_rank(x, 4, "input")
    if block < 2:
        raise InvalidArgumentError(f"block_size must be at least 2, but is {block}")

    def move(tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.movedim(1, -1) if first else tensor
        count, height, width, depth = tensor.shape
        if (height % block or width % block) if to_depth else depth % block**2:
            raise InvalidArgumentError(f"shape {list(x.shape)} does not divide into blocks of {block} by {block}")
        if to_depth:
            blocks = tensor.reshape(count, height // block, block, width // block, block, depth)
            result = blocks.transpose(2, 3).flatten(3)
        else:
            blocks = tensor.reshape(count, height, width, block, block, depth // block**2)
            result = blocks.transpose(2, 3).flatten(3, 4).flatten(1, 2)
        return result.movedim(-1, 1).contiguous() if first else result

    return rearrange(x, move)


@op
def space_to_depth(input: Any, block_size: Any, data_format: str = "NHWC", name: str | None = None) -> Any:
    """Turns each square block of pixels into one pixel, whose channels run by row, column and channel."""
    return _regroup(input, block_size, data_format, to_depth=True)


@op
def depth_to_space(input: Any, block_size: Any, data_format: str = "NHWC", name: str | None = None) -> Any:
    """The inverse of `space_to_depth`."""
    return _regroup(input, block_size, data_format, to_depth=False)
