"""`tf.keras.models`."""

from torchtfdata.keras import _missing
from torchtfdata.keras.layers.containers import Sequential

__all__ = ["Sequential"]
__getattr__ = _missing.refusal(__name__)
