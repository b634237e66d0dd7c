"""`tf.keras.ops.nn`: activations, and encodings of labels."""

from __future__ import annotations

from typing import Any

from torchtfdata import math, nn
from torchtfdata._ops import arrays as ops
from torchtfdata._ops.math.top_level import norm
from torchtfdata.keras.ops._arrays import moveaxis
from torchtfdata.keras.ops._promotion import dtype_for, floats, promoted, tensor, unary
from torchtfdata.keras.ops._reductions import along, max
from torchtfdata.sparse import from_dense

__all__ = [
    "elu", "gelu", "leaky_relu", "log_sigmoid", "log_softmax", "moments", "multi_hot", "normalize", "one_hot", "relu",
    "relu6", "selu", "sigmoid", "silu", "softmax", "softplus", "softsign", "swish",
]  # fmt: skip

log_sigmoid = unary(math.log_sigmoid, floats)
relu = unary(nn.relu)
relu6 = unary(nn.relu6)
selu = unary(nn.selu, floats)
sigmoid = unary(math.sigmoid, floats)
silu = swish = unary(nn.silu, floats)
softplus = unary(math.softplus, floats)
softsign = unary(math.softsign, floats)


def elu(x: Any, alpha: float = 1.0) -> Any:
    return ops.where(tensor(x) > 0, x, alpha * nn.elu(x))


def gelu(x: Any, approximate: bool = True) -> Any:
    return nn.gelu(x, approximate)


def leaky_relu(x: Any, negative_slope: float = 0.2) -> Any:
    return nn.leaky_relu(promoted([x], floats)[0], negative_slope)


def softmax(x: Any, axis: int | None = -1) -> Any:
    return ops.reshape(nn.softmax(*along(promoted([x], floats)[0], axis)), ops.shape(x))


def log_softmax(x: Any, axis: int | None = -1) -> Any:
    return ops.reshape(nn.log_softmax(*along(promoted([x], floats)[0], axis)), ops.shape(x))


def moments(x: Any, axes: Any, keepdims: bool = False, synchronized: bool = False) -> Any:
    """There is one replica, so `synchronized` has nothing to join."""
    return nn.moments(x, axes, keepdims=keepdims)


def normalize(x: Any, axis: Any = -1, order: int = 2, epsilon: float | None = None) -> Any:
    (x,) = promoted([x], floats)
    lengths = math.reduce_euclidean_norm(x, axis, True) if order == 2 else norm(x, order, axis, True)
    return x / math.maximum(lengths, 1e-7 if epsilon is None else epsilon)


def one_hot(x: Any, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False) -> Any:
    rows = tensor(ops.one_hot(tensor(x, "int64"), num_classes), dtype_for(dtype))
    rows = rows if axis == -1 else moveaxis(rows, -1, axis)
    return from_dense(rows) if sparse else rows


def multi_hot(inputs: Any, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False) -> Any:
    rows = max(one_hot(inputs, num_classes, axis, dtype), int(tensor(inputs).ndim > 1))
    return from_dense(rows) if sparse else rows
