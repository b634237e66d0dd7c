"""Hash buckets and fingerprints, equal to TensorFlow's bit for bit."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings import kernels
from torchtfdata._ops.strings.common import one_string, strings_of
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, as_ints, convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray


def buckets(hashes: np.ndarray, num_buckets: Any) -> torch.Tensor:
    """uint64 `hashes`, which are used up, as int64 bucket numbers."""
    count = as_int(num_buckets)
    if count < 1:
        raise InvalidArgumentError(f"num_buckets must be at least 1, but is {count}")
    if count & (count - 1):
        hashes -= hashes // np.uint64(count) * np.uint64(count)  # NumPy divides by a scalar far faster than `%` does.
    else:
        hashes &= np.uint64(count - 1)
    return torch.from_numpy(hashes.view(np.int64))


@op(elementwise=True)
def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Any:
    """Each string's FarmHash fingerprint modulo `num_buckets`, as int64.

    >>> tf.strings.to_hash_bucket_fast(["Hello", "TensorFlow", "2.x"], 3).tolist()
    [0, 2, 2]
    """
    return buckets(kernels.farm_hashes(strings_of(input)), num_buckets)


@op(elementwise=True)
def to_hash_bucket(input: Any, num_buckets: int, name: str | None = None) -> Any:
    """Like `to_hash_bucket_fast`, with TensorFlow's older hash function."""
    return buckets(kernels.murmur_hashes(strings_of(input)), num_buckets)


def to_hash_bucket_strong(input: Any, num_buckets: int, key: Any, name: str | None = None) -> Any:
    """Like `to_hash_bucket_fast`, with SipHash under a `key` of two ints, so that collisions are hard to forge."""
    words = [word % 2**64 for word in as_ints(key)]
    if len(words) != 2:
        raise InvalidArgumentError(f"key must hold two ints, but holds {len(words)}")
    return _keyed_buckets(input, num_buckets, *words)


@op(elementwise=True)
def _keyed_buckets(input: Any, num_buckets: int, first: int, second: int) -> Any:
    return buckets(kernels.sip_hashes(strings_of(input), (first, second)), num_buckets)


@op(vmap=False)
def fingerprint(data: Any, method: str = "farmhash64", name: str | None = None) -> Any:
    """Eight bytes for each row of `data`: a uint8 tensor of shape `[len(data), 8]`."""
    if one_string(method, "method") != b"farmhash64":
        raise InvalidArgumentError(f"the only fingerprint method is 'farmhash64', but got {method!r}")
    data = convert(data)
    if not data.ndim:
        raise InvalidArgumentError("fingerprint needs a tensor of rank 1 or more")
    count, width = len(data), math.prod(tuple(data.shape)[1:])
    if isinstance(data, StringArray):
        hashes = kernels.farm_hashes(data)
        if width != 1:
            hashes = _row_hashes(hashes.astype("<u8").tobytes(), count, 8 * width)
    else:
        raw = data.detach().cpu().flatten().contiguous().view(torch.uint8).numpy() if data.numel() else b""
        hashes = _row_hashes(raw, count, data.element_size() * width)
    digest = torch.from_numpy(hashes.reshape(count).astype("<u8").view(np.uint8).reshape(count, 8))
    return digest.to(getattr(data, "device", None))


def _row_hashes(data: Any, count: int, width: int) -> np.ndarray:
    return kernels.farm_hashes(StringArray.from_packed(data, np.full(count, width)))
