"""`tf.keras.layers.experimental`."""

from torchtfdata.keras import _missing
from torchtfdata.keras.layers.experimental import preprocessing

__all__ = ["preprocessing"]
__getattr__ = _missing.refusal(__name__)
