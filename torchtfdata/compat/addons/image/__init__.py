"""`tfa.image`."""

from torchtfdata.compat.addons.image import transform_ops, utils
from torchtfdata.compat.addons.image.erasing import cutout, random_cutout
from torchtfdata.compat.addons.image.flows import (
    dense_image_warp,
    interpolate_bilinear,
    interpolate_spline,
    sparse_image_warp,
)
from torchtfdata.compat.addons.image.levels import blend, equalize, sharpness
from torchtfdata.compat.addons.image.moving import translate, translate_xy, translations_to_projective_transforms
from torchtfdata.compat.addons.image.smoothing import gaussian_filter2d, mean_filter2d, median_filter2d
from torchtfdata.compat.addons.image.transform_ops import (
    angles_to_projective_transforms,
    compose_transforms,
    rotate,
    shear_x,
    shear_y,
    transform,
)
from torchtfdata.compat.addons.image.yiq import adjust_hsv_in_yiq, random_hsv_in_yiq

__all__ = [
    "adjust_hsv_in_yiq", "angles_to_projective_transforms", "blend", "compose_transforms", "cutout", "dense_image_warp",
    "equalize", "gaussian_filter2d", "interpolate_bilinear", "interpolate_spline", "mean_filter2d", "median_filter2d",
    "random_cutout", "random_hsv_in_yiq", "rotate", "sharpness", "shear_x", "shear_y", "sparse_image_warp", "transform",
    "transform_ops", "translate", "translate_xy", "translations_to_projective_transforms", "utils",
]  # fmt: skip
