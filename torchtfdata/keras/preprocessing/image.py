"""`tf.keras.preprocessing.image`."""

from torchtfdata.keras import _missing
from torchtfdata.keras.layers.sizing import smart_resize

__all__ = ["smart_resize"]
__getattr__ = _missing.refusal(__name__)
