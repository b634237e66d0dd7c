"""The ways in which networks trained on ImageNet take RGB levels from 0 to 255."""

from __future__ import annotations

from typing import Any

import numpy as np

from torchtfdata._ops import arrays as ops
from torchtfdata._values import dtypes
from torchtfdata.keras._arguments import channel_order, one_of

# What each mode divides by, then subtracts, then divides by, for red, green and blue.
_STEPS = {
    "caffe": (None, [123.68, 116.779, 103.939], None),
    "tf": (127.5, 1.0, None),
    "torch": (255.0, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
}


def preprocess_input(x: Any, data_format: str | None = None, mode: str = "caffe") -> Any:
    """Centres pictures: "caffe" as BGR less ImageNet's mean, "tf" on [-1, 1], "torch" by ImageNet's mean and spread.

    Integers become float32. An array gives an array, and as in Keras one of floats is overwritten.

    >>> tf.keras.applications.imagenet_utils.preprocess_input(np.array([[[0, 51, 255]]]), mode="tf")
    array([[[-1. , -0.6,  1. ]]], dtype=float32)
    """
    steps = _STEPS[one_of("mode", mode, tuple(_STEPS))]
    first = channel_order(data_format) == "channels_first"
    scale, mean, spread = ([[[n]] for n in step] if first and isinstance(step, list) else step for step in steps)
    is_array = isinstance(x, np.ndarray)
    x = x if is_array else ops.convert_to_tensor(x)
    if not dtypes.as_dtype(x.dtype).is_floating:
        x = x.astype(np.float32) if is_array else ops.cast(x, dtypes.float32)
    if scale:
        x /= scale  # It rebinds a tensor.
    x -= mean
    if spread:
        x /= spread
    if mode != "caffe":
        return x
    return x[..., ::-1, :, :] if first else x[..., ::-1]


def caffe_style(x: Any, data_format: str | None = None) -> Any:
    """RGB levels from 0 to 255 as BGR, less ImageNet's mean. An array of floats is overwritten."""
    return preprocess_input(x, data_format, "caffe")


def tf_style(x: Any, data_format: str | None = None) -> Any:
    """Levels from 0 to 255 on [-1, 1]. An array of floats is overwritten."""
    return preprocess_input(x, data_format, "tf")


def torch_style(x: Any, data_format: str | None = None) -> Any:
    """RGB levels from 0 to 255, standardised by ImageNet's mean and spread. An array of floats is overwritten."""
    return preprocess_input(x, data_format, "torch")


def unchanged(x: Any, data_format: str | None = None) -> Any:
    """`x` itself: this network rescales its own input."""
    return x
