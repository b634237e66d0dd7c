"""Layers that put values into numbered categories, with no vocabulary."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import torch

from torchtfdata import strings
from torchtfdata._ops import arrays as ops
from torchtfdata._values import dtypes
from torchtfdata._values.convert import as_bytes, as_ints, convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray
from torchtfdata.keras.layers.adapting import batches, check_version, saved
from torchtfdata.keras.layers.base import Layer, cast_numbers, map_entries
from torchtfdata.keras.layers.encoding import checked_mode, encode
from torchtfdata.sparse import cross_hashed


class CategoryEncoding(Layer):
    """Ids below `num_tokens` as "one_hot" rows, a "multi_hot" set for each row, or a "count" for each row.

    >>> tf.keras.layers.CategoryEncoding(3, "count")([[0, 0, 2]]).tolist()
    [[2.0, 0.0, 1.0]]
    """

    _converts_inputs = False

    def __init__(
        self, num_tokens: int | None = None, output_mode: str = "multi_hot", sparse: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if num_tokens is None or num_tokens < 1:
            raise ValueError(f"num_tokens must be at least 1, but got {num_tokens}")
        self.num_tokens, self.sparse = num_tokens, sparse
        self.output_mode = checked_mode(output_mode, sparse, ("one_hot", "multi_hot", "count"))

    def call(self, inputs: Any, count_weights: Any = None) -> Any:
        if count_weights is not None and self.output_mode != "count":
            raise ValueError("count_weights needs output_mode='count'")
        weights = cast_numbers(count_weights, self._dtype)
        return encode(inputs, self.output_mode, self.num_tokens, self._dtype, self.sparse, weights)


def salt_pair(salt: Any) -> list[int] | None:
    if salt is None:
        return None
    key = as_ints(salt) if isinstance(salt, (tuple, list)) else as_ints(salt) * 2
    if len(key) != 2:
        raise ValueError(f"salt must be an integer or a pair of them, but got {salt!r}")
    return key


def hash_buckets(values: Any, count: int, salt: list[int] | None) -> torch.Tensor:
    """Numbers are hashed as the digits of their whole part."""
    text = values if isinstance(values, StringArray) else strings.as_string(values.long().cpu())
    hashed = strings.to_hash_bucket_strong(text, count, salt) if salt else strings.to_hash_bucket_fast(text, count)
    return convert(hashed).to(getattr(values, "device", "cpu"))


class Hashing(Layer):
    """Strings or integers into `num_bins` bins, by FarmHash or, with a `salt`, SipHash. `mask_value` alone gets 0."""

    _converts_inputs = False

    def __init__(
        self,
        num_bins: int,
        mask_value: Any = None,
        salt: Any = None,
        output_mode: str = "int",
        sparse: bool = False,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dtype=dtype or ("int64" if output_mode == "int" else "float32"), **kwargs)
        if num_bins is None or num_bins < 1:
            raise ValueError(f"num_bins must be at least 1, but got {num_bins}")
        if output_mode == "int" and self.dtype not in ("int32", "int64"):
            raise ValueError(f"output_mode='int' needs the dtype int32 or int64, not {self.dtype}")
        self.num_bins, self.mask_value, self.salt = num_bins, mask_value, salt_pair(salt)
        self.output_mode, self.sparse = checked_mode(output_mode, sparse), sparse

    def call(self, inputs: Any) -> Any:
        return encode(map_entries(inputs, self._bins), self.output_mode, self.num_bins, self._dtype, self.sparse)

    def _bins(self, values: Any) -> torch.Tensor:
        if self.mask_value is None or self.num_bins == 1:
            return hash_buckets(values, self.num_bins, self.salt)
        masked = convert(values == (as_bytes(self.mask_value) if isinstance(values, StringArray) else self.mask_value))
        return (hash_buckets(values, self.num_bins - 1, self.salt) + 1).masked_fill(masked, 0)


class HashedCrossing(Layer):
    """Several string or integer features of one shape, [], [batch] or [batch, 1], hashed together into `num_bins`."""

    _converts_inputs = False

    def __init__(
        self, num_bins: int, output_mode: str = "int", sparse: bool = False, name: str | None = None, dtype: Any = None
    ) -> None:
        super().__init__(dtype=dtype or ("int64" if output_mode == "int" else "float32"), name=name)
        self.num_bins, self.sparse = num_bins, sparse
        self.output_mode = checked_mode(output_mode, sparse, ("int", "one_hot"))

    def call(self, inputs: Any) -> Any:
        if not isinstance(inputs, (list, tuple)) or len(inputs) < 2:
            raise ValueError("HashedCrossing takes a list or tuple of two or more features")
        features = [ops.convert_to_tensor(feature) for feature in inputs]
        shape = list(features[0].shape)
        if shape[1:] not in ([], [1]) or any(list(feature.shape) != shape for feature in features):
            raise ValueError(f"expected one shape, [], [batch] or [batch, 1], but got {[f.shape for f in features]}")
        if any(dtypes.as_dtype(feature.dtype).is_floating for feature in features):
            raise ValueError("HashedCrossing takes strings and integers; Discretization puts floats into bins")
        columns = [each if each.dtype == dtypes.string else ops.cast(each, dtypes.int64) for each in features]
        bins = cross_hashed([ops.reshape(column, [-1, 1]) for column in columns], self.num_bins).values
        return encode(ops.reshape(bins, shape), self.output_mode, self.num_bins, self._dtype, self.sparse)


class Discretization(Layer):
    """Numbers into bins, between given `bin_boundaries` or at the `num_bins` quantiles that `adapt` estimates.

    A value on a boundary goes into the bin above it.

    >>> tf.keras.layers.Discretization([0.0, 1.0])([-3.0, 0.0, 0.5, 7.0]).tolist()
    [0, 1, 1, 2]
    """

    _converts_inputs = False

    def __init__(
        self,
        bin_boundaries: Any = None,
        num_bins: int | None = None,
        epsilon: float = 0.01,
        output_mode: str = "int",
        sparse: bool = False,
        dtype: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype, name=name)
        if (bin_boundaries is None) == (num_bins is None):
            raise ValueError("give exactly one of bin_boundaries and num_bins")
        if num_bins is not None and num_bins < 1:
            raise ValueError(f"num_bins must be at least 1, but got {num_bins}")
        self.bin_boundaries = None if bin_boundaries is None else [float(edge) for edge in bin_boundaries]
        self.num_bins, self.epsilon = num_bins, epsilon
        self.output_mode, self.sparse = checked_mode(output_mode, sparse), sparse

    def adapt(self, data: Any, steps: int | None = None) -> None:
        """Estimates the quantiles to within about `epsilon`, in memory that does not grow with the data."""
        if self.num_bins is None:
            raise ValueError("this Discretization was given its bin_boundaries, so it cannot adapt")
        sketch = np.empty((2, 0), np.float32)
        for batch in batches(data, steps):
            values = np.sort(convert(batch).float().numpy(force=True), axis=None)
            stride = max(values.size / (1 / self.epsilon), 1)
            picked = values[int(stride - 1) :: int(stride)]
            sketch = np.concatenate([np.stack([picked, np.full_like(picked, stride)]), sketch], axis=1)
            sketch = _thinned(sketch[:, np.argsort(sketch[0])], self.epsilon)
        self.bin_boundaries = _thinned(sketch, 1 / self.num_bins)[0, :-1].tolist()

    def call(self, inputs: Any) -> Any:
        edges = self.bin_boundaries
        if edges is None:
            raise ValueError("call adapt() before using a Discretization that was given num_bins")
        if edges != sorted(edges):
            raise InvalidArgumentError(f"bin_boundaries must rise, but they are {edges}")
        dtype = dtypes.int32 if self.output_mode == "int" else self._dtype
        bins = map_entries(inputs, functools.partial(self._bins, edges))
        return encode(bins, self.output_mode, len(edges) + 1, dtype, self.sparse)

    def _bins(self, edges: list[float], values: torch.Tensor) -> torch.Tensor:
        values = values.to(torch.float64 if self.dtype == "float64" else torch.float32).contiguous()
        return torch.bucketize(
            values, to_device(torch.tensor(edges, dtype=torch.float32), values.device, values.dtype), right=True
        )

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        config = {name: value for name, value in config.items() if name != "trainable"}
        learnt = config.pop("bin_boundaries", None) if config.get("num_bins") else config["bin_boundaries"]
        layer = cls(**config)
        layer.bin_boundaries = learnt
        return layer

    def get_extra_state(self) -> dict[str, Any]:
        return saved(bin_boundaries=self.bin_boundaries)

    def set_extra_state(self, state: dict[str, Any]) -> None:
        check_version(state)
        self.bin_boundaries = state["bin_boundaries"]


def _thinned(sketch: np.ndarray, share: float) -> np.ndarray:
    """A sketch (a row of sorted values over a row of their weights) with one value for each `share` of the weight."""
    values, weights = sketch
    if len(values) * share < 1:
        return sketch
    running = weights.cumsum()
    wanted, reached = share + np.arange(0.0, 1.0, share), running / running[-1]
    thinned = np.interp(wanted, reached, values), np.diff(np.interp(wanted, reached, running), prepend=0)
    return np.array(thinned, np.float32)
