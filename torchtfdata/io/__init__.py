"""`tf.io`."""

from torchtfdata.io import delimited, pictures, records
from torchtfdata.io.delimited import *  # noqa: F403
from torchtfdata.io.pictures import *  # noqa: F403
from torchtfdata.io.records import *  # noqa: F403

__all__: list[str] = []
__all__ += delimited.__all__
__all__ += pictures.__all__
__all__ += records.__all__
