"""The devices, as TensorFlow lists them on a machine without accelerators."""

from __future__ import annotations

from typing import Any, NamedTuple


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
