"""`tf.distribute.cluster_resolver`."""

from __future__ import annotations

from typing import Any

from torchtfdata._values.errors import NotFoundError

__all__ = ["TPUClusterResolver"]


class TPUClusterResolver:
    """Finds no TPU, and asks no server for one. Its errors are those that scripts catch to fall back on the CPU.

    With no name, it raises ValueError. With one, such as "local", it raises the `tf.errors.NotFoundError` that
    TensorFlow raises a line later, when the TPU is initialised.
    """

    def __init__(self, tpu: Any = None, *args: Any, **kwargs: Any) -> None:
        remedy = "torchtfdata uses no TPU, so go on with tf.distribute.get_strategy()"
        raise NotFoundError(f"there is no TPU {tpu!r}: {remedy}") if tpu else ValueError(f"no TPU is named: {remedy}")

    @staticmethod
    def connect(tpu: Any = None, zone: str | None = None, project: str | None = None) -> TPUClusterResolver:
        return TPUClusterResolver(tpu, zone, project)
