"""`tf.keras.models`."""

from torchtfdata.keras.layers.containers import Sequential

__all__ = ["Sequential"]
