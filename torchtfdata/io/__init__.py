"""`tf.io`."""

from torchtfdata._ops.csv import decoding as delimited
from torchtfdata._ops.csv.decoding import *  # noqa: F403
from torchtfdata._ops.io import (
    encodings,
    features,
    parsing,
    pictures,
    protos,
    records,
    sparse_serialization,
    whole_files,
)
from torchtfdata._ops.io.encodings import *  # noqa: F403
from torchtfdata._ops.io.features import *  # noqa: F403
from torchtfdata._ops.io.parsing import *  # noqa: F403
from torchtfdata._ops.io.pictures import *  # noqa: F403
from torchtfdata._ops.io.protos import *  # noqa: F403
from torchtfdata._ops.io.records import *  # noqa: F403
from torchtfdata._ops.io.sparse_serialization import *  # noqa: F403
from torchtfdata._ops.io.whole_files import *  # noqa: F403
from torchtfdata.io import gfile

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
