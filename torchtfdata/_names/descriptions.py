"""The classes and functions that take the place of unoffered ones."""

from __future__ import annotations

import abc
import importlib
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

from torchtfdata._names.refusals import NotOfferedError, explanation

_ARITHMETIC = ("add", "and", "floordiv", "matmul", "mod", "mul", "or", "pow", "sub", "truediv", "xor")
_USES = (
    "abs", "array", "call", "complex", "contains", "enter", "exit", "float", "ge", "getitem", "gt", "index", "int",
    "invert", "iter", "le", "len", "lt", "neg", "next", "pos", "round", "setitem",
    *_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC),
)  # fmt: skip


def refusing(path: str) -> Callable[..., NoReturn]:
    """A function that raises the error for `path`, whatever it is given."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotOfferedError(explanation(path))

    return refuse


def _refuse_use(self: Description, *args: Any, **kwargs: Any) -> NoReturn:
    raise NotOfferedError(explanation(self._unoffered))


class Description:
    """An initializer, a layer, an optimizer or the like. It can be built, kept, subclassed and pickled, but not used.

    It forgets its arguments, as TensorFlow's attributes of the same names often hold something else.
    """

    _unoffered: ClassVar[str]  # The path. A user's subclass only inherits it.
    _parts: ClassVar[dict[str, Callable[[], Any]]] = {}

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        if kwargs.get("name") is not None:
            vars(self)["name"] = kwargs["name"]

    def __getattr__(self, name: str) -> Any:
        if name in self._parts:
            return vars(self).setdefault(name, self._parts[name]())
        try:
            return super().__getattr__(name)  # type: ignore[misc]  # A layer keeps its sublayers there.
        except AttributeError:
            if name.startswith("_"):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}") from None
        raise NotOfferedError(explanation(f"{self._unoffered}.{name}"))

    def __bool__(self) -> bool:
        """An instance of a user's subclass is an ordinary object."""
        if is_unoffered(self):
            _refuse_use(self)
        return type(self).__len__ is _refuse_use or len(self) > 0  # type: ignore[attr-defined, arg-type]

    def __class_getitem__(cls, parameters: Any) -> type:
        return cls

    def __repr__(self) -> str:
        return f"<{type(self).__name__}, not offered>" if is_unoffered(self) else super().__repr__()


for _name in _USES:
    setattr(Description, f"__{_name}__", _refuse_use)


class Constant(Description):
    """A value such as the dtype `tf.qint8`. There is one of each."""

    def __reduce__(self) -> Any:
        return _imported, (type(self).__module__, type(self).__name__)


def _imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


class Related(abc.ABCMeta):
    """The metaclass of a class that is related to offered ones, so that `isinstance` is never wrong in silence.

    Instances of its `_heirs` are its own. Of an instance of its `_uncertain` bases, such as a dataset, nobody can say
    whether TensorFlow would have given it the private subclass at `_path`.
    """

    def __instancecheck__(cls, instance: Any) -> bool:
        if super().__instancecheck__(instance) or isinstance(instance, vars(cls).get("_heirs", ())):
            return True
        if isinstance(instance, vars(cls).get("_uncertain", ())):
            raise NotOfferedError(explanation(vars(cls)["_path"]))
        return False

    def __subclasscheck__(cls, subclass: type) -> bool:
        return super().__subclasscheck__(subclass) or issubclass(subclass, vars(cls).get("_heirs", ()))


def is_unoffered(value: Any) -> bool:
    """Whether `value` is a module, class, function or description that only takes the place of TensorFlow's."""
    return any("_unoffered" in getattr(owner, "__dict__", ()) for owner in (value, type(value)))
