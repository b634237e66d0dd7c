"""`tf.compat.v1.math`."""

from __future__ import annotations

from typing import Any

from torchtfdata import math as _current
from torchtfdata.compat.spelling import respelled
from torchtfdata.math import *  # noqa: F403

__all__ = list(_current.__all__)


def _reduction(function: Any) -> Any:
    parameters = "input_tensor axis keepdims name reduction_indices keep_dims"
    return respelled(function, parameters, reduction_indices="axis", keep_dims="keepdims")


reduce_all = _reduction(_current.reduce_all)
reduce_any = _reduction(_current.reduce_any)
reduce_logsumexp = _reduction(_current.reduce_logsumexp)
reduce_max = _reduction(_current.reduce_max)
reduce_mean = _reduction(_current.reduce_mean)
reduce_min = _reduction(_current.reduce_min)
reduce_prod = _reduction(_current.reduce_prod)
reduce_sum = _reduction(_current.reduce_sum)
argmax = respelled(_current.argmax, "input axis name dimension output_type", dimension="axis")
argmin = respelled(_current.argmin, "input axis name dimension output_type", dimension="axis")
confusion_matrix = respelled(_current.confusion_matrix, "labels predictions num_classes dtype name weights")
count_nonzero = respelled(
    _current.count_nonzero,
    "input_tensor axis keepdims dtype name reduction_indices keep_dims input",
    input_tensor="input",
    reduction_indices="axis",
    keep_dims="keepdims",
)
in_top_k = respelled(_current.in_top_k, "predictions targets k name")
log_softmax = respelled(_current.log_softmax, "logits axis name dim", dim="axis")
softmax = respelled(_current.softmax, "logits axis name dim", dim="axis")
