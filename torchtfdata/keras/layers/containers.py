"""Layers that only pass values on: to other layers, to a function, or unchanged."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata._values.composite import publish
from torchtfdata._values.convert import convert, is_tensor
from torchtfdata._values.indexing import index
from torchtfdata.keras.layers.base import Layer, cast_numbers, rank_of

_MODEL_METHODS = frozenset(("evaluate", "fit", "load_weights", "predict", "save", "save_weights", "summary"))


class Identity(Layer):
    """Returns its input."""

    def call(self, inputs: Any) -> Any:
        return inputs


class Lambda(Layer):
    """Calls `function(inputs, **arguments)`, with `training=` too if the function takes it.

    `output_shape` is only a declaration. Masks are not offered.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        output_shape: Any = None,
        mask: Any = None,
        arguments: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if mask is not None:
            raise NotImplementedError("Lambda's mask is not offered")
        super().__init__(**kwargs)
        self.function = function
        self.output_shape = output_shape
        self.mask = mask
        self.arguments = arguments or {}
        self._passes_training = _takes_training(function)

    def call(self, inputs: Any, training: Any = None) -> Any:
        if self._passes_training:
            return self.function(inputs, **{**self.arguments, "training": training})
        return self.function(inputs, **self.arguments)


def _takes_training(function: Callable[..., Any]) -> bool:
    try:
        return "training" in inspect.signature(function).parameters
    except ValueError:  # Torch's built-in functions have no signature.
        return False


class InputLayer(Layer):
    """First in a `Sequential`, it casts the input to `dtype` and checks its rank.

    As in Keras, it adds or drops a last axis of size 1 to reach that rank, and does not check sizes.
    """

    _converts_inputs = False

    def __init__(
        self,
        shape: Any = None,
        batch_size: int | None = None,
        dtype: Any = None,
        sparse: bool | None = None,
        ragged: bool | None = None,
        batch_shape: Any = None,
        name: str | None = None,
        input_shape: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dtype=dtype, name=name, **kwargs)
        shape = input_shape if shape is None else shape
        if (shape is None) == (batch_shape is None):
            raise ValueError("an input needs exactly one of shape and batch_shape")
        self.shape = self.batch_shape = tuple(batch_shape) if shape is None else (batch_size, *shape)

    def call(self, inputs: Any) -> Any:
        inputs = cast_numbers(inputs if is_tensor(inputs) else publish(convert(inputs)), self._dtype)
        extra_axes = rank_of(inputs) - len(self.batch_shape)
        if not extra_axes:
            return inputs
        if extra_axes == 1 and inputs.shape[-1] == 1:
            return index(inputs, (..., 0))
        if extra_axes == -1 and self.batch_shape[-1] == 1:
            return index(inputs, (..., None))
        raise ValueError(f"expected a batch of shape {self.batch_shape}, but got shape {tuple(inputs.shape)}")

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "dtype": self.dtype, "batch_shape": self.batch_shape}


def Input(
    shape: Any = None,
    batch_size: int | None = None,
    dtype: Any = None,
    sparse: bool | None = None,
    ragged: bool | None = None,
    batch_shape: Any = None,
    name: str | None = None,
) -> InputLayer:
    """An `InputLayer` for a `Sequential`. Calling layers on it, Keras's functional style, is not offered."""
    return InputLayer(shape, batch_size, dtype, sparse, ragged, batch_shape, name)


class _Chain(Layer):
    """Layers, or any torch modules, in order."""

    _converts_inputs = False

    def __init__(self, layers: Iterable[torch.nn.Module] | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for layer in layers or ():
            self.add(layer)

    def add(self, layer: Any) -> None:
        if not isinstance(layer, torch.nn.Module):
            raise ValueError(f"expected a layer or a torch module, but got {layer!r}; wrap a function in Lambda")
        if self._modules and isinstance(layer, InputLayer):
            raise ValueError("an Input must come first")
        self.add_module(str(len(self._modules)), layer)

    def _steps(self) -> list[Any]:
        return list(self._modules.values())  # Unlike `children()`, it repeats a layer that is used twice.

    @property
    def layers(self) -> list[Any]:
        return [layer for layer in self._steps() if not isinstance(layer, InputLayer)]

    def get_config(self) -> dict[str, Any]:
        """Holds the layers themselves, so `from_config` shares them."""
        return {"name": self.name, "layers": self._steps()}


class Sequential(_Chain):
    """Calls layers, or any torch modules, in order. Numbers are first cast to the first layer's dtype.

    >>> prepare = tf.keras.Sequential([tf.keras.layers.Resizing(2, 2), tf.keras.layers.Rescaling(1 / 255)])
    >>> prepare(np.full((4, 4, 1), 255, np.uint8))[..., 0].tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """

    def __init__(
        self, layers: Iterable[torch.nn.Module] | None = None, trainable: bool = True, name: str | None = None
    ) -> None:
        super().__init__(layers, trainable=trainable, name=name)

    def add(self, layer: Any) -> None:
        if not self._modules and isinstance(layer, Layer) and layer._declared_shape is not None:
            super().add(InputLayer(layer._declared_shape))
        super().add(layer)

    def __getattr__(self, name: str) -> Any:
        if name in _MODEL_METHODS:
            raise AttributeError(f"Sequential.{name} is not offered: models and training move to PyTorch itself")
        return super().__getattr__(name)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Has no effect: it only describes training, and `fit` is not offered."""

    def pop(self) -> Any:
        return self._modules.pop(str(len(self._modules) - 1))

    def call(self, inputs: Any, training: Any = None) -> Any:
        steps = self._steps()
        if steps and isinstance(steps[0], Layer) and (is_tensor(inputs) or isinstance(inputs, np.ndarray)):
            inputs = cast_numbers(inputs, steps[0]._dtype)
        for layer in steps:
            inputs = layer(inputs)
        return inputs


class Pipeline(_Chain):
    """Like `Sequential`, but it casts nothing, and `training` defaults to True for all its layers."""

    def __init__(self, layers: Iterable[torch.nn.Module], name: str | None = None) -> None:
        super().__init__(layers, name=name)

    def call(self, inputs: Any, training: Any = True) -> Any:
        for layer in self._steps():
            inputs = (
                layer(inputs, training=training) if isinstance(layer, Layer) and training is not None else layer(inputs)
            )
        return inputs
