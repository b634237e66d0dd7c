"""`tf.Tensor` and `tf.Variable`."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._values import tensor as habits
from torchtfdata._values.call import CURRENT, Escape, probe_size
from torchtfdata._values.chunks.dispatch import has_effects, op, substitute
from torchtfdata._values.composite import Composite
from torchtfdata._values.convert import convert, is_tensor
from torchtfdata._values.devices import to_device
from torchtfdata._values.processes import christen, new_lock
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.unsigned import modular


class _AnyDenseTensor(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return is_tensor(value) and not isinstance(value, Composite)


class Tensor(metaclass=_AnyDenseTensor):
    """For `isinstance` and annotations: a torch tensor or a string tensor.

    >>> isinstance(torch.ones(2), tf.Tensor), isinstance(tf.constant("a"), tf.Tensor), isinstance(b"a", tf.Tensor)
    (True, True, False)
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("tf.Tensor cannot be called; tf.constant and tf.convert_to_tensor make tensors")


_assignments = new_lock()


def _is_recording() -> bool:
    call = CURRENT.get()
    return call is not None and hasattr(call.tracer, "symbolic")


class Variable(habits.Tensor):
    """A tensor of numbers that can be assigned to, for counters and settings. It takes no part in training.

    A map function reads it at most 16 elements ahead. Workers get its value at the start of each pass.

    >>> step = tf.Variable(1.0)
    >>> step.assign_add(2) * 2
    tensor(6.)
    """

    is_live = True
    trainable: bool
    name_here: str  # As `christen` gives it.
    assignment: str  # Tells the latest one in the owning process from all others.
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
        made.trainable, made.name_here, made.assignment = trainable is not False, christen(made), ""
        made._declared = TensorShape(shape if shape is not None else value.shape if validate_shape else None)
        made._declared.assert_is_compatible_with(value.shape)
        return made

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    @op
    def read_value(self) -> Any:
        """The present value, which later assignments leave alone."""
        return convert(self)

    value = read_value

    def as_subclass(self, cls: Any) -> Any:
        if _is_recording():  # Torch does not ask `__torch_function__` for this one.
            raise Escape("it hands a variable to code that cannot be recorded")
        return super().as_subclass(cls)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        """While a function is recorded, each use is a read that the tape repeats."""
        if _is_recording() and function.__name__ != "__get__":
            args, kwargs = substitute((args, kwargs), Variable, Variable.read_value)
            return function(*args, **kwargs or {})
        if not all(issubclass(kind, Variable) for kind in types):
            return NotImplemented
        with torch._C.DisableTorchFunctionSubclass():
            result = function(*args, **kwargs or {})
        if _is_recording() and isinstance(result, torch.Tensor):  # A view that is an attribute, such as `T`.
            return getattr(args[0].read_value(), function.__self__.__name__)
        return result

    @has_effects
    def _change(self, operand: Any, combine: Callable[..., torch.Tensor], read_value: bool) -> Any:
        call = CURRENT.get()
        operand = to_device(convert(operand, self.dtype), self.device)
        if not probe_size():
            self._declared.assert_is_compatible_with(operand.shape)
            with _assignments:  # New memory each time, so that what was read before keeps its value.
                self.data = modular(combine)(convert(self), operand)
                if torch.utils.data.get_worker_info() is None:
                    self.assignment = secrets.token_hex(8)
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
        vars(self).update(state, name_here=christen(self, state.get("name_here")))

    def __deepcopy__(self, memo: Any) -> Variable:
        return Variable(self, self.trainable, shape=self._declared)


class ReadingVariables(torch.overrides.TorchFunctionMode):
    """Around a recording. `torch.arange(variable)` and its like would take the value without asking the variable."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _is_recording() and function.__name__ != "__get__":
            args, kwargs = substitute((args, kwargs), Variable, Variable.read_value)
        return function(*args, **kwargs or {})
