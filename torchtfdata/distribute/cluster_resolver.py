"""`tf.distribute.cluster_resolver`."""

from torchtfdata._ops.runtime.devices import TPUClusterResolver

__all__ = ["TPUClusterResolver"]
