"""`FeatureSpace`: a layer for each column of a table, behind one `adapt` and one call."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from torchtfdata._ops import arrays as ops
from torchtfdata._values import dtypes
from torchtfdata.data import Dataset
from torchtfdata.keras._arguments import one_of
from torchtfdata.keras.layers.adapting import check_version, saved
from torchtfdata.keras.layers.base import Layer, cast_numbers
from torchtfdata.keras.layers.categories import Discretization, HashedCrossing, Hashing
from torchtfdata.keras.layers.encoding import encode
from torchtfdata.keras.layers.lookup import IntegerLookup, StringLookup
from torchtfdata.keras.layers.scaling import Normalization, Rescaling

_KINDS = (
    "float", "float_normalized", "float_rescaled", "float_discretized", "integer_categorical", "string_categorical",
    "integer_hashed", "string_hashed",
)  # fmt: skip


class Feature(NamedTuple):
    dtype: str
    preprocessor: Any
    output_mode: str


class Cross(NamedTuple):
    feature_names: Sequence[str]
    crossing_dim: int
    output_mode: str = "one_hot"


class FeatureSpace(Layer):
    """Turns a dict of columns into one float32 row for each example, or with `output_mode="dict"` into a dict.

    A feature is the name of one of the class methods, or what that returns. A row holds the features in the
    order of their names, and then the crosses.

    >>> space = tf.keras.utils.FeatureSpace({"age": "float_normalized", "job": "string_categorical"})
    >>> space.adapt({"age": [20, 40], "job": ["cook", "cook"]})
    >>> space({"age": 40, "job": "cook"}).tolist()
    [1.0, 0.0, 1.0]
    """

    _converts_inputs = False

    def __init__(
        self,
        features: Mapping[str, Any],
        output_mode: str = "concat",
        crosses: Any = None,
        crossing_dim: int = 32,
        hashing_dim: int = 32,
        num_discretization_bins: int = 32,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        self.output_mode = one_of("output_mode", output_mode, ("concat", "dict"))
        bins = {
            "float_discretized": num_discretization_bins,
            "integer_hashed": hashing_dim,
            "string_hashed": hashing_dim,
        }

        def made(kind: Any) -> Feature:
            if isinstance(kind, Feature):
                return kind
            return getattr(self, one_of("a feature", kind, _KINDS))(*[bins[kind]] if kind in bins else [])

        self.features = {key: made(features[key]) for key in sorted(features)}
        self.crosses = [each if isinstance(each, Cross) else Cross(each, crossing_dim) for each in crosses or ()]
        if not features or any(key not in features for cross in self.crosses for key in cross.feature_names):
            raise ValueError(f"give some features, and cross only those; they are {list(features)}")
        self.preprocessors = {key: feature.preprocessor for key, feature in self.features.items()}
        self._crossed = {
            "_X_".join(names): (names, Feature("int64", HashedCrossing(size), mode))
            for names, size, mode in self.crosses
        }
        self._layers = torch.nn.ModuleList(self.preprocessors.values())
        self._is_adapted = not any(_learns(layer) for layer in self._layers)

    @staticmethod
    def cross(feature_names: Sequence[str], crossing_dim: int, output_mode: str = "one_hot") -> Cross:
        return Cross(feature_names, crossing_dim, one_of("output_mode", output_mode, ("int", "one_hot")))

    @staticmethod
    def feature(dtype: str, preprocessor: Any, output_mode: str) -> Feature:
        return Feature(dtype, preprocessor, one_of("output_mode", output_mode, ("int", "one_hot", "float")))

    @classmethod
    def float(cls, name: str | None = None) -> Feature:  # type: ignore[override]
        return cls.float_rescaled(name=name)

    @classmethod
    def float_rescaled(cls, scale: builtins.float = 1.0, offset: builtins.float = 0.0, name: Any = None) -> Feature:
        return cls.feature("float32", Rescaling(scale, offset, name=name), "float")

    @classmethod
    def float_normalized(cls, name: str | None = None) -> Feature:
        return cls.feature("float32", Normalization(name=name), "float")

    @classmethod
    def float_discretized(
        cls, num_bins: int | None, bin_boundaries: Any = None, output_mode: str = "one_hot", name: str | None = None
    ) -> Feature:
        return cls.feature("float32", Discretization(bin_boundaries, num_bins, name=name), output_mode)

    @classmethod
    def integer_categorical(
        cls, max_tokens: int | None = None, num_oov_indices: int = 1, output_mode: str = "one_hot", name: Any = None
    ) -> Feature:
        return cls.feature("int32", IntegerLookup(max_tokens, num_oov_indices, name=name), output_mode)

    @classmethod
    def string_categorical(
        cls, max_tokens: int | None = None, num_oov_indices: int = 1, output_mode: str = "one_hot", name: Any = None
    ) -> Feature:
        return cls.feature("string", StringLookup(max_tokens, num_oov_indices, name=name), output_mode)

    @classmethod
    def integer_hashed(cls, num_bins: int, output_mode: str = "one_hot", name: str | None = None) -> Feature:
        return cls.feature("int32", Hashing(num_bins, name=name), output_mode)

    @classmethod
    def string_hashed(cls, num_bins: int, output_mode: str = "one_hot", name: str | None = None) -> Feature:
        return cls.feature("string", Hashing(num_bins, name=name), output_mode)

    def adapt(self, dataset: Any, verbose: int = 1) -> None:
        """Learns from a dict of columns or a dataset of dicts, which it reads once for each feature that learns."""
        dataset = Dataset.from_tensor_slices(dataset) if isinstance(dataset, dict) else dataset
        if not isinstance(getattr(dataset, "element_spec", None), dict):
            raise ValueError("adapt takes a dict of columns, or a dataset of dicts with no labels beside them")
        for key, feature in self.features.items():
            if _learns(feature.preprocessor):
                column = dataset.map(operator.itemgetter(key))
                column = column.batch(32) if column.element_spec.shape.rank == 0 else column
                feature.preprocessor.adapt(column.map(_as_column))
        self._is_adapted = True

    def call(self, data: Any) -> Any:
        if not self._is_adapted:
            raise ValueError("call adapt() before using this FeatureSpace")
        if not isinstance(data, dict):
            raise ValueError(f"a FeatureSpace takes a dict of features, but got {type(data).__name__}")
        given = {key: ops.convert_to_tensor(data[key]) for key in self.features}
        values = {key: feature.preprocessor(_as_column(given[key])) for key, feature in self.features.items()}
        found = {key: _encoded(values[key], feature) for key, feature in self.features.items()}
        for key, (names, feature) in sorted(self._crossed.items()):
            found[key] = _encoded(feature.preprocessor([values[name] for name in names]), feature)
        if any(not value.ndim for value in given.values()):
            found = {key: value[0] for key, value in found.items()}
        if self.output_mode == "dict":
            return found
        if others := [key for key, value in found.items() if not dtypes.as_dtype(value.dtype).is_floating]:
            raise ValueError(f"{others} give no floats to join: make them 'one_hot', or use output_mode='dict'")
        return ops.concat([cast_numbers(value, self._dtype) for value in found.values()], -1)

    def get_config(self) -> dict[str, Any]:
        """Holds the layers themselves, so `from_config` shares them."""
        return {key: getattr(self, key) for key in ("features", "output_mode", "crosses", "name")}

    def get_extra_state(self) -> dict[str, Any]:
        return saved(adapted=self._is_adapted)

    def set_extra_state(self, state: dict[str, Any]) -> None:
        check_version(state)
        self._is_adapted = state["adapted"]


def _learns(layer: Any) -> bool:
    """Whether it can adapt, and was not given what it would learn."""
    if isinstance(layer, (Discretization, Normalization)):
        return layer.num_bins is not None if isinstance(layer, Discretization) else not layer._is_given
    return hasattr(layer, "adapt") and not getattr(getattr(layer, "_lookup", layer), "_was_given", False)


def _as_column(values: Any) -> Any:
    return ops.reshape(values, [-1, 1]) if values.ndim < 2 else values


def _encoded(values: Any, feature: Feature) -> Any:
    layer = feature.preprocessor
    if feature.output_mode != "one_hot":
        return values
    if isinstance(layer, Discretization):
        depth = layer.num_bins or len(layer.bin_boundaries or ()) + 1
    else:
        depth = layer.vocabulary_size() if hasattr(layer, "vocabulary_size") else layer.num_bins
    return encode(values, "multi_hot", depth, dtypes.float32, False)
