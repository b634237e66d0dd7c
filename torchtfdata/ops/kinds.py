"""`tf.Tensor` and `tf.Variable`."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch

from torchtfdata.values import tensor as habits
from torchtfdata.values.call import CURRENT, NotVectorisable, probe_size
from torchtfdata.values.composite import Composite, publish
from torchtfdata.values.convert import convert, is_tensor
from torchtfdata.values.dispatch import Chunked
from torchtfdata.values.shapes import TensorShape
from torchtfdata.values.stand_in import kind_of
from torchtfdata.values.unsigned import modular


class _AnyDenseTensor(type):
    def __instancecheck__(cls, value: Any) -> bool:
        kind = kind_of(value) if isinstance(value, Chunked) else type(value)
        return is_tensor(value) and not issubclass(kind, Composite)


class Tensor(metaclass=_AnyDenseTensor):
    """For `isinstance` and annotations: a torch tensor or a string tensor.

    >>> isinstance(torch.ones(2), tf.Tensor), isinstance(tf.constant("a"), tf.Tensor), isinstance(b"a", tf.Tensor)
    (True, True, False)
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("tf.Tensor cannot be called; tf.constant and tf.convert_to_tensor make tensors")


_assignments = threading.Lock()


class Variable(habits.Tensor):
    """A tensor of numbers that can be assigned to, for counters and settings. It takes no part in training.

    Each worker process has a copy of its own, and sees no assignment made after it started.

    >>> step = tf.Variable(1.0)
    >>> step.assign_add(2) * 2
    tensor(6.)
    """

    trainable: bool
    _declared: TensorShape

    def __new__(
        cls,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: None = None,
        dtype: Any = None,
        import_scope: None = None,
        constraint: None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
    ) -> Variable:
        value = convert(initial_value() if callable(initial_value) else initial_value, dtype)
        if not isinstance(value, torch.Tensor):
            raise NotImplementedError("a tf.Variable of strings is not offered; use tf.constant")
        made = value.detach().clone().as_subclass(cls)
        made.trainable = trainable is not False
        made._declared = TensorShape(shape if shape is not None else value.shape if validate_shape else None)
        made._declared.assert_is_compatible_with(value.shape)
        return made

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def read_value(self) -> Any:
        """The present value, which later assignments leave alone."""
        return publish(convert(self))

    value = read_value

    def _change(self, operand: Any, combine: Callable[..., torch.Tensor], read_value: bool) -> Any:
        call = CURRENT.get()
        if call is not None and call.chunk:
            raise NotVectorisable("it assigns to a tf.Variable")
        operand = convert(operand, self.dtype).to(self.device)
        if not probe_size():
            self._declared.assert_is_compatible_with(operand.shape)
            with _assignments:  # New memory each time, so that what was read before keeps its value.
                self.data = modular(combine)(convert(self), operand)
                return self.read_value() if read_value and call is not None else self if read_value else None
        return self if read_value else None

    def assign(self, value: Any, use_locking: Any = None, name: Any = None, read_value: bool = True) -> Any:
        return self._change(value, lambda _, new: new.clone(), read_value)

    def assign_add(self, delta: Any, use_locking: Any = None, name: Any = None, read_value: bool = True) -> Any:
        return self._change(delta, torch.add, read_value)

    def assign_sub(self, delta: Any, use_locking: Any = None, name: Any = None, read_value: bool = True) -> Any:
        return self._change(delta, torch.sub, read_value)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Variable, (convert(self),), vars(self)

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state)

    def __deepcopy__(self, memo: Any) -> Variable:
        return Variable(self, self.trainable, shape=self._declared)
