"""Settings of threads, of the graph compiler and of AutoGraph. None has anything to act on here."""

from typing import Any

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


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Has no effect: they always are."""


def functions_run_eagerly() -> bool:
    """True."""
    return True


def enable_op_determinism() -> None:
    """Has no effect: after `tf.random.set_seed`, a pipeline repeats itself already."""


def set_jit(enabled: Any) -> None:
    """Has no effect."""


def set_experimental_options(options: Any) -> None:
    """Has no effect."""


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Has no effect."""


def do_not_convert(func: Any = None) -> Any:
    """A decorator that leaves the function as it is."""
    return do_not_convert if func is None else func


def set_loop_options(
    parallel_iterations: Any = None,
    swap_memory: Any = None,
    maximum_iterations: Any = None,
    shape_invariants: Any = None,
) -> None:
    """Has no effect, and refuses `maximum_iterations`: a function cannot end the loop that calls it."""
    if maximum_iterations is not None:
        raise NotImplementedError("maximum_iterations is not offered here: put the limit in the loop's condition")
