"""Where the layers were before TensorFlow 2.6."""

from torchtfdata.keras import _missing
from torchtfdata.keras.layers._offered import *  # noqa: F403
from torchtfdata.keras.layers._offered import __all__ as __all__

__getattr__ = _missing.refusal(__name__)
