"""What stands for the result of a recorded call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from torchtfdata._values import deferring
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import is_tensor, placeholder
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.tensor import probed_sizes
from torchtfdata.compat.v1._graph import samples
from torchtfdata.compat.v1._graph.graphs import Graph, get_default_session, scope
from torchtfdata.data import Dataset

if TYPE_CHECKING:
    from torchtfdata.compat.v1._graph.nodes import Node

BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "matmul")
OPERATORS = (*BINARY, *(f"r{name}" for name in BINARY), "lt", "le", "gt", "ge", "neg", "abs", "invert", "getitem")


class NoValueError(TypeError):
    """A value was needed while the graph was being built."""


def evaluate(tensor: Any, feed_dict: Any = None, session: Any = None) -> Any:
    """`session.run` of this alone, by default in the default session."""
    session = session or get_default_session()
    if session is None:
        raise ValueError("there is no default session: call it within `with session:`, or pass session=")
    return session.run(tensor, feed_dict)


class Symbol:
    """One result of a node. This class itself serves operations with no result, and objects such as a `TensorArray`.

    Attributes:
        samples: Its made-up value for each size at which the call took made-up arguments. There may be none.
    """

    def __init__(self, node: Node, index: int, made_up: dict[int, Any]) -> None:
        self.node, self.index, self.samples = node, index, made_up

    eval = evaluate

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        evaluate(self, feed_dict, session)

    @property
    def graph(self) -> Graph:
        return self.node.graph

    @functools.cached_property
    def name(self) -> str:
        return f"{self.node.name}:{self.index}"

    @functools.cached_property
    def op(self) -> Symbol:
        """The operation that gives it, for which a session returns None."""
        operation = _later(_nothing, self)
        operation.name = self.node.name
        return operation

    @functools.cached_property
    def spec(self) -> Any:
        if not self.samples:
            raise self.unknown("the type")
        return samples.spec_of(self.samples)

    def check(self, value: Any) -> None:
        """Raises if the value is not what the graph was built on."""

    def unknown(self, what: str) -> Exception:
        error = ValueError(f"cannot tell {what} of {self.name} before it runs, as this fails: {self.node.problem}")
        error.__cause__ = self.node.problem
        return error

    def refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NoValueError(
            f"{self!r} belongs to a graph, and has a value only in Session.run. It can be given to tf.* functions and "
            'Dataset methods; see "TensorFlow 1 graphs and sessions" in docs/datasets.md.'
        )

    def __getattr__(self, name: str) -> Any:
        sample = next(iter(vars(self).get("samples", {}).values()), None)
        if name.startswith("_") or sample is None or type(self) is TensorSymbol:
            raise AttributeError(f"a graph's {type(self).__name__} has no attribute {name!r}")
        found = getattr(sample, name)
        if callable(found):
            return functools.partial(_later, _method(name), self)
        return found if isinstance(found, int) else _later(getattr, self, name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"


def _nothing(symbol: Any) -> None:
    """Waits for `symbol`."""


def _later(function: Callable[..., Any], symbol: Symbol, /, *args: Any, **kwargs: Any) -> Any:
    assert deferring.recorder is not None
    result = deferring.recorder(function, (symbol, *args), kwargs)
    return symbol.refuse() if result is NotImplemented else result


@functools.cache
def _method(name: str) -> Callable[..., Any]:
    def call(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, name)(*args, **kwargs)

    call.__name__ = name.strip("_")
    return call


class TensorSymbol(Symbol, deferring.DeferredTensor):
    __array_ufunc__ = None  # NumPy leaves `array + symbol` to `__radd__`.
    __array__ = __bool__ = __float__ = __index__ = __int__ = __len__ = Symbol.refuse
    numpy = item = tolist = Symbol.refuse
    __hash__ = object.__hash__

    _relied_on = TensorShape(None)

    @property
    def dtype(self) -> Any:
        return self.spec.dtype

    @property
    def shape(self) -> TensorShape:
        """Probes may agree by chance, so once the shape has been read, each run checks it."""
        self._relied_on = self._relied_on.merge_with(self.spec.shape if self.samples else None)
        return self._relied_on

    @property
    def ndim(self) -> int | None:
        return self.shape.rank

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        shape = self._relied_on = self.shape.merge_with(shape)
        for size, sample in self.samples.items():
            if type(self) is TensorSymbol and not shape.is_compatible_with(sample.shape):
                with samples.probe(size):
                    made = placeholder(sample.dtype, probed_sizes(sample.shape, shape))
                    self.samples[size] = samples.shrunk(publish(made))
        vars(self).pop("spec", None)

    def check(self, value: Any) -> None:
        if self._relied_on.rank is not None and not self._relied_on.is_compatible_with(value.shape):
            raise InvalidArgumentError(
                f"{self.name} has the shape {value.shape}, but the graph was built on {self._relied_on}; "
                "tf.shape gives sizes that vary"
            )

    def __iter__(self) -> Iterator[Any]:
        if not self.samples:
            raise self.unknown("the parts")
        if not self.shape.rank or self.shape[0] is None:
            self.refuse()
        return iter([self[row] for row in range(self.shape[0])])  # type: ignore[index]

    # As in TensorFlow 1, `==` compares identities, except in a dataset's function.
    def __eq__(self, other: object) -> Any:
        return _later(_method("__eq__"), self, other) if _in_a_datasets_function(other) else self is other

    def __ne__(self, other: object) -> Any:
        return _later(_method("__ne__"), self, other) if _in_a_datasets_function(other) else self is not other


def _in_a_datasets_function(other: Any) -> bool:
    return other is not None and any(trace.for_elements for trace in scope.traces)


def _operator(name: str) -> Callable[..., Any]:
    return lambda self, *args: _later(_method(name), self, *args)


for _name in OPERATORS:
    setattr(TensorSymbol, f"__{_name}__", _operator(f"__{_name}__"))


@SparseTensor.register
class SparseSymbol(TensorSymbol):
    pass


@RaggedTensor.register
class RaggedSymbol(TensorSymbol):
    pass


class DatasetSymbol(Symbol, Dataset):
    """A dataset that is built anew each time that an iterator is initialised with it."""

    @property
    def element_spec(self) -> Any:
        return self.spec.element_spec

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and not name.startswith("__"):  # The library wants its stages.
            self.refuse()
        raise AttributeError(f"a Dataset has no attribute {name!r}")


def kind_for(sample: Any) -> type[Symbol]:
    for kind, symbol in ((Dataset, DatasetSymbol), (SparseTensor, SparseSymbol), (RaggedTensor, RaggedSymbol)):
        if isinstance(sample, kind):
            return symbol
    return TensorSymbol if is_tensor(sample) else Symbol
