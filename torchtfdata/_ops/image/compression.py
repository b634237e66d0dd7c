"""JPEG artefacts as an augmentation. The codec runs on the host, so a picture on an accelerator goes there and back."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._formats.pictures.levels import rescaled
from torchtfdata._ops.image import keys
from torchtfdata._ops.io.pictures import decode_jpeg, encode_jpeg
from torchtfdata._values import draws
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, convert, placeholder


def _recompressed(image: Any, quality: int, dct_method: str = "") -> torch.Tensor:
    image = convert(image)
    if probe_size():
        return placeholder(image.dtype, [None, None, image.shape[-1]])
    data = encode_jpeg(rescaled(image, torch.uint8, saturate=True), quality=quality)
    pixels = decode_jpeg(data, image.shape[-1], dct_method=dct_method)
    return rescaled(convert(pixels).to(image.device), image.dtype, saturate=True)


@op(vmap=False)
def adjust_jpeg_quality(image: Any, jpeg_quality: Any, dct_method: str = "", name: str | None = None) -> Any:
    """One picture of 1 or 3 channels after a round trip through JPEG at a quality from 0 to 100, in its own dtype."""
    return _recompressed(image, as_int(jpeg_quality), dct_method)


def _quality(least: Any, most: Any, key: int) -> int:
    least, most = as_int(least), as_int(most)
    if not 0 <= least < most <= 100:
        raise ValueError(f"expected 0 <= min_jpeg_quality < max_jpeg_quality <= 100, but they are {least} and {most}")
    return least + keys.below(key, most - least)


@op(vmap=False)
def random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: int | None = None) -> Any:
    """`adjust_jpeg_quality` at a draw from the minimum up to, but not including, the maximum."""
    return _recompressed(image, _quality(min_jpeg_quality, max_jpeg_quality, draws.next_key(seed)))


@op(vmap=False)
def stateless_random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: Any) -> Any:
    """`random_jpeg_quality`, decided by `seed`, two integers, alone."""
    return _recompressed(image, _quality(min_jpeg_quality, max_jpeg_quality, keys.stateless_key(seed)))
