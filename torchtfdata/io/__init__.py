"""`tf.io`."""

from torchtfdata.io import (
    delimited,
    encodings,
    features,
    gfile,
    parsing,
    pictures,
    protos,
    records,
    sparse_serialization,
    whole_files,
)
from torchtfdata.io.delimited import *  # noqa: F403
from torchtfdata.io.encodings import *  # noqa: F403
from torchtfdata.io.features import *  # noqa: F403
from torchtfdata.io.parsing import *  # noqa: F403
from torchtfdata.io.pictures import *  # noqa: F403
from torchtfdata.io.protos import *  # noqa: F403
from torchtfdata.io.records import *  # noqa: F403
from torchtfdata.io.sparse_serialization import *  # noqa: F403
from torchtfdata.io.whole_files import *  # noqa: F403

__all__ = ["gfile"]
__all__ += delimited.__all__
__all__ += encodings.__all__
__all__ += features.__all__
__all__ += parsing.__all__
__all__ += pictures.__all__
__all__ += protos.__all__
__all__ += records.__all__
__all__ += sparse_serialization.__all__
__all__ += whole_files.__all__
