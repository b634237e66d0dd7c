"""`TextVectorization`."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
import torch

from torchtfdata import strings
from torchtfdata._ops.arrays import squeeze
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked, Varying
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import as_ints, convert, is_tensor
from torchtfdata._values.devices import to_device
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata.keras._arguments import one_of
from torchtfdata.keras.layers.adapting import batches, is_whole
from torchtfdata.keras.layers.base import Layer
from torchtfdata.keras.layers.lookup import StringLookup

_ASCII_PUNCTUATION = r"[!-/:-@\[-`{-~]"


class TextVectorization(Layer):
    """Texts to token ids (0 pads, 1 is unknown), or to a bag of tokens for each text.

    It standardises, splits, forms `ngrams`, and looks up. `standardize` and `split` may be functions of
    a string tensor. Only ASCII letters are lowered, and only ASCII punctuation is removed.

    >>> words = tf.keras.layers.TextVectorization(output_sequence_length=4)
    >>> words.adapt(["The cat.", "the dog"])
    >>> words(["The DOG barks"]).tolist()
    [[2, 3, 1, 0]]
    """

    _converts_inputs = False

    def __init__(
        self,
        max_tokens: int | None = None,
        standardize: Any = "lower_and_strip_punctuation",
        split: Any = "whitespace",
        ngrams: Any = None,
        output_mode: str = "int",
        output_sequence_length: int | None = None,
        pad_to_max_tokens: bool = False,
        vocabulary: Any = None,
        idf_weights: Any = None,
        sparse: bool = False,
        ragged: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **{**kwargs, "dtype": dtypes.string})
        if not callable(standardize):
            one_of("standardize", standardize, ("lower_and_strip_punctuation", "lower", "strip_punctuation", None))
        if not callable(split):
            one_of("split", split, ("whitespace", "character", None))
        if output_mode != "int" and (ragged or output_sequence_length is not None):
            raise ValueError("ragged and output_sequence_length need output_mode='int'")
        for size in (output_sequence_length, *(ngrams if isinstance(ngrams, (tuple, list)) else [ngrams])):
            if size is not None and not isinstance(size, numbers.Integral):
                raise ValueError(f"ngrams and output_sequence_length take integers, but got {size!r}")
        self.standardize, self.split, self.ngrams = standardize, split, ngrams
        self.output_sequence_length, self.ragged = output_sequence_length, ragged
        self._lookup = StringLookup(
            max_tokens, 1, "", "[UNK]", vocabulary, idf_weights, False, output_mode, pad_to_max_tokens, sparse, encoding
        )

    def adapt(self, data: Any, batch_size: int | None = None, steps: int | None = None) -> None:
        """Learns the commonest tokens of a list or a dataset of texts. `batch_size` makes no difference."""
        self._lookup._learn(map(self._tokenize, batches(data, steps)), is_whole(data))

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[str]:
        return self._lookup.get_vocabulary(include_special_tokens)

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        self._lookup.set_vocabulary(vocabulary, idf_weights)

    def vocabulary_size(self) -> int:
        return self._lookup.vocabulary_size()

    def _tokenize(self, texts: Any) -> Any:
        texts = publish(texts if is_tensor(texts) else convert(texts, dtypes.string))
        if callable(self.standardize):
            texts = self.standardize(texts)
        elif self.standardize:
            if "lower" in self.standardize:
                texts = strings.lower(texts)
            if "strip" in self.standardize:
                texts = strings.regex_replace(texts, _ASCII_PUNCTUATION, "")
        if self.split is not None and len(texts.shape) > 1:
            if texts.shape[-1] != 1:
                raise ValueError(f"texts to split need one axis, or a last axis of size 1, not shape {texts.shape}")
            texts = squeeze(texts, -1)
        if callable(self.split):
            texts = self.split(texts)
        elif self.split:
            texts = strings.split(texts) if self.split == "whitespace" else strings.unicode_split(texts, "UTF-8")
        if self.ngrams is None:
            return texts
        widths = self.ngrams if isinstance(self.ngrams, (tuple, list)) else range(1, self.ngrams + 1)
        return strings.ngrams(texts, as_ints(widths), " ")

    def call(self, inputs: Any) -> Any:
        ids = self._lookup(self._tokenize(inputs))
        return _to_length(ids, self.output_sequence_length, self.ragged) if self._lookup.output_mode == "int" else ids

    def get_config(self) -> dict[str, Any]:
        inner = self._lookup.get_config()
        names = "max_tokens", "output_mode", "pad_to_max_tokens", "vocabulary", "idf_weights", "sparse", "encoding"
        return {**super().get_config(), **{name: inner[name] for name in names}}


@op(vmap=False)
def _to_length(ids: Any, length: int | None, ragged: bool) -> Any:
    if isinstance(ids, RaggedTensor):
        if ragged:
            return ids if length is None else ids[..., :length]
        return ids.to_tensor(0, shape=[*[None] * (len(ids.shape) - 1), length])
    ids = convert(ids)
    if length is None:
        return ids
    return ids[..., :length] if ragged else torch.nn.functional.pad(ids, (0, length - ids.shape[-1]))


@chunk_rule(_to_length)
def _chunk_to_length(ids: Any, length: int | None, ragged: bool) -> Any:
    if type(ids) is Stacked and ids.values.ndim > 1:
        return Stacked(convert(_to_length(ids.values, length, ragged)))
    if type(ids) is not Varying or ids.values.ndim != 1 or (ragged and length is not None):
        return NotImplemented
    if length is None:
        return ids
    places = ids.splits[:-1, None] + np.arange(length)
    places[places >= ids.splits[1:, None]] = len(ids.values)
    return Stacked(torch.nn.functional.pad(ids.values, (0, 1))[to_device(places, ids.values.device)])
