"""`tf.config`: the calls with which scripts keep TensorFlow off the GPU and in bounds. None of them affects torch."""

from torchtfdata._ops.runtime.devices import (
    LogicalDevice,
    PhysicalDevice,
    get_visible_devices,
    list_logical_devices,
    list_physical_devices,
    set_soft_device_placement,
    set_visible_devices,
)
from torchtfdata._ops.runtime.settings import functions_run_eagerly, run_functions_eagerly
from torchtfdata._ops.runtime.settings import run_functions_eagerly as experimental_run_functions_eagerly
from torchtfdata.config import experimental, optimizer, threading

__all__ = [
    "LogicalDevice", "PhysicalDevice", "experimental", "experimental_run_functions_eagerly", "functions_run_eagerly",
    "get_visible_devices", "list_logical_devices", "list_physical_devices", "optimizer", "run_functions_eagerly",
    "set_soft_device_placement", "set_visible_devices", "threading",
]  # fmt: skip
