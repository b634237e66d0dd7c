"""Strategies with one replica, which gets the whole dataset. `Dataset.distribute` splits data among ranks."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from torchtfdata._ops.arrays import ones_like
from torchtfdata._ops.math.reductions import reduce_sum


@dataclasses.dataclass(frozen=True)
class InputContext:
    """Which of several input pipelines a function is building. With PyTorch, each rank is one pipeline and one replica.

    >>> tf.distribute.InputContext(4, 1, num_replicas_in_sync=4).get_per_replica_batch_size(256)
    64
    """

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """One replica's share of a global batch, which must divide evenly."""
        if global_batch_size % self.num_replicas_in_sync:
            raise ValueError(
                f"a global batch of {global_batch_size} cannot be divided among {self.num_replicas_in_sync} replicas"
            )
        return global_batch_size // self.num_replicas_in_sync


@dataclasses.dataclass(frozen=True)
class ValueContext:
    """Which replica a function is making a value for."""

    replica_id_in_sync_group: int = 0
    num_replicas_in_sync: int = 1


class InputReplicationMode(enum.Enum):
    PER_WORKER = "PER_WORKER"
    PER_REPLICA = "PER_REPLICA"


@dataclasses.dataclass(frozen=True)
class InputOptions:
    """How elements reach the replicas' devices. One replica has no use for them."""

    experimental_fetch_to_device: bool | None = True
    experimental_replication_mode: InputReplicationMode = InputReplicationMode.PER_WORKER
    experimental_place_dataset_on_device: bool = False
    experimental_per_replica_buffer_size: int = 1


class ReduceOp(enum.Enum):
    SUM = "SUM"
    MEAN = "MEAN"


class Strategy:
    """What `get_strategy` returns. It knows nothing of torch's ranks: in each, it is the only replica."""

    num_replicas_in_sync = 1
    cluster_resolver = None

    @contextlib.contextmanager
    def scope(self) -> Iterator[Strategy]:
        token = _ENTERED.set(self)
        try:
            yield self
        finally:
            _ENTERED.reset(token)

    def experimental_distribute_dataset(self, dataset: Any, options: InputOptions | None = None) -> Any:
        return dataset

    def distribute_datasets_from_function(
        self, dataset_fn: Callable[[InputContext], Any], options: InputOptions | None = None
    ) -> Any:
        return dataset_fn(InputContext())

    experimental_distribute_datasets_from_function = distribute_datasets_from_function

    def experimental_distribute_values_from_function(self, value_fn: Callable[[ValueContext], Any]) -> Any:
        return value_fn(ValueContext())

    def experimental_local_results(self, value: Any) -> tuple[Any]:
        return (value,)

    def run(
        self, fn: Callable[..., Any], args: Any = (), kwargs: Mapping[str, Any] | None = None, options: Any = None
    ) -> Any:
        return fn(*args, **(kwargs or {}))

    def gather(self, value: Any, axis: int) -> Any:
        return value

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: Any) -> Any:
        """Over the one replica, and along `axis` unless that is None."""
        how = ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)
        if axis is None:
            return value
        total = reduce_sum(value, axis)
        return total if how is ReduceOp.SUM else total / reduce_sum(ones_like(value), axis)


class OneDeviceStrategy(Strategy):
    """One replica. As with `tf.device`, nothing is moved to the device; `Dataset.to` does that."""

    def __init__(self, device: str) -> None:
        pass


class MirroredStrategy(Strategy):
    """One replica, where TensorFlow would have one too: on the only device named, or with at most one GPU."""

    def __init__(self, devices: Sequence[Any] | None = None, cross_device_ops: Any = None) -> None:
        count = len(devices) if devices else torch.cuda.device_count()
        if count > 1:
            raise NotImplementedError(
                f"MirroredStrategy is offered for one device, not {count}. Start a process for each "
                "(torch.distributed), and let Dataset.distribute give each its share of the data."
            )


_DEFAULT = Strategy()
_ENTERED = contextvars.ContextVar("strategy", default=_DEFAULT)


def get_strategy() -> Strategy:
    """The strategy whose scope this is, or the default one.

    >>> tf.distribute.get_strategy().num_replicas_in_sync
    1
    """
    return _ENTERED.get()


def has_strategy() -> bool:
    """Whether this is the scope of a strategy other than the default one."""
    return get_strategy() is not _DEFAULT
