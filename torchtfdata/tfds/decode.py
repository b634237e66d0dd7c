"""`tfds.decode`: reading only some features, and decoding them in other ways."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from torchtfdata._values.shapes import TensorShape
from torchtfdata.tfds.connectors import Dataset, Decodes, FeatureConnector, FeaturesDict, Sequence, as_feature

__all__ = ["Decoder", "PartialDecoding", "SkipDecoding", "make_decoder"]


class Decoder(Decodes):
    """Takes the place of a feature's own decoding. Inside a sequence it is applied to each item."""

    feature: Any = None

    def __init_subclass__(cls) -> None:
        cls.__call__ = cls.decode_example  # type: ignore[method-assign,operator]  # Where the purity check looks.

    def setup(self, *, feature: FeatureConnector) -> None:
        self.feature = feature

    @property
    def dtype(self) -> Any:
        return self.feature.dtype


class SkipDecoding(Decoder):
    """Gives what the record holds: a picture's file, or an episode's steps as one dict of tensors."""

    def decode_example(self, serialized_example: Any) -> Any:
        return serialized_example

    decode_batch_example = decode_ragged_example = decode_example


def _call(function: Callable[..., Any], args: Any, kwargs: Any, stored: Any, feature: Any) -> Any:
    return function(stored, feature, *args, **dict(kwargs))


class _FunctionDecoder(Decoder):
    def __init__(self, function: Callable[[Any, Any], Any], output_dtype: Any) -> None:
        self._function, self._output_dtype = function, output_dtype

    @property
    def dtype(self) -> Any:
        return super().dtype if self._output_dtype is None else self._output_dtype

    def decode_example(self, serialized_example: Any) -> Any:
        return self._function(serialized_example, self.feature)


def make_decoder(output_dtype: Any = None) -> Callable[[Callable[..., Any]], Callable[..., Decoder]]:
    """Decorates `function(stored, feature, *args)`, so that calling it with `args` gives a decoder.

    Inside a sequence, `output_dtype` is needed if it is not the feature's.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Decoder]:
        @functools.wraps(function)
        def decoder(*args: Any, **kwargs: Any) -> Decoder:
            return _FunctionDecoder(functools.partial(_call, function, args, tuple(kwargs.items())), output_dtype)

        return decoder

    return decorate


class PartialDecoding:
    """Reads only some features, which saves parsing and decoding the others.

    Args:
        features: Nested dicts, sets and lists of names, such as `{"image": True, "objects": {"label"}}`.
            A feature or a dtype in the place of True is checked against the data set's.
        decoders: For the features that are kept.
    """

    def __init__(self, features: Any, decoders: Any = None) -> None:
        self._wanted = features
        self.decoders = decoders

    def extract_features(self, features: FeatureConnector) -> FeatureConnector:
        """`features` without those that are not wanted."""
        return _kept(features, self._wanted, "features")


def _kept(feature: FeatureConnector, wanted: Any, label: str) -> FeatureConnector:
    if wanted is True:
        return feature
    if isinstance(wanted, (set, frozenset, list, tuple)):
        wanted = dict.fromkeys(wanted, True)
    if isinstance(feature, Sequence) and isinstance(wanted, (Sequence, Mapping)):
        inner = _kept(feature.feature, wanted.feature if isinstance(wanted, Sequence) else wanted, label)
        return (Dataset if isinstance(feature, Dataset) else Sequence)(inner, feature.length)
    if not isinstance(wanted, Mapping):
        return _checked(feature, as_feature(wanted), label)
    if not isinstance(feature, FeaturesDict):
        raise ValueError(f"PartialDecoding asks for parts of {label}, which is {feature!r}")
    wanted = {name: part for name, part in wanted.items() if part is not False}
    if unknown := [name for name in wanted if name not in feature]:
        raise ValueError(f"PartialDecoding asks for {label}[{unknown[0]!r}], but there are only {list(feature)}")
    return FeaturesDict({name: _kept(feature[name], part, f"{label}[{name!r}]") for name, part in wanted.items()})


def _checked(feature: FeatureConnector, wanted: FeatureConnector, label: str) -> FeatureConnector:
    problem = f"PartialDecoding expects {wanted!r} for {label}, which is {feature!r}"
    if not isinstance(feature, type(wanted)):
        raise TypeError(problem)
    if feature.dtype != wanted.dtype or not TensorShape(feature.shape).is_compatible_with(wanted.shape):
        raise ValueError(problem)
    return feature
