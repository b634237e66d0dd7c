"""`tf.keras.ops`: functions with NumPy's arguments and Keras's dtypes."""

from torchtfdata.keras.ops import _arrays, _core, _elementwise, _reductions, _spectra, image, linalg, nn
from torchtfdata.keras.ops._arrays import *  # noqa: F403
from torchtfdata.keras.ops._core import *  # noqa: F403
from torchtfdata.keras.ops._elementwise import *  # noqa: F403
from torchtfdata.keras.ops._reductions import *  # noqa: F403
from torchtfdata.keras.ops._spectra import *  # noqa: F403
from torchtfdata.keras.ops.linalg import *  # noqa: F403
from torchtfdata.keras.ops.nn import *  # noqa: F403

__all__ = ["image", "linalg", "nn"]
__all__ += _arrays.__all__
__all__ += _core.__all__
__all__ += _elementwise.__all__
__all__ += _reductions.__all__
__all__ += _spectra.__all__
__all__ += linalg.__all__
__all__ += nn.__all__
