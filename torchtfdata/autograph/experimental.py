"""`tf.autograph.experimental`."""

from typing import Any

__all__ = ["do_not_convert", "set_loop_options"]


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
