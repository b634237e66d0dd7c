"""`tf.config.experimental`."""

from torchtfdata.config.devices import (
    get_visible_devices,
    list_logical_devices,
    list_physical_devices,
    set_memory_growth,
    set_visible_devices,
)

__all__ = [
    "enable_op_determinism", "get_visible_devices", "list_logical_devices", "list_physical_devices",
    "set_memory_growth", "set_visible_devices",
]  # fmt: skip


def enable_op_determinism() -> None:
    """Has no effect: after `tf.random.set_seed`, a pipeline repeats itself already."""
