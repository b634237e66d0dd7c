"""`tf.data.experimental`."""

from torchtfdata.data.iterators import Optional
from torchtfdata.data.options import AutoShardPolicy
from torchtfdata.runtime.stage import INFINITE as INFINITE_CARDINALITY
from torchtfdata.runtime.stage import UNKNOWN as UNKNOWN_CARDINALITY
from torchtfdata.runtime.threads import AUTOTUNE

__all__ = ["AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "AutoShardPolicy", "Optional"]
