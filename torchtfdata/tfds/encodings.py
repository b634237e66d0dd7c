"""Tensors that a record holds as one string each: pictures, sounds and raw bytes."""

from __future__ import annotations

import abc
import dataclasses
import math
from typing import Any

import torch

from torchtfdata._formats.pictures import jpeg_usual
from torchtfdata._ops.io.encodings import decode_compressed, decode_raw
from torchtfdata._ops.io.pictures import decode_image
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked, Varying
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.convert import convert, placeholder
from torchtfdata._values.dtypes import DType
from torchtfdata._values.errors import InvalidArgumentError, UnimplementedError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.strings import StringArray
from torchtfdata.audio import decode_wav
from torchtfdata.tfds.stored import Shape

_WAV_SCALE = 1 << 15


@dataclasses.dataclass(frozen=True)
class Codec(abc.ABC):
    """Makes strings into tensors of `shape` and `dtype`."""

    shape: Shape
    dtype: DType

    @abc.abstractmethod
    def one(self, item: bytes, shape: Shape) -> torch.Tensor:
        """`shape` is the feature's, or the item's own if the record holds that."""

    def at_once(self, items: StringArray) -> torch.Tensor | None:
        """The stacked tensors of a vector of strings, if there is a quicker way than one by one."""
        return None

    def many(self, items: StringArray, shapes: list[Shape] | None = None) -> torch.Tensor:
        """A tensor for each string, after the axes of `items`."""
        if not items.numel():
            return torch.zeros([*items.shape, *(size or 0 for size in self.shape)], dtype=self.dtype.torch_dtype)
        values = self.at_once(items.reshape(-1)) if items.ndim and shapes is None else None
        if values is None:
            parts = list(map(self.one, items.flat_list(), shapes or [self.shape] * items.numel()))
            if len(found := {tuple(part.shape) for part in parts}) > 1:
                raise InvalidArgumentError(
                    f"the items of a sequence must have one shape, but have {sorted(found)[:4]}. "
                    "Read them with SkipDecoding."
                )
            values = torch.stack(parts) if items.ndim else parts[0][None]
        if not TensorShape(self.shape).is_compatible_with(values.shape[1:]):
            raise InvalidArgumentError(
                f"a feature is declared with the shape {self.shape}, but the record holds {tuple(values.shape[1:])}"
            )
        return values.reshape((*items.shape, *values.shape[1:]))


class Picture(Codec):
    def one(self, item: bytes, shape: Shape) -> torch.Tensor:
        if self.dtype is dtypes.float32:  # The four bytes of each float are the channels of a PNG.
            return convert(decode_image(item, 4)).contiguous().view(torch.float32)
        return convert(decode_image(item, shape[-1], self.dtype, expand_animations=len(shape) > 3))

    def at_once(self, items: StringArray) -> torch.Tensor | None:
        if self.dtype is not dtypes.uint8:
            return None
        jpegs = jpeg_usual.decode(items, self.shape[-1] or 0, fast_dct=True)
        return None if type(jpegs) is list else jpegs


@dataclasses.dataclass(frozen=True)
class Raw(Codec):
    compressed: bool

    def _numbers(self, items: Any) -> torch.Tensor:
        return convert(decode_raw(decode_compressed(items, "ZLIB") if self.compressed else items, self.dtype))

    def one(self, item: bytes, shape: Shape) -> torch.Tensor:
        return self._numbers(item).reshape([-1 if size is None else size for size in shape])

    def at_once(self, items: StringArray) -> torch.Tensor | None:
        sizes: Any = self.shape
        return None if None in sizes else self._numbers(items).reshape((len(items), *sizes))


class Sound(Codec):
    def one(self, item: bytes, shape: Shape) -> torch.Tensor:
        if not item.startswith(b"RIFF"):
            raise UnimplementedError(
                f"of sound files, only WAV is decoded, and this one starts with {item[:4]!r}. "
                "Read it with SkipDecoding, and decode it in a map."
            )
        samples = (convert(decode_wav(item).audio) * _WAV_SCALE).to(self.dtype.torch_dtype)
        return samples.squeeze(1) if len(shape) == 1 else samples


def _flat(value: Any) -> Any:
    return convert(value.flat_values if isinstance(value, RaggedTensor) else value)


def _items(stored: Any) -> Any:
    return stored["value"] if isinstance(stored, dict) else stored


def _laid_out_like(items: Any, values: Any) -> Any:
    return items.with_flat_values(values) if isinstance(items, RaggedTensor) else values


@op(vmap=False)
def decode_items(codec: Codec, stored: Any) -> Any:
    """`stored` is strings, dense or ragged; or a dict of those as "value", and each one's "shape"."""
    items, shapes = _items(stored), None
    if isinstance(stored, dict):
        sizes = _flat(stored["shape"])
        shapes = sizes.reshape((math.prod(sizes.shape[:-1]), len(codec.shape))).tolist()
        if len(shapes) != _flat(items).numel():
            raise InvalidArgumentError(f"the record has {len(shapes)} shapes for {_flat(items).numel()} tensors")
    return _laid_out_like(items, codec.many(_flat(items), shapes))


@chunk_rule(decode_items)
def _decode_chunk(codec: Codec, stored: Any) -> Any:
    if None in codec.shape or not isinstance(stored, (Stacked, Varying)):
        return NotImplemented
    values = codec.many(stored.values)
    return Stacked(values) if isinstance(stored, Stacked) else Varying(values, stored.splits)


@probe_rule(decode_items)
def _made_up_items(codec: Codec, stored: Any) -> Any:
    items = _items(stored)
    return _laid_out_like(items, placeholder(codec.dtype, [*_flat(items).shape, *codec.shape]))
