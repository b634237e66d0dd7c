"""`Graph`, and what decides whether one is being built."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from torchtfdata._ops import arrays as ops
from torchtfdata._values import draws, shapes
from torchtfdata._values.call import CURRENT, Call


class _Scope(threading.local):
    """Attributes:
    graphs, sessions: Those made the default, innermost last.
    controls: What each new node waits for.
    traces: The functions being traced, innermost last.
    running: Whether a call is being made for real, so that the calls within it are not recorded.
    """

    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Any] = []
        self.controls: list[Any] = []
        self.traces: list[Any] = []
        self.running = False


scope = _Scope()


@contextlib.contextmanager
def running(call: Call | None = None, for_real: bool = True) -> Iterator[None]:
    """Calls are made at once within it. With a `call`, they behave as in a map function: as in a graph."""
    before, token = scope.running, CURRENT.set(call)
    scope.running = for_real
    try:
        yield
    finally:
        scope.running = before
        CURRENT.reset(token)


@contextlib.contextmanager
def pushed(stack: list[Any], item: Any) -> Iterator[Any]:
    stack.append(item)
    try:
        yield item
    finally:
        del stack[max(i for i, other in enumerate(stack) if other is item)]  # An InteractiveSession closes any time.


class _FinalizedError(RuntimeError):
    """`@op` would take a plain `RuntimeError` for torch's."""


class GraphKeys:
    """The name of the collection that `tables_initializer` runs."""

    TABLE_INITIALIZERS = "table_initializer"


class Graph:
    """What is built within `as_default()` is run by a `Session`.

    >>> with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    ...     step = tf.data.Dataset.range(5).make_one_shot_iterator().get_next() * 10
    ...     [int(session.run(step)) for _ in range(3)]
    [0, 10, 20]
    """

    def __init__(self) -> None:
        self.seed: int | None = None
        self.finalized = False
        self._size = 0
        self._named: dict[str, list[Any]] = {}
        self._collections: dict[Any, list[Any]] = {}
        self._constants: dict[int, Any] = {}
        self._ran_on_eager_values = False

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Graph]:
        _prepare()
        with pushed(scope.graphs, self), running(for_real=False):
            yield self

    def device(self, device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
        return ops.device(device_name_or_function)

    def finalize(self) -> None:
        """Refuses further operations."""
        self.finalized = True

    def add_to_collection(self, name: Any, value: Any) -> None:
        self._collections.setdefault(name, []).append(value)

    def get_collection(self, name: Any) -> list[Any]:
        return list(self._collections.get(name, ()))

    def get_tensor_by_name(self, name: str) -> Any:
        """The result "NAME:INDEX" of a placeholder, or of an operation that was given a name."""
        operation, _, index = name.partition(":")
        if not index.isdigit():
            raise ValueError(f"{name!r} is not a tensor's name, which is like {operation + ':0'!r}")
        if int(index) >= len(self._named.get(operation, ())):
            raise KeyError(f"the graph has no tensor {name!r}; constants and unnamed operations cannot be looked up")
        return self._named[operation][int(index)]

    def get_operation_by_name(self, name: str) -> Any:
        return self.get_tensor_by_name(f"{name}:0")

    def _next_number(self) -> int:
        if self.finalized:
            raise _FinalizedError("the graph is finalized, so nothing can be added to it")
        self._size += 1
        return self._size

    def _register(self, name: str, results: list[Any]) -> str:
        name = "/".join(filter(None, (ops.get_current_name_scope(), name)))
        candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
        name = next(candidate for candidate in candidates if candidate not in self._named)
        self._named[name] = results
        return name


_implicit = Graph()
_eager = True
_preparing = threading.Lock()
before_first_use: list[Callable[[], None]] = []


def _prepare() -> None:
    with _preparing:
        while before_first_use:
            before_first_use.pop()()


def building() -> bool:
    """Whether calls are being recorded."""
    return (not _eager or bool(scope.graphs)) and not scope.running and CURRENT.get() is None


def eager_is_enabled() -> bool:
    return _eager


def get_default_graph() -> Graph:
    """The graph of the innermost `as_default()` or `with Session()`, else the program's own."""
    return scope.graphs[-1] if scope.graphs else _implicit


def get_default_session() -> Any:
    """The session that `eval()` and `run()` use, or None."""
    return scope.sessions[-1] if scope.sessions else None


def reset_default_graph() -> None:
    """Gives the program a new, empty graph."""
    global _implicit
    if scope.graphs:
        raise AssertionError("reset_default_graph cannot be called within a graph's as_default() or a session")
    _implicit = Graph()


def disable_eager_execution(*_: Any, **__: Any) -> None:
    """From now on, the whole program builds its default graph."""
    global _eager
    _prepare()
    _eager = False


def enable_eager_execution(*_: Any, **__: Any) -> None:
    """Undoes `disable_eager_execution`."""
    global _eager
    _eager = True


def disable_v2_behavior(*_: Any, **__: Any) -> None:
    """`disable_eager_execution` and `disable_v2_tensorshape`."""
    disable_eager_execution()
    shapes.disable_v2_tensorshape()


def enable_v2_behavior(*_: Any, **__: Any) -> None:
    """Undoes `disable_v2_behavior`."""
    enable_eager_execution()
    shapes.enable_v2_tensorshape()


def set_random_seed(seed: int | None) -> None:
    """`tf.random.set_seed`. In a graph, every session then gives the same draws."""
    draws.set_seed(seed)
    if building():
        get_default_graph().seed = draws.global_seed()


def add_to_collection(name: Any, value: Any) -> None:
    """Adds to a list that the default graph keeps."""
    get_default_graph().add_to_collection(name, value)


def get_collection(key: Any) -> list[Any]:
    """What `add_to_collection` has added."""
    return get_default_graph().get_collection(key)
