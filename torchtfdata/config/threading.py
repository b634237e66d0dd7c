"""`tf.config.threading`. The numbers are only kept: operations use torch's threads, which the model uses too."""

__all__ = [
    "get_inter_op_parallelism_threads", "get_intra_op_parallelism_threads", "set_inter_op_parallelism_threads",
    "set_intra_op_parallelism_threads",
]  # fmt: skip

_threads = {"inter": 0, "intra": 0}


def get_inter_op_parallelism_threads() -> int:
    """The number last set, or 0."""
    return _threads["inter"]


def get_intra_op_parallelism_threads() -> int:
    """The number last set, or 0."""
    return _threads["intra"]


def set_inter_op_parallelism_threads(num_threads: int) -> None:
    """Keeps the number. A map's threads follow its `num_parallel_calls`."""
    _threads["inter"] = num_threads


def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """Keeps the number. `torch.set_num_threads` sets the threads within an operation."""
    _threads["intra"] = num_threads
