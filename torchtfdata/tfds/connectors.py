"""The base of features, and the features that hold others: dicts, sequences and datasets."""

from __future__ import annotations

import abc
import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

from torchtfdata._ops.arrays.loops import map_fn
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import nest
from torchtfdata._values.dtypes import as_dtype
from torchtfdata.tfds.steps import as_steps
from torchtfdata.tfds.stored import Parser, TensorInfo

# Stored tensors to decoded ones. Decodings are nested `functools.partial`s, which the purity check sees through.
Decoding = Callable[[Any], Any]
DEFINED: dict[str, type[FeatureConnector]] = {}


@dataclasses.dataclass(frozen=True)
class Documentation:
    desc: str | None = None
    value_range: str | None = None


def unchanged(stored: Any) -> Any:
    return stored


def decode_record(parser: Parser, decoding: Decoding, record: Any) -> Any:
    return decoding(parser(record))


def _decode_each(decodings: tuple[tuple[str, Decoding], ...], stored: Any) -> dict[str, Any]:
    return {name: decoding(stored[name]) for name, decoding in decodings}


class Decodes(abc.ABC):
    """Decodes one item, and so each item of a sequence."""

    @property
    @abc.abstractmethod
    def dtype(self) -> Any:
        """That of the result, which a sequence needs to know."""

    @abc.abstractmethod
    def decode_example(self, serialized_example: Any) -> Any:
        """The value for what the record holds."""

    def decode_batch_example(self, serialized_example: Any) -> Any:
        return map_fn(self.decode_example, serialized_example, fn_output_signature=self.dtype)

    def decode_ragged_example(self, serialized_example: Any) -> Any:
        values = self.decode_batch_example(nest.map_leaves(lambda part: part.flat_values, serialized_example))
        return nest.map_leaves(nest.flatten(serialized_example)[0].with_flat_values, values)

    def _at_depth(self, depth: int) -> Decoding:
        return (self.decode_example, self.decode_batch_example, self.decode_ragged_example)[min(depth, 2)]


class FeatureConnector(Decodes):
    """One part of an example: what it is, and how a record holds it.

    A program's own subclass is used where `features.json` has its name, or one of its `ALIASES`.
    """

    ALIASES: ClassVar[list[str]] = []

    def __init_subclass__(cls) -> None:
        DEFINED.update(dict.fromkeys([f"{cls.__module__}.{cls.__name__}", *vars(cls).get("ALIASES", ())], cls))

    @classmethod
    def from_json_content(cls, value: Any, doc: Any = None) -> Any:
        """The feature for what a subclass's `to_json_content` gave."""
        return cls(doc=doc, **value)

    def __init__(self, doc: str | Documentation | None = None) -> None:
        self.doc = doc if isinstance(doc, Documentation) else Documentation(doc)

    @abc.abstractmethod
    def get_tensor_info(self) -> Any:
        """A `TensorInfo` of the decoded value, or dicts of them."""

    def get_serialized_info(self) -> Any:
        """The same for what the record holds, which is what decoders get."""
        return self.get_tensor_info()

    @property
    def shape(self) -> Any:
        return nest.map_leaves(lambda info: info.shape, self.get_tensor_info())

    @property
    def dtype(self) -> Any:
        return nest.map_leaves(lambda info: info.dtype, self.get_tensor_info())

    @property
    def np_dtype(self) -> Any:
        return nest.map_leaves(lambda info: info.np_dtype, self.get_tensor_info())

    tf_dtype = dtype

    def decode_example(self, serialized_example: Any, *, decoders: Any = None) -> Any:
        """Decodes what `SkipDecoding` leaves."""
        decoding = self._usual_decoding if decoders is None else self._decoding(decoders, 0)
        return decoding(serialized_example)

    def deserialize_example(self, serialized_example: Any, *, decoders: Any = None) -> Any:
        """Parses and decodes one record."""
        return self.decode_example(self._parser(serialized_example), decoders=decoders)

    @functools.cached_property
    def _parser(self) -> Parser:
        return Parser(self.get_serialized_info())

    @functools.cached_property
    def _usual_decoding(self) -> Decoding:
        return self._decoding(None, 0)

    def _as_part(self, decoders: Any, depth: int) -> Decoding:
        """Inside another feature, TFDS takes dicts and sequences apart, and calls no `decode_example` of theirs."""
        is_taken_apart = isinstance(self, (FeaturesDict, Sequence)) and not isinstance(self, Dataset)
        return (self._decoding if is_taken_apart else self._applied)(decoders, depth)

    def _own_decoding(self) -> Decoding:
        """It takes any number of sequence axes."""
        return unchanged

    def _decoding(self, decoders: Any, depth: int) -> Decoding:
        """The decoding for this feature inside `depth` sequences."""
        if decoders is None:
            return self._own_decoding()
        if not hasattr(decoders, "setup"):
            raise TypeError(f"expected a decoder for {self!r}, such as SkipDecoding(), but got {decoders!r}")
        decoder = copy.copy(decoders)  # One decoder may be given for several features.
        decoder.setup(feature=self)
        return Decodes._at_depth(decoder, depth)

    def _applied(self, decoders: Any, depth: int) -> Decoding:
        """`_decoding`, unless a subclass has its own `decode_example`, which may call on that."""
        if type(self).decode_example is FeatureConnector.decode_example or hasattr(decoders, "setup"):
            return self._decoding(decoders, depth)
        own = self._at_depth(depth)
        return own if decoders is None else functools.partial(own, decoders=decoders)  # type: ignore[call-arg]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype.name}{self._details()})"

    def _details(self) -> str:
        description = getattr(getattr(self, "doc", None), "desc", None)
        return f", description={description}" if description else ""

    def _inner_text(self) -> str:
        """How it is shown inside another."""
        return repr(self)


class Plain(FeatureConnector):
    """One tensor."""

    def __init__(self, shape: Any, dtype: Any, doc: Any = None) -> None:
        super().__init__(doc)
        self._shape, self._dtype = tuple(shape), as_dtype(dtype)

    def get_tensor_info(self) -> Any:
        return TensorInfo(self._shape, self._dtype)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_shape" not in state:  # Pickled by release f76db65.
            self._shape, self._dtype = state["_info"].shape, state["_info"].dtype


def as_feature(value: Any) -> FeatureConnector:
    """A dict stands for a `FeaturesDict`, and a dtype for a scalar."""
    if isinstance(value, FeatureConnector):
        return value
    return FeaturesDict(value) if isinstance(value, Mapping) else Plain((), value)


class FeaturesDict(FeatureConnector, Mapping[str, Any]):
    """Features by name."""

    def __init__(self, feature_dict: Mapping[str, Any], *, doc: Any = None) -> None:
        super().__init__(doc)
        self._features = {name: as_feature(feature_dict[name]) for name in sorted(feature_dict)}

    def __getitem__(self, name: str) -> Any:
        return self._features[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)

    def get_tensor_info(self) -> Any:
        return {name: feature.get_tensor_info() for name, feature in self.items()}

    def get_serialized_info(self) -> Any:
        return {name: feature.get_serialized_info() for name, feature in self.items()}

    def _decoding(self, decoders: Any, depth: int) -> Decoding:
        decoders = {} if decoders is None else decoders
        if not isinstance(decoders, Mapping):
            raise ValueError(f"the decoders for the features {list(self)} must be a dict, but are {decoders!r}")
        if unknown := [name for name in decoders if name not in self]:
            raise ValueError(f"there is a decoder for {unknown[0]!r}, but the features are {list(self)}")
        parts = tuple((name, feature._as_part(decoders.get(name), depth)) for name, feature in self.items())
        return functools.partial(_decode_each, parts)

    def __repr__(self) -> str:
        lines = "".join(f"\n'{name}': {self[name]._inner_text()}," for name in sorted(self)).replace("\n", "\n    ")
        return f"{type(self).__name__}({{{lines}\n}})"


class Sequence(FeatureConnector):
    """`feature` with one more axis in front. A sequence of dicts is a dict of sequences; nested ones are ragged.

    The keys and attributes of `feature` can be reached through it.
    """

    def __init__(self, feature: Any, length: int | None = None, *, doc: Any = None) -> None:
        super().__init__(doc)
        self.feature = as_feature(feature)
        self.length = length

    def __getitem__(self, name: str) -> Any:
        return self.feature[name]  # type: ignore[index]

    def __contains__(self, name: str) -> bool:
        return name in self.feature  # type: ignore[operator]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "feature":
            raise AttributeError(name)
        return getattr(self.feature, name)

    def _with_axis(self, info: TensorInfo) -> TensorInfo:
        return dataclasses.replace(info, shape=(self.length, *info.shape), sequence_rank=info.sequence_rank + 1)

    def get_tensor_info(self) -> Any:
        return nest.map_leaves(self._with_axis, self.feature.get_tensor_info())

    def get_serialized_info(self) -> Any:
        return nest.map_leaves(self._with_axis, self.feature.get_serialized_info())

    def _decoding(self, decoders: Any, depth: int) -> Decoding:
        return self.feature._as_part(decoders, depth + 1)

    def __repr__(self) -> str:
        inner = self.feature._inner_text()
        return type(self).__name__ + (
            inner.removeprefix("FeaturesDict") if type(self.feature) is FeaturesDict else f"({inner})"
        )


class Dataset(Sequence):
    """A sequence that is read as a `tf.data.Dataset`: the steps of an episode. They are decoded on delivery."""

    def get_tensor_info(self) -> Any:
        return self.feature.get_tensor_info()

    def _decoding(self, decoders: Any, depth: int) -> Decoding:
        if decoders is not None and not isinstance(decoders, Mapping):
            return FeatureConnector._decoding(self, decoders, 0)
        step = functools.partial(decode_step, self.feature._applied(decoders, 0))
        return functools.partial(as_steps, UserFunction(step, "map"))


def decode_step(decoding: Decoding, stored: Any) -> Any:
    return decoding(stored)
