"""`tf.distribute`: what a dataset function is told about its place. `Dataset.distribute` splits data among ranks."""

from __future__ import annotations

import dataclasses

__all__ = ["InputContext"]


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
