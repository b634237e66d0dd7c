"""The conversions between rotations of TensorFlow Graphics, which is `tensorflow_graphics` under the alias."""

import sys

from torchtfdata._names import namespaces
from torchtfdata.compat.graphics import geometry

__all__ = ["geometry"]

namespaces.adopt(sys.modules[__name__])
