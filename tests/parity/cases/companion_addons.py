"""The picture functions of TensorFlow Addons. Recording needs tensorflow-addons 0.23.0."""

import importlib
import importlib.util
import sys
from unittest import mock

import numpy as np


def image_of(tf):
    if tf.__name__ != "tensorflow":
        return importlib.import_module("torchtfdata.compat.addons.image")
    if "tensorflow_addons" not in sys.modules:  # The rest of the package needs an older Keras.
        sys.modules["tensorflow_addons"] = importlib.util.module_from_spec(importlib.util.find_spec("tensorflow_addons"))
        sys.modules["tensorflow_addons.utils.types"] = mock.MagicMock(TensorLike=object, Number=float, FloatTensorLike=float)
        importlib.import_module("tensorflow_addons.options").disable_custom_kernel()
    return importlib.import_module("tensorflow_addons.image")


def noise(*shape):
    return np.random.RandomState(0).randint(0, 256, shape).astype(np.uint8)


def unit(*shape):
    return np.random.RandomState(1).randint(0, 65, shape).astype(np.float32) / 64


def case_rotate(tf, tmp):
    rotate = image_of(tf).rotate
    return rotate(noise(4, 5), 0.4), rotate(noise(4, 5, 2), -2.0, fill_value=7), rotate(unit(2, 3, 4, 1), [0.3, 1.0], "BILINEAR", "reflect")


def case_translate(tf, tmp):
    image = image_of(tf)
    moved = [image.translate(unit(3, 4, 1), [1.5, -1], "bilinear", mode) for mode in ("constant", "wrap", "nearest")]
    return moved, image.translate(noise(2, 3, 3, 1), [[1, 0], [0, -1]]), image.translate_xy(noise(3, 3, 3), [1.0, -1.0], [1, 2, 3])


def case_shear(tf, tmp):
    return image_of(tf).shear_x(noise(3, 4, 3), 0.4, 128), image_of(tf).shear_y(noise(3, 4, 3), -0.4, [1, 2, 3])


def case_transforms(tf, tmp):
    image = image_of(tf)
    turns = image.angles_to_projective_transforms([0.3, -1.0], 4.0, 5.0)
    both = image.compose_transforms([turns, image.translations_to_projective_transforms([1, 2])])
    matrices = image.transform_ops.flat_transforms_to_matrices(both)
    warped = image.transform(unit(2, 4, 5, 1), both, "bilinear", output_shape=[2, 3])
    return both, matrices, image.transform_ops.matrices_to_flat_transforms(2 * matrices[0]), warped


def case_warps_in_a_map(tf, tmp):
    image = image_of(tf)

    def warp(picture, amount):
        sheared = image.utils.unwrap(image.transform(image.utils.wrap(picture), [1.0, amount, 0, 0, 1, 0, 0, 0]), 9)
        return image.translate(image.rotate(sheared, amount), [amount, 0])

    dataset = tf.data.Dataset.from_tensor_slices((noise(3, 3, 4, 3), [0.3, -0.8, 1.1])).map(warp)
    return dataset, dataset.element_spec.shape.as_list()


def case_warp_of_int8_raises(tf, tmp):
    return image_of(tf).rotate(np.zeros([2, 2], np.int8), 1.0)


def case_blend(tf, tmp):
    first, second = noise(2, 2, 3)
    return [image_of(tf).blend(first, second, factor) for factor in (0.0, 0.3, 1.0, 2.5, -1.0)]


def case_equalize(tf, tmp):
    equalize, large = image_of(tf).equalize, noise(2, 24, 24, 2) // 3
    return equalize(large)[:, 0, :6], equalize(noise(3, 4)), equalize(large[0].astype(np.float32))[0, :6], equalize(noise(5, 5, 1) // 32, bins=8)


def case_sharpness(tf, tmp):
    return [image_of(tf).sharpness(noise(4, 5, 2), factor) for factor in (0.0, 0.5, 1.9)]


def case_cutout(tf, tmp):
    image = image_of(tf)
    whole = image.random_cutout(noise(2, 3, 4, 1), 4, constant_values=5)
    return image.cutout(noise(1, 4, 4, 2), 2), image.cutout(unit(2, 4, 5, 1), (2, 4), [[1, 1], [3, 3]], 0.5), whole


def case_odd_cutout_raises(tf, tmp):
    return image_of(tf).cutout(noise(1, 4, 4, 1), 3)


def case_filters(tf, tmp):
    image = image_of(tf)
    options = [{}, {"filter_shape": (2, 3), "padding": "SYMMETRIC"}, {"filter_shape": 4, "padding": "CONSTANT", "constant_values": 1}]
    filters = image.mean_filter2d, image.median_filter2d, image.gaussian_filter2d
    whole = [each(noise(3, 4)) for each in filters]
    return [each(unit(4, 4, 1), **option) for each in filters for option in options], whole, image.gaussian_filter2d(unit(1, 3, 4, 2), 3, (0.5, 2.0))


def case_hsv_in_yiq(tf, tmp):
    image = image_of(tf)
    return image.adjust_hsv_in_yiq(unit(2, 2, 3), 0.4, 1.3, 0.8), image.random_hsv_in_yiq(unit(1, 2, 3), 0, 0.5, 0.5, 2, 2)


def case_dense_warp(tf, tmp):
    image = image_of(tf)
    points = [image.interpolate_bilinear(unit(2, 3, 4, 2), unit(2, 3, 2) * 6 - 1, indexing) for indexing in ("ij", "xy")]
    return image.dense_image_warp(unit(2, 3, 4, 1), unit(2, 3, 4, 2) * 4 - 2), points


def case_splines(tf, tmp):
    points, values, queries = (each.astype(np.float64) for each in (unit(2, 6, 2), unit(2, 6, 1) ** 2, 1 - unit(2, 3, 2)))
    return [image_of(tf).interpolate_spline(points, values, queries, order, weight) for order, weight in ((1, 0), (2, 0), (3, 0.1), (4, 0.1))]


def case_sparse_warp(tf, tmp):
    picture, source, target = (np.array(each, np.float64) for each in (unit(1, 4, 6, 1), [[[2, 2]]], [[[2, 3.5]]]))
    return [image_of(tf).sparse_image_warp(picture, source, target, num_boundary_points=count) for count in (1, 2)]
