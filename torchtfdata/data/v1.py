"""What `tf.compat.v1.data` has besides `tf.data`, and the graph-mode names that old pipelines lean on."""

from __future__ import annotations

from typing import Any, NoReturn

from torchtfdata.data.v1_iterators import (
    Iterator,
    get_output_classes,
    get_output_shapes,
    get_output_types,
    make_initializable_iterator,
    make_one_shot_iterator,
)

__all__ = [
    "Iterator", "Session", "get_output_classes", "get_output_shapes", "get_output_types",
    "make_initializable_iterator", "make_one_shot_iterator", "placeholder",
]  # fmt: skip

_SEE = 'See "TensorFlow 1 iterators" in docs/datasets.md.'


class Session:
    """Not offered: nothing here builds a graph."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "there is no Session, as everything runs at once: call iterator.initializer() and iterator.get_next() "
            f"where the session ran them. {_SEE}"
        )


def placeholder(*args: Any, **kwargs: Any) -> NoReturn:
    """Not offered: nothing here builds a graph."""
    raise NotImplementedError(
        f"there is no placeholder, as everything runs at once: build the dataset from the values themselves. {_SEE}"
    )
