"""`tf.data.experimental.service`. Its workers are those of `workers(on="ray")`, and Ray is its dispatcher."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._pipeline.engine import actors
from torchtfdata._pipeline.stages.copies import Copies
from torchtfdata._pipeline.stages.sources import Range
from torchtfdata.data.dataset import Dataset

__all__ = ["ShardingPolicy", "distribute"]


class ShardingPolicy(enum.IntEnum):
    """With `OFF`, each worker gives the whole dataset. With the others, each element comes once."""

    OFF = 0
    DYNAMIC = 1
    FILE = 2
    DATA = 3
    FILE_OR_DATA = 4
    HINT = 5


_MODES = {"parallel_epochs": ShardingPolicy.OFF, "distributed_epoch": ShardingPolicy.DYNAMIC}


def distribute(
    processing_mode: str | ShardingPolicy,
    service: str | tuple[str, str],
    job_name: str | None = None,
    consumer_index: int | None = None,
    num_consumers: int | None = None,
    max_outstanding_requests: int | None = None,
    data_transfer_protocol: str | None = None,
    compression: str | None = "AUTO",
    cross_trainer_cache: Any = None,
    target_workers: str = "AUTO",
) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: runs what precedes it on Ray, with a worker for each CPU of this rank's share.

    Args:
        processing_mode: "distributed_epoch" gives each element once, and "parallel_epochs" once for each worker.
        service: "auto" or "ray://host:port", which this process joins unless it has called `ray.init`. After that
            call, the cluster's own "host:port" will do.
        job_name: If given, the ranks of the default process group divide the elements.
        consumer_index: With `num_consumers`, takes the place of the process group. Each gets as many elements.
        num_consumers: The number of processes that read the job.
        max_outstanding_requests: Limits what is in flight, to no less than one chunk of elements for each worker.
        data_transfer_protocol: Has no effect, nor have `compression` and `target_workers`.
        cross_trainer_cache: Is not offered.
    """
    policy = processing_mode if isinstance(processing_mode, ShardingPolicy) else _MODES.get(str(processing_mode))
    if policy is None:
        raise ValueError(f"processing_mode must be a ShardingPolicy or one of {list(_MODES)}, not {processing_mode!r}")
    if job_name is not None and not (isinstance(job_name, str) and job_name):
        raise ValueError(f"job_name must be a string that is not empty, but is {job_name!r}")
    if (consumer_index is None) != (num_consumers is None) or (num_consumers is not None and job_name is None):
        raise ValueError("consumer_index and num_consumers need each other, and a job_name")
    if compression not in ("AUTO", "SNAPPY", None):
        raise ValueError(f'compression must be "AUTO", "SNAPPY" or None, but is {compression!r}')
    if cross_trainer_cache is not None:
        raise NotImplementedError("cross_trainer_cache is not offered: let the trainers read one ds.cache(filename)")
    address = _ray_address(service)

    def on_ray(dataset: Dataset) -> Dataset:
        ray = actors.import_ray()
        if not ray.is_initialized() and (address == "auto" or address.startswith("ray://")):
            ray.init(address)
        size = actors.own_share_of_cluster()
        if num_consumers is not None:
            dataset = dataset.distribute("drop", rank=consumer_index, world_size=num_consumers)
        elif job_name is not None:
            dataset = dataset.distribute("keep")
        if policy is ShardingPolicy.OFF:
            dataset = Dataset(Copies(Range(0, size, 1), dataset._stage))
        room = max_outstanding_requests if max_outstanding_requests not in (None, AUTOTUNE) else 2 * size
        return dataset.workers(size, "ray", prefetch_factor=max(1, int(room or 0) // size))

    return on_ray


def _ray_address(service: Any) -> str:
    address = "://".join(service) if isinstance(service, tuple) else service
    if not isinstance(address, str) or not address:
        raise ValueError(f"service must be an address, or a protocol and an address, but is {service!r}")
    if "://" in address and not address.startswith("ray://"):
        raise NotImplementedError(f"{address} is not a Ray address: start a Ray cluster, and give its address")
    return address
