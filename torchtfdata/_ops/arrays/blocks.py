"""Moving blocks of space to the batch axis, and back."""

from __future__ import annotations

import math
from typing import Any

import torch

from torchtfdata._ops.arrays.arguments import check, if_rejected
from torchtfdata._ops.arrays.padding import pad, size_pairs
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert, placeholder, rearrange


def _blocks(block_shape: Any, rank: int) -> list[int]:
    blocks = as_ints(block_shape)
    check(
        len(blocks) < rank and min(blocks, default=1) > 0, "blocks of {} do not fit a tensor of rank {}", blocks, rank
    )
    return blocks


@op(vmap=False)
def space_to_batch(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Any:
    """Pads the axes after the first, and makes a batch entry of each offset within a block."""
    value = convert(input)
    blocks = _blocks(block_shape, value.ndim)
    count, rest = len(blocks), tuple(value.shape)[len(blocks) + 1 :]
    value = convert(pad(value, [[0, 0], *size_pairs(paddings, count), *[[0, 0]] * len(rest)]))
    batch, *space = value.shape[: count + 1]
    check(all(size % block == 0 for size, block in zip(space, blocks)), "{} is not a multiple of {}", space, blocks)
    grid = [size // block for size, block in zip(space, blocks)]
    cut = value.reshape((batch, *[size for pair in zip(grid, blocks) for size in pair], math.prod(rest)))
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), -1]
    return rearrange(cut, lambda tensor: tensor.permute(order)).reshape((batch * math.prod(blocks), *grid, *rest))


@op(vmap=False)
def batch_to_space(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Any:
    """The inverse of `space_to_batch`. One integer stands for a square block."""
    value = convert(input)
    blocks = _blocks([block_shape] * 2 if isinstance(block_shape, int) else block_shape, value.ndim)
    count, margins = len(blocks), size_pairs(crops, len(blocks))
    (batch, left_over), rest = divmod(len(value), math.prod(blocks)), tuple(value.shape)[count + 1 :]
    check(not left_over, "a batch of {} is not a multiple of the blocks' size, {}", len(value), math.prod(blocks))
    grid = tuple(value.shape)[1 : count + 1]
    space = [size * block for size, block in zip(grid, blocks)]
    fits = all(min(pair) >= 0 and sum(pair) <= size for pair, size in zip(margins, space))
    check(fits, "cannot crop {} from sizes of {}", margins, space)
    order = [count, *[axis for i in range(count) for axis in (count + 1 + i, i)], -1]
    kept = (slice(None), *[slice(before, size - after) for (before, after), size in zip(margins, space)])
    cut = value.reshape((*blocks, batch, *grid, math.prod(rest)))
    return rearrange(cut, lambda tensor: tensor.permute(order).reshape(batch, *space, *rest)[kept])


@op(vmap=False)
def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Any, Any]:
    """Paddings that make sizes multiples of the blocks, and the crops that undo what was added."""
    sizes, blocks = as_ints(input_shape), as_ints(block_shape)
    base = [[0, 0]] * len(blocks) if base_paddings is None else size_pairs(base_paddings, len(blocks))
    crops = [[0, -(size + sum(pair)) % block] for size, block, pair in zip(sizes, blocks, base, strict=True)]
    added, given = (torch.tensor(pairs, dtype=torch.int32).reshape(-1, 2) for pairs in (crops, base))
    return given + added, added


@if_rejected(space_to_batch)
def _to_batch_made_up(input: Any, block_shape: Any, paddings: Any, name: Any = None) -> Any:
    value = convert(input)
    blocks = _blocks(block_shape, value.ndim)
    padded = [size + sum(pair) for size, pair in zip(value.shape[1:], size_pairs(paddings, len(blocks)))]
    grid = [None if size % block else size // block for size, block in zip(padded, blocks)]
    return placeholder(value.dtype, [len(value) * math.prod(blocks), *grid, *value.shape[len(blocks) + 1 :]])
