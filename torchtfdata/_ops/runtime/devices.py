"""The devices, as TensorFlow lists them on a machine without accelerators."""

from __future__ import annotations

from typing import Any, NamedTuple

from torchtfdata._values.errors import NotFoundError


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The CPU alone: a pipeline takes no accelerator's memory until `Dataset.to` is called. Ask torch about GPUs."""
    return [PhysicalDevice("/physical_device:CPU:0", "CPU")] if device_type in (None, "CPU") else []


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The CPU alone."""
    return [LogicalDevice("/device:CPU:0", "CPU")] if device_type in (None, "CPU") else []


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The CPU alone."""
    return list_physical_devices(device_type)


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Has no effect. In particular it hides no GPU from torch."""


def set_memory_growth(device: Any, enable: bool) -> None:
    """Has no effect: no memory is reserved."""


def set_soft_device_placement(enabled: bool) -> None:
    """Has no effect: an operation runs where its input is."""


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
