"""`tf.config.experimental`."""

from torchtfdata._ops.runtime.devices import (
    get_visible_devices,
    list_logical_devices,
    list_physical_devices,
    set_memory_growth,
    set_visible_devices,
)
from torchtfdata._ops.runtime.settings import enable_op_determinism

__all__ = [
    "enable_op_determinism", "get_visible_devices", "list_logical_devices", "list_physical_devices",
    "set_memory_growth", "set_visible_devices",
]  # fmt: skip
