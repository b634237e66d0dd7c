"""`tf.distribute`, as input code uses it on a machine with no accelerator."""

from torchtfdata._ops.runtime.strategy import (
    InputContext,
    InputOptions,
    InputReplicationMode,
    MirroredStrategy,
    OneDeviceStrategy,
    ReduceOp,
    Strategy,
    get_strategy,
    has_strategy,
)
from torchtfdata.distribute import cluster_resolver

__all__ = [
    "InputContext", "InputOptions", "InputReplicationMode", "MirroredStrategy", "OneDeviceStrategy", "ReduceOp",
    "Strategy", "cluster_resolver", "get_strategy", "has_strategy",
]  # fmt: skip
