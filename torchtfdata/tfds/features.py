"""`tfds.features`: what `info.features` is made of. They describe and decode; they do not encode."""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.convert import as_bytes, as_int
from torchtfdata.tfds.connectors import (
    Dataset,
    Decoding,
    Documentation,
    FeatureConnector,
    FeaturesDict,
    Plain,
    Sequence,
    unchanged,
)
from torchtfdata.tfds.encodings import Picture, Raw, Sound, decode_items
from torchtfdata.tfds.stored import TensorInfo

__all__ = [
    "Audio", "BBoxFeature", "ClassLabel", "Dataset", "Documentation", "Encoding", "FeatureConnector", "FeaturesDict",
    "Image", "LabeledImage", "Scalar", "Sequence", "Tensor", "TensorInfo", "Text", "Translation",
    "TranslationVariableLanguages", "Video",
]  # fmt: skip

_ONE_STRING = TensorInfo((), dtypes.string)


class Encoding(enum.Enum):
    """How a record holds a tensor: as a list of numbers, as its bytes, or as those compressed."""

    NONE = "none"
    BYTES = "bytes"
    ZLIB = "zlib"


class Tensor(Plain):
    """A tensor. If it is `optional`, a record that lacks it gives the lowest value of the dtype."""

    def __init__(
        self,
        *,
        shape: Any,
        dtype: Any,
        encoding: str | Encoding = "none",
        minimum: Any = None,
        maximum: Any = None,
        optional: bool = False,
        doc: Any = None,
    ) -> None:
        super().__init__(shape, dtype, doc)
        self.minimum, self.maximum = minimum, maximum
        self.encoding = Encoding(encoding.lower() if isinstance(encoding, str) else encoding)
        self.optional = optional
        if self._dtype is dtypes.string and self.encoding is not Encoding.NONE:
            raise ValueError(f"strings cannot have the encoding {self.encoding.value!r}")

    def _inner_text(self) -> str:
        return self.dtype.name if type(self) is Tensor and self.shape == () else repr(self)

    def get_serialized_info(self) -> Any:
        if self.encoding is Encoding.NONE:
            return TensorInfo(self._shape, self._dtype, _lowest(self._dtype) if self.optional else None)
        if self._shape.count(None) < 2:
            return _ONE_STRING
        return {"shape": TensorInfo((len(self._shape),), dtypes.int32), "value": _ONE_STRING}

    def _own_decoding(self) -> Decoding:
        if self.encoding is Encoding.NONE:
            return unchanged
        return functools.partial(decode_items, Raw(self._shape, self._dtype, self.encoding is Encoding.ZLIB))


def _lowest(dtype: dtypes.DType) -> Any:
    if dtype is dtypes.string:
        return b""
    if dtype.is_floating:
        return torch.finfo(dtype.torch_dtype).min
    return 0 if dtype.is_bool else int(dtype.min)


class Scalar(Tensor):
    """A tensor with no axes."""

    def __init__(self, dtype: Any, *, optional: bool = False, doc: Any = None) -> None:
        super().__init__(shape=(), dtype=dtype, optional=optional, doc=doc)


class Text(Tensor):
    """One string."""

    def __init__(self, *, doc: Any = None) -> None:
        super().__init__(shape=(), dtype=dtypes.string, doc=doc)

    def _details(self) -> str:
        return ""


class ClassLabel(Tensor):
    """An int64 class number. Classes without names are named by their numbers.

    >>> label = tf.tfds.features.ClassLabel(names=["cat", "dog"])
    >>> label.int2str(torch.tensor(1)), label.str2int("cat"), label.num_classes
    ('dog', 0, 2)
    """

    def __init__(self, *, num_classes: int | None = None, names: Iterable[str] | None = None, doc: Any = None) -> None:
        super().__init__(shape=(), dtype=dtypes.int64, doc=doc)
        self._names = None if names is None else list(names)
        self._numbers = {name: number for number, name in enumerate(self._names or ())}
        self.num_classes = num_classes if self._names is None else len(self._names)
        if num_classes not in (None, self.num_classes):
            raise ValueError(f"a label of {num_classes} classes has {self.num_classes} names")

    @property
    def names(self) -> list[str]:
        return self._names or [str(number) for number in range(self.num_classes or 0)]

    def int2str(self, int_value: Any) -> str:
        return self._names[as_int(int_value)] if self._names else str(self._checked(as_int(int_value)))

    def str2int(self, str_value: Any) -> int:
        name = as_bytes(str_value).decode()
        return self._numbers[name] if self._names else self._checked(int(name))

    def _checked(self, number: int) -> int:
        if not 0 <= number < (self.num_classes or 0):
            raise ValueError(f"there is no class {number} among {self.num_classes}")
        return number

    def _details(self) -> str:
        return f", num_classes={self.num_classes}"


class BBoxFeature(Tensor):
    """A box as four floats; by default ymin, xmin, ymax and xmax, as fractions of the picture."""

    def __init__(self, *, bbox_format: str | None = "REL_YXYX", doc: Any = None) -> None:
        super().__init__(shape=(4,), dtype=dtypes.float32, doc=doc)
        self.bbox_format = bbox_format


class Audio(Tensor):
    """Samples. With `lazy_decode` the record holds the sound file, which is decoded if it is 16-bit WAV."""

    def __init__(
        self,
        *,
        file_format: str | None = None,
        shape: Any = (None,),
        dtype: Any = np.int64,
        sample_rate: int | None = None,
        encoding: str | Encoding = "none",
        lazy_decode: bool = False,
        doc: Any = None,
    ) -> None:
        super().__init__(shape=shape, dtype=dtype, encoding=encoding, doc=doc)
        self.file_format, self.sample_rate, self.lazy_decode = file_format, sample_rate, lazy_decode

    def get_serialized_info(self) -> Any:
        return _ONE_STRING if self.lazy_decode else super().get_serialized_info()

    def _own_decoding(self) -> Decoding:
        if not self.lazy_decode:
            return super()._own_decoding()
        return functools.partial(decode_items, Sound(self._shape, self._dtype))


class Image(Plain):
    """A picture of uint8 or uint16, or one channel of float32. The record holds its file."""

    def __init__(
        self,
        *,
        shape: Any = None,
        dtype: Any = None,
        encoding_format: str | None = None,
        use_colormap: bool = False,
        doc: Any = None,
    ) -> None:
        super().__init__(shape or (None, None, 3), dtype or dtypes.uint8, doc)
        self.encoding_format, self.use_colormap = encoding_format, use_colormap
        if len(self._shape) < 3 or self._dtype not in (dtypes.uint8, dtypes.uint16, dtypes.float32):
            raise ValueError(f"a picture cannot be of {self.dtype.name} and shape {self.shape}")

    def get_serialized_info(self) -> Any:
        return _ONE_STRING

    def _own_decoding(self) -> Decoding:
        return functools.partial(decode_items, Picture(self._shape, self._dtype))


class LabeledImage(Image):
    """A picture whose one channel holds class numbers. `labels` is their names, or how many there are."""

    def __init__(
        self, *, labels: Any, shape: Any = None, dtype: Any = None, encoding_format: str | None = None, doc: Any = None
    ) -> None:
        shape = shape or (None, None, 1)
        super().__init__(shape=shape, dtype=dtype, encoding_format=encoding_format, use_colormap=True, doc=doc)
        self._label = ClassLabel(num_classes=labels) if isinstance(labels, int) else ClassLabel(names=labels)
        self.num_classes = self._label.num_classes

    @property
    def names(self) -> list[str]:
        return self._label.names

    def _details(self) -> str:
        return f", num_classes={self.num_classes}"


class Video(Sequence):
    """A sequence of pictures; `shape` is frames, height, width and channels."""

    def __init__(
        self, shape: Any = None, encoding_format: str | None = "png", *, dtype: Any = None, doc: Any = None
    ) -> None:
        length, *frame = shape or [None]
        super().__init__(Image(shape=frame, dtype=dtype, encoding_format=encoding_format), length, doc=doc)


class Translation(FeaturesDict):
    """A text for each language."""

    def __init__(self, languages: Iterable[str], *, doc: Any = None) -> None:
        super().__init__({language: Text() for language in languages}, doc=doc)
        self.languages = list(self)


class TranslationVariableLanguages(Sequence):
    """Any number of texts, as "translation", each with its "language"."""

    def __init__(self, languages: Iterable[str] | None = None, *, doc: Any = None) -> None:
        super().__init__({"language": Text(), "translation": Text()}, doc=doc)
        self.languages = sorted(set(languages or ())) or None
        self.num_languages = self.languages and len(self.languages)
