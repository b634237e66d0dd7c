"""`tf.bitwise`: operations on the bits of integers."""

from __future__ import annotations

import torch

from torchtfdata._values import arithmetic
from torchtfdata._values.arithmetic import INTEGERS, Binary
from torchtfdata._values.unsigned import modular, signed


def _distance(y: torch.Tensor) -> torch.Tensor:
    """Shifts are limited to the dtype's width, less one."""
    most = 8 * y.element_size() - 1
    distance = signed(y)
    return (torch.where(distance < 0, most, distance) if y.dtype is torch.uint64 else distance).clamp(0, most)


def _left_shift(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return (signed(x) << _distance(y)).to(x.dtype)


def _right_shift(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    distance = _distance(y)
    shifted = signed(x) >> distance
    if x.dtype is torch.uint64:  # Clear the copies of the top bit.
        shifted = shifted & ~(torch.full_like(distance, -2) << (63 - distance))
    return shifted.to(x.dtype)


bitwise_and = arithmetic.AND.function("bitwise_and", __name__, "`x & y`.")
bitwise_or = arithmetic.OR.function("bitwise_or", __name__, "`x | y`.")
bitwise_xor = arithmetic.XOR.function("bitwise_xor", __name__, "`x ^ y`.")
invert = arithmetic.unary("invert", __name__, modular(torch.bitwise_not), INTEGERS, "`~x`.")
left_shift = Binary(_left_shift, INTEGERS).function("left_shift", __name__, "`x << y`.")
right_shift = Binary(_right_shift, INTEGERS).function(
    "right_shift", __name__, "`x >> y`; signed numbers keep their sign."
)
