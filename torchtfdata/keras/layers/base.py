"""`Layer`: a `torch.nn.Module` that is written and called as in Keras."""

from __future__ import annotations

import collections
import copy
import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, ClassVar

import numpy as np
import torch

from torchtfdata._values import dtypes, nest
from torchtfdata._values.call import CURRENT, probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import convert, is_tensor
from torchtfdata._values.processes import new_lock
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata.keras._arguments import one_of
from torchtfdata.keras.layers import pickling

# The `training` argument of the enclosing layer's call, which the layers that it calls inherit.
_TRAINING: ContextVar[Any] = ContextVar("torchtfdata_training", default=None)
_name_counts: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
_CONTAINERS = (list, set, dict, collections.OrderedDict)
_build_lock = new_lock()


class Layer(torch.nn.Module):
    """Subclass it and write `call`, and `build` for what depends on the input's shape.

    If `call` has a `training` parameter, it gets the first of: the argument; that of an enclosing
    layer's call; the mode last set by `train()` or `eval()`; its own default.

    >>> class Shift(tf.keras.Layer):
    ...     def call(self, x, training=True):
    ...         return x + 1 if training else x
    >>> shift = Shift()
    >>> int(shift(tf.constant(1))), int(shift.eval()(tf.constant(1)))
    (2, 1)
    """

    # False for the built-in layers, which convert their own inputs.
    _converts_inputs: ClassVar[bool] = True

    def __init__(
        self,
        *,
        trainable: bool = True,
        dtype: Any = None,
        autocast: bool = True,
        name: str | None = None,
        input_shape: Any = None,
        **kwargs: Any,
    ) -> None:
        if kwargs:
            raise ValueError(f"{type(self).__name__} does not take the arguments {', '.join(kwargs)}")
        early = {} if "_modules" in vars(self) else dict(vars(self))
        super().__init__()
        for item in early.items():
            setattr(self, *item)
        self.name = name or _default_name(type(self))
        self.trainable = trainable
        self.autocast = autocast
        self._dtype = dtypes.as_dtype(dtype or "float32")
        self._declared_shape = input_shape
        self._mode_was_set = False
        # Apart from `built`, which a subclass may set before its `build` has finished.
        self.built = self._ready = type(self).build is Layer.build

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "build" in vars(cls):
            cls.build = _marking_built(cls.build)  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        # Keras allows what torch does not: a sublayer that is set before __init__, through a property, or replaced.
        if "_modules" not in vars(self) or isinstance(getattr(type(self), name, None), property):
            return object.__setattr__(self, name, value)
        if name in self._modules and not isinstance(value, torch.nn.Module):
            del self._modules[name]
        # Keras finds the layers in a list or dict; torch needs its own containers to reach them.
        if type(value) in (list, tuple) and value and all(isinstance(item, torch.nn.Module) for item in value):
            value = torch.nn.ModuleList(value)
        elif type(value) is dict and value and all(_is_named_module(*item) for item in value.items()):
            value = torch.nn.ModuleDict(value)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return pickling.wrapped(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(pickling.unwrapped(state))

    @property
    def dtype(self) -> str:
        return self._dtype.name

    @property
    def compute_dtype(self) -> str:
        return self._dtype.name

    def build(self, input_shape: Any) -> None:
        """Runs once, before the first call."""

    def call(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define call()")

    def train(self, mode: bool = True) -> Any:
        self._mode_was_set = True
        return super().train(mode)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], Layer):
            raise TypeError("Keras's functional style is not offered: put the Input and the layers in a Sequential")
        if self._converts_inputs:
            args, kwargs = nest.map_leaves(self._as_input, (args, kwargs), lists=True)
        layer = self if self._ready else self._built_for(args, kwargs)
        parameters = _parameter_names(type(self).call)[1:]
        if "training" in parameters[: len(args)]:
            return layer._call_with(args[parameters.index("training")], args, kwargs)
        was_given = "training" in kwargs
        given = kwargs.pop("training", None) if was_given else _TRAINING.get()
        mode = self.training if given is None and (self._mode_was_set or not self.training) else given
        if "training" in parameters and (was_given or mode is not None):
            kwargs["training"] = mode
        return layer._call_with(given, args, kwargs)

    def _call_with(self, training: Any, args: Any, kwargs: Any) -> Any:
        token = _TRAINING.set(training)
        try:
            return self.call(*args, **kwargs)
        finally:
            _TRAINING.reset(token)

    def _as_input(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            value = convert(value)
        if self.autocast and is_tensor(value) and dtypes.as_dtype(value.dtype).is_floating:
            value = cast_numbers(value, self._dtype)
        return publish(value)

    def _built_for(self, args: Any, kwargs: Any) -> Layer:
        names = _parameter_names(type(self).build)[1:]
        given = {**dict(zip(_parameter_names(type(self).call)[1:], args)), **kwargs}
        inputs = [given.get(name.removesuffix("_shape")) for name in names]
        if len(names) == 1 and inputs[0] is None:
            inputs = [next(iter((*args, *kwargs.values())), None)]
        shapes = nest.map_leaves(lambda x: x.shape if is_tensor(x) else None, inputs, lists=True)
        with _build_lock:
            # `element_spec` makes up sizes, which must not stay in the layer.
            layer = self._scratch_copy() if probe_size() else self
            token = CURRENT.set(None)  # What `build` draws belongs to no element.
            try:
                if not layer.built:
                    layer.build(*shapes)
            finally:
                CURRENT.reset(token)
            layer.built = layer._ready = True
        return layer

    def _scratch_copy(self) -> Layer:
        twin = copy.copy(self)
        vars(twin).update({name: item.copy() for name, item in vars(self).items() if type(item) in _CONTAINERS})
        return twin

    def add_weight(
        self,
        shape: Any = (),
        initializer: Any = None,
        dtype: Any = None,
        trainable: bool = True,
        name: str | None = None,
    ) -> torch.nn.Parameter:
        """A parameter to assign to an attribute. `initializer` is "zeros", "ones" or a function of shape and dtype."""
        if not callable(initializer):
            initializer = getattr(torch, one_of("initializer", initializer, ("zeros", "ones"), NotImplementedError))
        values = convert(initializer(tuple(shape), dtype=dtypes.torch_dtype(dtype or self._dtype)))
        return torch.nn.Parameter(values, trainable and values.is_floating_point())

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments, read from the attributes of the same names."""
        names = _parameter_names(type(self).__init__)[1:] if type(self).__init__ is not Layer.__init__ else ()
        absent = [name for name in names if not hasattr(self, name)]
        if absent and type(self).get_config is Layer.get_config:
            raise NotImplementedError(f"{type(self).__name__} needs a get_config(): it has no attribute {absent[0]}")
        return {name: getattr(self, name) for name in ("name", "trainable", "dtype", *names) if name not in absent}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**config)

    def extra_repr(self) -> str:
        return f"name={self.name!r}"


def _marking_built(build: Callable[..., Any]) -> Any:
    @functools.wraps(build)
    def run(self: Layer, *args: Any, **kwargs: Any) -> None:
        build(self, *args, **kwargs)
        self.built = True

    return run


def _is_named_module(key: Any, value: Any) -> bool:
    return isinstance(key, str) and key.isidentifier() and isinstance(value, torch.nn.Module)


def _default_name(kind: type) -> str:
    name = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower()
    number = next(_name_counts[name])
    return f"{name}_{number}" if number else name


@functools.lru_cache(maxsize=1024)
def _parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    parameters = inspect.signature(function).parameters.values()
    return tuple(p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))


@op(elementwise=True)
def map_entries(value: Any, change: Callable[[Any], Any]) -> Any:
    """Applies `change`, a pure function of ours that treats each entry alone, to a dense, ragged or sparse tensor."""
    if isinstance(value, SparseTensor):
        return SparseTensor.unchecked(value.indices, change(convert(value.values)), value.dense_shape)
    return change(convert(value))


def rank_of(value: Any) -> int:
    """Unlike `shape`, this is one value for a chunk of elements that differ in size."""
    return len(value.shape) if isinstance(value, (RaggedTensor, SparseTensor)) else value.ndim


def cast_numbers(value: Any, dtype: dtypes.DType) -> Any:
    """A tensor of `dtype`. Strings and None stay as they are."""
    if value is None or dtype is dtypes.string or (is_tensor(value) and dtype == value.dtype):
        return value
    value = value if is_tensor(value) else convert(value, hint=dtype)
    return map_entries(value, lambda values: values.to(dtype.torch_dtype))
