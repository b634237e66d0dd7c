"""`tf.config`: the calls with which scripts keep TensorFlow off the GPU and in bounds. None of them affects torch."""

from torchtfdata.config import experimental, optimizer, threading
from torchtfdata.config.devices import (
    LogicalDevice,
    PhysicalDevice,
    get_visible_devices,
    list_logical_devices,
    list_physical_devices,
    set_soft_device_placement,
    set_visible_devices,
)

__all__ = [
    "LogicalDevice", "PhysicalDevice", "experimental", "experimental_run_functions_eagerly", "functions_run_eagerly",
    "get_visible_devices", "list_logical_devices", "list_physical_devices", "optimizer", "run_functions_eagerly",
    "set_soft_device_placement", "set_visible_devices", "threading",
]  # fmt: skip


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Has no effect: they always are."""


def functions_run_eagerly() -> bool:
    """True."""
    return True


experimental_run_functions_eagerly = run_functions_eagerly
