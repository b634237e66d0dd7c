"""The rotations of TensorFlow Graphics. Recording needs tensorflow-graphics 2021.12.3."""

import importlib

import numpy as np

# They reach each way of making a quaternion from a matrix.
ANGLES = np.array([[0, 0, 0], [0.3, -0.7, 1.9], [3, 0.1, 0.2], [3, 0.2, 2.9], [0.1, 0.2, -3], [-2, 1.5, 1]], np.float32)
POINTS = np.array([[1, 2, 3], [0.5, 0, -1]], np.float32)[:, None]


def forms_of(tf):
    package = "tensorflow_graphics" if tf.__name__ == "tensorflow" else "torchtfdata.compat.graphics"
    return importlib.import_module(f"{package}.geometry.transformation")


def case_from_euler(tf, tmp):
    forms = forms_of(tf)
    return [form.from_euler(ANGLES) for form in (forms.quaternion, forms.rotation_matrix_3d, forms.axis_angle)], forms.euler.inverse(ANGLES)


def case_from_quaternion(tf, tmp):
    forms = forms_of(tf)
    return [form.from_quaternion(forms.quaternion.from_euler(ANGLES)) for form in (forms.euler, forms.rotation_matrix_3d, forms.axis_angle)]


def case_from_rotation_matrix(tf, tmp):
    forms = forms_of(tf)
    matrices = forms.rotation_matrix_3d.from_euler(ANGLES.astype(np.float64).reshape(2, 3, 3))
    return [form.from_rotation_matrix(matrices) for form in (forms.euler, forms.quaternion, forms.axis_angle)]


def case_from_axis_angle(tf, tmp):
    forms = forms_of(tf)
    pair = forms.axis_angle.from_euler(ANGLES)
    others = forms.axis_angle.rotate(POINTS, *pair), forms.axis_angle.inverse(*pair), forms.axis_angle.is_normalized(*pair)
    return [form.from_axis_angle(*pair) for form in (forms.euler, forms.quaternion, forms.rotation_matrix_3d)], others


def case_gimbal_lock(tf, tmp):
    forms, locked = forms_of(tf), np.array([[0.3, np.pi / 2, 0.5], [0.3, -np.pi / 2, 0.5]], np.float32)
    return forms.euler.from_rotation_matrix(forms.rotation_matrix_3d.from_euler(locked)), forms.euler.from_quaternion(forms.quaternion.from_euler(locked))


def case_quaternions_that_are_not_unit(tf, tmp):
    forms, given = forms_of(tf), [[0.0, 0, 0, 0], [0.1, 0.2, 0.3, 0.5]]
    quaternion = forms.quaternion
    return forms.euler.from_quaternion(given), quaternion.inverse(given), quaternion.normalize(given), quaternion.is_normalized(given)


def case_quaternion_arithmetic(tf, tmp):
    quaternion = forms_of(tf).quaternion
    turns = quaternion.from_euler(ANGLES)
    between = quaternion.between_two_vectors_3d([[1.0, 2, 3], [2, 0, 0], [0, 0, 1]], [[0.0, 1, 0], [-1, 0, 0], [0, 0, -3]])
    angles = quaternion.relative_angle(turns[1:], turns[0])
    return quaternion.multiply(turns, turns[1]), quaternion.conjugate(turns), quaternion.rotate(POINTS, turns), between, angles


def case_matrices(tf, tmp):
    forms = forms_of(tf)
    pairs = [(form, form.from_euler(ANGLES[:3, :n]), m) for form, n, m in ((forms.rotation_matrix_3d, 3, 3), (forms.rotation_matrix_2d, 1, 2))]
    return [(form.inverse(turns), form.rotate(POINTS[..., :m], turns), form.is_valid(turns), form.is_valid(turns * 1.01)) for form, turns, m in pairs]


def case_relative_poses_in_a_map(tf, tmp):
    forms = forms_of(tf)

    def relative(angles):
        turns = forms.rotation_matrix_3d.from_euler(angles)
        between = tf.matmul(turns[1:], forms.rotation_matrix_3d.inverse(turns[:-1]))
        return forms.euler.from_rotation_matrix(between), forms.quaternion.from_rotation_matrix(between)

    return tf.data.Dataset.from_tensor_slices(ANGLES.reshape(2, 3, 3)).map(relative)


def case_wrong_size_raises(tf, tmp):
    return forms_of(tf).euler.from_quaternion(ANGLES)


def case_batches_that_do_not_broadcast_raises(tf, tmp):
    return forms_of(tf).quaternion.multiply(np.ones([2, 4], np.float32), np.ones([3, 4], np.float32))
