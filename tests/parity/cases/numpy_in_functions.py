"""NumPy code on the tensors that functions get and return."""

import numpy as np


def case_numpy_gives_a_copy(tf, tmp):
    def cut_out(x):
        array = x.numpy()
        array[:2] = 0
        return array

    rows = tf.data.Dataset.from_tensor_slices([[1.0, 2, 3]])
    return rows.map(lambda x: (tf.py_function(cut_out, [x], tf.float32), x))


def case_numpy_function_may_change_its_argument(tf, tmp):
    def doubled(array):
        array *= 2
        return array

    x = tf.constant([1.0, 2])
    return tf.data.Dataset.range(2).map(lambda _: tf.numpy_function(doubled, [x + 0], tf.float32)).take(1), x


def case_a_generator_edits_copies(tf, tmp):
    base = tf.zeros([3])

    def rows():
        for i in range(3):
            array = base.numpy()
            array[i] = 1
            yield array

    return tf.data.Dataset.from_generator(rows, tf.float32)


def case_reductions_in_py_function(tf, tmp):
    def summary(x):
        return np.mean(x), np.std(x), np.max(x), np.sum(x, axis=0), np.float32(np.any(x > 2))

    rows = tf.data.Dataset.from_tensor_slices([[1.0, 2, 3], [0, 1, 0]])
    return rows.map(lambda x: tf.py_function(summary, [x], [tf.float32] * 5))


def case_numpy_functions_give_arrays(tf, tmp):
    x = tf.constant([[1.0, 2], [3, 4]])
    results = [np.transpose(x), np.argmax(x, 1), np.clip(x, a_min=x[0], a_max=3), np.stack([x, x]), np.cumsum(x)]
    return results, [type(result).__name__ for result in results], np.size(x), np.ndim(x)
