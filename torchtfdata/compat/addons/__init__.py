"""The picture functions of TensorFlow Addons, which is `tensorflow_addons` under the alias."""

import sys

from torchtfdata._names import namespaces
from torchtfdata.compat.addons import image

__all__ = ["image"]

__version__ = "0.23.0"

namespaces.adopt(sys.modules[__name__])
