"""Labels, rows and sequences as arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, convert, is_tensor
from torchtfdata.keras._arguments import one_of
from torchtfdata.keras.ops import nn


@op
def to_categorical(x: Any, num_classes: Any = None) -> Any:
    """One-hot rows: a float32 tensor for a tensor, else a float64 array. A last axis of size 1 is dropped.

    >>> tf.keras.utils.to_categorical([0, 2]).tolist()
    [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]
    """
    labels = convert(x).long() if is_tensor(x) else np.array(x, np.int64)
    if labels.ndim > 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    classes = int(labels.max()) + 1 if num_classes is None else as_int(num_classes)
    if isinstance(labels, torch.Tensor):
        return (labels[..., None] == torch.arange(classes, device=labels.device)).float()
    outside = labels[(labels >= classes) | (labels < -classes)]
    if outside.size:
        raise _NoSuchClass(f"label {outside[0]} is outside the {classes} classes")
    rows = np.zeros((*labels.shape, classes))
    np.put_along_axis(rows, labels[..., None], 1, -1)
    return rows


class _NoSuchClass(IndexError):
    """Keras raises an IndexError here, and `@op` lets only subclasses of it through."""


def normalize(x: Any, axis: int | None = -1, order: int = 2) -> Any:
    """`x` over its norm along `axis`; zeros stay. An array gives an array."""
    if not isinstance(x, np.ndarray):
        return nn.normalize(x, axis, order)
    norms = np.linalg.norm(x, order, axis, keepdims=True)
    return x / np.where(norms == 0, 1, norms)


def pad_sequences(
    sequences: Any,
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> np.ndarray:
    """A NumPy array of the sequences at one length. By default it pads and cuts at the front.

    >>> tf.keras.preprocessing.sequence.pad_sequences([[1], [2, 3, 4]], maxlen=2).tolist()
    [[0, 1], [3, 4]]
    """
    one_of("padding", padding, ("pre", "post"))
    one_of("truncating", truncating, ("pre", "post"))
    if not hasattr(sequences, "__len__") or not all(hasattr(row, "__len__") for row in sequences):
        raise ValueError("sequences must be a list of lists or arrays")
    if isinstance(value, str) and np.dtype(dtype).kind not in "OSU":
        raise ValueError(f"dtype {dtype!r} cannot hold the padding value {value!r}; pass dtype=object")
    rows = [np.asarray(row, dtype) for row in sequences]
    length = max(map(len, rows)) if maxlen is None else maxlen
    item_shape = next((row.shape[1:] for row in rows if len(row)), ())
    padded = np.full((len(rows), length, *item_shape), value, dtype)
    for number, row in enumerate(rows):
        kept = min(len(row), length)
        if not kept:
            continue
        if row.shape[1:] != item_shape:
            raise ValueError(f"sequence {number} holds items of shape {row.shape[1:]}, but others hold {item_shape}")
        place = slice(kept) if padding == "post" else slice(-kept, None)
        padded[number, place] = row[:kept] if truncating == "post" else row[-kept:]
    return padded
