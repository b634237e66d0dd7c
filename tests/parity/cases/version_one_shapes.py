"""TensorFlow 1's `Dimension`, and a tensor's `op`."""

import contextlib

import numpy as np


@contextlib.contextmanager
def old_shapes(tf):
    tf.compat.v1.disable_v2_tensorshape()
    try:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            yield tf.compat.v1, session
    finally:
        tf.compat.v1.enable_v2_tensorshape()


def case_dims_have_values(tf, tmp):
    shape = tf.TensorShape([None, 3])
    rows = tf.data.Dataset.from_tensor_slices(np.ones((4, 2, 3), "f"))
    flat = rows.map(lambda x: tf.reshape(x, [x.shape.dims[0].value * x.get_shape().dims[1].value]))
    return [size.value for size in shape.dims], tf.TensorShape(shape.dims).as_list(), hasattr(shape[1], "value"), flat


def case_dimensions(tf, tmp):
    known, unknown = tf.compat.v1.Dimension(6), tf.compat.v1.Dimension(None)
    results = known + 1, 2 * known, known // 4, known % 4, known * known, known + unknown, unknown * 2, 9 - unknown
    return (
        [result.value for result in results],
        [known == 6, unknown == 6, known < 7, unknown < 7, bool(unknown), unknown.is_compatible_with(2)],
        [unknown.merge_with(known).value, tf.compat.dimension_value(unknown), repr(known), int(known)],
    )


def case_an_unknown_dimension_is_no_number_raises(tf, tmp):
    return int(tf.compat.v1.Dimension(None))


def case_sizes_of_a_graphs_tensors(tf, tmp):
    with old_shapes(tf) as (v1, session):
        x = v1.placeholder(tf.float32, [None, 2, 3])
        like = v1.placeholder(tf.float32, [x.shape[0], x.shape[2]])
        flat = v1.reshape(x, [-1, x.shape[1] * x.get_shape()[-1].value])
        sizes = [size.value for size in x.shape], x.shape[0].value, like.shape.as_list(), flat.shape.as_list()
        return sizes, v1.placeholder(tf.int32).shape[0].value, session.run(flat, {x: np.ones((1, 2, 3))})


def case_sizes_in_a_map_function(tf, tmp):
    def halves(x):
        height, width = x.shape
        left = x[:, : width.value // 2]
        return tf.reshape(left, [height * (width // 2)]), tf.zeros([x.shape[0]]), tf.one_hot(1, x.shape[1].value)

    with old_shapes(tf) as (v1, session):
        rows = v1.data.Dataset.from_tensor_slices(np.arange(48).reshape(6, 2, 4)).map(halves).batch(6)
        return session.run(v1.data.make_one_shot_iterator(rows).get_next())


def case_the_operation_of_a_tensor(tf, tmp):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        step = v1.data.make_one_shot_iterator(v1.data.Dataset.range(9)).get_next()
        skipped = session.run([step.op, v1.group(step.op)]), step.op.run()
        with v1.control_dependencies([step.op]):
            after = v1.identity(v1.placeholder_with_default(7, [], name="seven"), name="after")
        return skipped, after.op.name, after.name, session.run(after), session.run(step)
