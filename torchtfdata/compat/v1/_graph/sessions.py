"""`Session` and its kin."""

from __future__ import annotations

import collections
import contextlib
from contextvars import ContextVar
from typing import Any

import numpy as np

from torchtfdata._ops import arrays as ops
from torchtfdata._values import draws, nest
from torchtfdata._values.call import Call
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import is_tensor
from torchtfdata._values.errors import InvalidArgumentError, OutOfRangeError
from torchtfdata._values.memory import release_freed_memory
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata.compat.v1._graph import graphs
from torchtfdata.compat.v1._graph.graphs import Graph, GraphKeys, pushed, running, scope
from torchtfdata.compat.v1._graph.nodes import Node, Values, found_in, has_eager_values, needed_for
from torchtfdata.compat.v1._graph.placeholders import fed_value, unfed
from torchtfdata.compat.v1._graph.symbols import DatasetSymbol, Symbol
from torchtfdata.data.iterators import SparseTensorValue

RUNNING: ContextVar[Session] = ContextVar("torchtfdata_session")

_REMEDY = (
    "Call tf.compat.v1.disable_eager_execution() at the start of the program, or build everything within "
    "`with tf.Graph().as_default():`."
)


class RaggedTensorValue:
    """A ragged tensor as a session gives it, in NumPy arrays."""

    def __init__(self, values: Any, row_splits: np.ndarray) -> None:
        self.values, self.row_splits = values, row_splits

    @property
    def flat_values(self) -> np.ndarray:
        return getattr(self.values, "flat_values", self.values)

    def to_list(self) -> list[Any]:
        items = self.values.to_list() if isinstance(self.values, RaggedTensorValue) else self.values.tolist()
        return [items[start:end] for start, end in zip(self.row_splits, self.row_splits[1:])]


def _fetched(value: Any) -> Any:
    if isinstance(value, SparseTensor):
        return SparseTensorValue(*map(_fetched, (value.indices, value.values, value.dense_shape)))
    if isinstance(value, RaggedTensor):
        return RaggedTensorValue(_fetched(value.values), _fetched(value.row_splits))
    return publish(value).numpy() if is_tensor(value) else value


class Session:
    """Runs a graph, and keeps the state of its iterators. Within `with`, it and its graph are the defaults.

    >>> v1 = tf.compat.v1
    >>> with v1.Graph().as_default(), v1.Session() as session:
    ...     end = v1.placeholder(tf.int64, [])
    ...     iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(end).batch(9))
    ...     session.run(iterator.initializer, {end: 3})
    ...     session.run(iterator.get_next())
    array([0, 1, 2])

    Args:
        target: Must be empty: there are no servers.
        graph: By default, the default graph.
        config: Has no effect, as it places operations and sizes thread pools.
    """

    def __init__(self, target: str = "", graph: Graph | None = None, *config: Any, **configs: Any) -> None:
        if target:
            raise NotImplementedError(f"a session runs in its own process, so target must be empty, not {target!r}")
        self.graph = graph or graphs.get_default_graph()
        self._closed = False
        self._defaults = contextlib.ExitStack()
        self._iterators: dict[Any, Any] = {}
        self._turns: collections.Counter[int] = collections.Counter()
        with running():
            self._key = draws.next_key()

    def run(self, fetches: Any, feed_dict: Any = None) -> Any:
        """The values of a nest of tensors, in NumPy, and None for each operation. They share one run of the graph."""
        if self._closed:
            raise RuntimeError("the session is closed")
        fetches = nest.map_leaves(self._resolved, fetches, lists=True)
        with running():
            values = {}
            for keys, given in (feed_dict or {}).items():
                for key, value in zip(nest.flatten(keys), nest.flatten_up_to(keys, given)):
                    symbol = self._resolved(key)
                    values[symbol] = fed_value(symbol, value)
            filled = self._computed(fetches, values)
            return nest.map_leaves(_fetched, filled, lists=True)

    def _resolved(self, item: Any) -> Any:
        if isinstance(item, str):
            return self.graph.get_tensor_by_name(item) if ":" in item else self.graph.get_operation_by_name(item)
        if isinstance(item, Symbol) and item.graph is not self.graph:
            raise ValueError(f"{item!r} does not belong to the session's graph")
        if isinstance(item, DatasetSymbol) or not (item is None or isinstance(item, Symbol) or is_tensor(item)):
            remedy = f" {_REMEDY}" if callable(item) else ""  # An eager iterator's initializer
            raise TypeError(f"a session takes tensors and operations, not {type(item).__name__}.{remedy}")
        return item

    def _computed(self, fetches: Any, values: Values) -> Any:
        nodes = needed_for(found_in(fetches, Symbol), values)
        for node in nodes:  # Before any iterator has moved.
            if node.function is unfed:
                raise InvalidArgumentError(f"the placeholder {node.result.name} needs a value in feed_dict")
        self._refuse_stale_values(fetches, nodes)
        token = RUNNING.set(self)
        try:
            for node in nodes:
                with running(self._next_call(node)):
                    node.run(values)
        finally:
            RUNNING.reset(token)
        return nest.map_leaves(lambda leaf: values[leaf] if isinstance(leaf, Symbol) else leaf, fetches, lists=True)

    def _refuse_stale_values(self, fetches: Any, nodes: list[Node]) -> None:
        if not graphs.eager_is_enabled():
            return
        if has_eager_values(self.graph, fetches) or any(node.holds_eager_values for node in nodes):
            if self.graph._ran_on_eager_values:
                raise RuntimeError(
                    "this run uses a tensor that was computed outside the graph, so it would be the same in every "
                    f"run, even if it came from get_next() or a random draw. {_REMEDY}"
                )
            self.graph._ran_on_eager_values = True

    def _next_call(self, node: Node) -> Call:
        """A node draws anew in each turn. A graph's seed fixes the sequence, and gives a dataset one order."""
        self._turns[node.number] += node.seed is None or not isinstance(node.result, DatasetSymbol)
        turn = draws.fold(0, self._turns[node.number])
        key = self._key if node.seed is None else draws.seeded_key(node.seed, None)
        return Call(turn, draws.fold(draws.fold(key, node.number), turn), node.seed)

    def as_default(self) -> contextlib.AbstractContextManager[Session]:
        """Within it, `eval()` and `run()` use this session."""
        return pushed(scope.sessions, self)

    def close(self) -> None:
        self._closed = True
        self._iterators.clear()
        release_freed_memory()

    def __enter__(self) -> Any:
        self._defaults.enter_context(self.graph.as_default())
        return self._defaults.enter_context(self.as_default())

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        self._defaults.close()
        self.close()


class InteractiveSession(Session):
    """A session that is the default until it is closed, and so is its `graph`, if one is given."""

    def __init__(self, target: str = "", graph: Graph | None = None, *config: Any, **configs: Any) -> None:
        super().__init__(target, graph)
        if graph is not None:
            self._defaults.enter_context(graph.as_default())
        self._defaults.enter_context(self.as_default())

    def close(self) -> None:
        self._defaults.close()
        super().close()


def tables_initializer(name: str = "init_all_tables", *_: Any, **__: Any) -> Any:
    """Runs the collection `GraphKeys.TABLE_INITIALIZERS`. Tables themselves are ready when they are made."""
    return ops.group(*graphs.get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


class MonitoredSession(Session):
    """A session that runs `tables_initializer`, and whose `with` block ends quietly at an `OutOfRangeError`."""

    def __init__(self, session_creator: None = None, hooks: Any = None, stop_grace_period_secs: Any = 120) -> None:
        if session_creator is not None or hooks:
            raise NotImplementedError("hooks and session creators serve training, which moves to PyTorch itself")
        super().__init__()
        self.run(self.graph.get_collection(GraphKeys.TABLE_INITIALIZERS))
        self.graph.finalize()

    def should_stop(self) -> bool:
        return self._closed

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        super().__exit__(kind, error, traceback)
        return isinstance(error, (OutOfRangeError, StopIteration))


def MonitoredTrainingSession(*, config: Any = None, **training: Any) -> MonitoredSession:
    """A `MonitoredSession`. It has no hooks, checkpoints or summaries."""
    if given := [name for name, value in training.items() if value]:
        raise NotImplementedError(f"{given[0]} serves training, which moves to PyTorch itself")
    return MonitoredSession()


SingularMonitoredSession = MonitoredTrainingSession


class ConfigProto:
    """Takes a session's settings. They have no effect."""

    def __init__(self, **settings: Any) -> None:
        vars(self).update({name: value for name, value in settings.items() if value is not None})

    def __getattr__(self, name: str) -> Any:
        if name != "device_count" and not name.endswith(("_options", "experimental")):
            raise AttributeError(f"the setting {name} has not been given")
        return vars(self).setdefault(name, {} if name == "device_count" else ConfigProto())
