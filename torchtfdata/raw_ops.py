"""`tf.raw_ops`: the projective warp, for which TensorFlow has no other public name. RandAugment code calls it."""

from torchtfdata._ops.image.projective import ImageProjectiveTransformV2, ImageProjectiveTransformV3

__all__ = ["ImageProjectiveTransformV2", "ImageProjectiveTransformV3"]
