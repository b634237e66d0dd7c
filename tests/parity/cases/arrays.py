"""Array and control-flow behaviour that generated calls showed to be easy to get wrong."""

import collections

import numpy as np

GRID = [[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]]


def in_map(tf, function):
    """What a function with no arguments gives when TensorFlow traces it."""
    return tf.data.Dataset.range(1).map(lambda _: function())


def case_numpy_values_in_lists_are_read_as_python_numbers(tf, tmp):
    lists = (
        [np.int64(1)], [np.uint8([1, 2])], [np.uint64([3])], [np.int64(2**40)], [np.float64([1]), np.float32([2])], [np.float16(1), 2.5],
        [1.5, np.float64(1)], [np.int64(1), np.float64(1)], [np.True_], [np.zeros(0, np.int64)],
    )
    return [tf.constant(value) for value in lists], tf.stack([np.int64([1]), np.int64([2])]), tf.stack([np.int64([1])], 1), tf.stack([np.int64(1)], -1)


def case_tensors_in_lists_are_cast_to_the_dtype(tf, tmp):
    a, b = tf.constant(1), tf.constant(2, tf.int64)
    return tf.convert_to_tensor([a, b], tf.int64), tf.convert_to_tensor([[a, 1]], tf.float32)


def case_tensors_of_two_dtypes_in_a_list_raises(tf, tmp):
    return tf.convert_to_tensor([tf.constant(1), tf.constant(2, tf.int64)])


def case_conversions(tf, tmp):
    return (
        tf.constant([2**64 - 1, 0], tf.uint64), tf.convert_to_tensor(tf.TensorShape([])), tf.convert_to_tensor([True], dtype_hint=tf.uint8),
        tf.convert_to_tensor([True], dtype_hint=tf.float64), tf.concat([[1.5], np.float64([2])], 0), tf.cast(0.1, tf.float64),
    )


def case_saturate_cast(tf, tmp):
    return (
        tf.saturate_cast([3e9, -3e9], tf.int32), tf.saturate_cast([np.inf, -np.inf], tf.float32), tf.saturate_cast([-1, 70000], tf.uint16),
        tf.saturate_cast(np.float64([1e300]), tf.float16),
    )


def case_indexing(tf, tmp):
    x = tf.constant(GRID)
    return x[[0, -1]], x[None, ::-2, ..., 3:0:-1], x[5:, 0], tf.strided_slice(x, [1, 0, 0], [0, 0, 2], shrink_axis_mask=1, new_axis_mask=2)


def case_a_step_of_zero_raises(tf, tmp):
    return tf.range(3)[::0]


def case_reshape_with_zero_and_minus_one(tf, tmp):
    return tf.reshape(tf.zeros([0, 6]), [0, -1, 2]), tf.reshape(tf.zeros([0, 6]), [-1, 3])


def case_meshgrid_of_one_vector_twice(tf, tmp):
    steps = tf.range(2)
    return tf.meshgrid(steps, steps, steps)


def case_static_broadcast(tf, tmp):
    return tf.broadcast_static_shape(tf.TensorShape([None, None, None]), tf.TensorShape([2, 0, 1, 3])).as_list()


def case_bad_indices_can_be_ignored(tf, tmp):
    return tf.gather_nd(GRID, [[9], [1]], bad_indices_policy="IGNORE"), tf.scatter_nd([[9], [1]], [1, 2], [3], bad_indices_policy="IGNORE")


def case_scatter_and_stitch(tf, tmp):
    return (
        tf.tensor_scatter_nd_update(["a", "b"], [[0], [0]], ["x", "y"]), tf.tensor_scatter_nd_max([1, 5], [[0], [1], [0]], [3, 2, 4]),
        tf.dynamic_partition(GRID, [1, 0, 1], 3), tf.dynamic_stitch([[2, 0], 1], [["c", "a"], "b"]),
    )


def case_blocks_and_bins(tf, tmp):
    blocks = tf.space_to_batch([GRID], [2, 2], [[0, 1], [0, 0]])
    return (
        blocks, tf.batch_to_space(blocks, [2, 2], [[0, 1], [0, 0]]), tf.histogram_fixed_width([-1.0, 0.5, 2.0, 9.0], [0.0, 4.0], 4),
        tf.histogram_fixed_width_bins([-1.0, 2.0, 9.0], [0.0, 4.0], 4), tf.unravel_index([5, 2], [2, 3]), tf.reverse_sequence(GRID, [2, 0, 4], 1),
    )


def case_ragged_arguments(tf, tmp):
    rows = tf.ragged.constant([[1, 0], [], [2]])
    return tf.shape(rows)[0], tf.size(rows), tf.one_hot(rows, 3), tf.where(rows > 0, 1.5, 0.0), tf.tile(rows, [1, 2]), tf.map_fn(lambda row: row[::-1], rows)


def case_map_fn_to_ragged(tf, tmp):
    return tf.map_fn(tf.range, tf.constant([2, 0]), fn_output_signature=tf.RaggedTensorSpec([None], tf.int32, 0))


def case_map_fn_of_no_rows_in_a_map(tf, tmp):
    return tf.data.Dataset.range(2).map(lambda n: tf.map_fn(lambda i: tf.fill([3], i), tf.range(n)))


def case_case_without_a_true_predicate_raises(tf, tmp):
    return tf.case([(tf.constant(False), lambda: 1)])


def case_case_unpacks_one_result(tf, tmp):
    yes, one = tf.constant(True), lambda: [tf.constant(1)]
    return tf.case([(yes, one)]), tf.case([(yes, one)], one), tf.case([(yes, one)], one, strict=True)


def case_loops(tf, tmp):
    State = collections.namedtuple("State", "i total")
    return (
        tf.while_loop(lambda i: i < 1, lambda i: (i + 1,), [tf.constant(0)]), tf.while_loop(lambda s: True, lambda s: [State(s.i + 1, s.total + s.i)], [State(0, 0)], maximum_iterations=4),
        tf.scan(lambda a, x: (a[1], a[0] + x), tf.range(4), (0, 1), reverse=True), tf.foldr(lambda a, x: a * 10 + x, tf.range(4)),
    )


def case_tensor_array(tf, tmp):
    array = tf.TensorArray(tf.int32, 3, infer_shape=False)
    return array.split(tf.range(4), [1, 0, 3]).concat(), tf.TensorArray(tf.float32, 3).write(1, [2.0]).stack()


def case_tensor_array_never_written_has_the_traced_shape(tf, tmp):
    def positives(row):
        found, count = tf.TensorArray(tf.float32, 1, dynamic_size=True), 0
        for i in tf.range(3):
            if row[i] > 0:
                found = found.write(count, [row[i], 7.0])
                count += 1
        return found.stack()

    return tf.data.Dataset.from_tensor_slices([[0.0, 0.0, 0.0], [2.0, 0.0, 3.0], [0.0, -1.0, 0.0]]).map(positives)


def case_tensor_array_read_twice_raises(tf, tmp):
    array = tf.TensorArray(tf.int32, 1).write(0, 1)
    return array.read(0), array.read(0)


def case_py_function_takes_a_list_for_several_results(tf, tmp):
    return tf.py_function(lambda: [1, 2], [], tf.float32), in_map(tf, lambda: tf.py_function(lambda: [[1, 2]], [], tf.float32))


def case_py_function_error_raises(tf, tmp):
    return tf.py_function(lambda: int("x"), [], tf.int32)


def case_numpy_function_outside_a_map_ignores_tout(tf, tmp):
    return tf.numpy_function(lambda x: [x], [[9, -5]], tf.float32)


def case_numpy_function_of_another_dtype_in_a_map_raises(tf, tmp):
    return in_map(tf, lambda: tf.numpy_function(lambda: np.float64(1), [], tf.float32))


def case_cond_in_a_map_converts_python_values(tf, tmp):
    return tf.data.Dataset.range(2).map(lambda n: tf.cond(n > 0, lambda: (1, "a"), lambda: (2, "b"))[0] * tf.constant(2))


def case_variable_counts_in_a_map(tf, tmp):
    counter = tf.Variable(0)
    ds = tf.data.Dataset.range(3).map(lambda _: counter.assign_add(2))
    return ds.element_spec.shape.as_list(), list(ds), counter.read_value()


def case_static_shapes(tf, tmp):
    def coin():
        return tf.random.uniform([]) < 0.5

    def shaped(x):
        x.set_shape([None, 5])
        return x

    functions = (
        lambda x: tf.reshape(x, [32, 32, 3]), lambda x: tf.reshape(x, [-1, 4]), lambda x: tf.ensure_shape(x, [7, 4]), lambda x: tf.squeeze(x, 0),
        lambda x: tf.unstack(x, 5)[4], lambda x: tf.split(x, [5, -1])[0], lambda x: tf.split(x, 7)[0], lambda x: tf.slice(x, [4, 1], [9, -1]),
        lambda x: tf.gather(x, [50, 60]), lambda x: tf.gather_nd(x, [[50]]), lambda x: x[50], lambda x: x[50:], lambda x: x[:128, :2],
        lambda x: x[x[:, 0] > 0], lambda x: tf.boolean_mask(x, x > 0), lambda x: tf.where(x > 0), lambda x: tf.unique(x[0]).y,
        lambda x: tf.range(x[0, 0]), lambda x: tf.range(5, tf.shape(x)[0]), lambda x: tf.zeros([tf.shape(x)[0] - 9, 2]), lambda x: tf.one_hot(x, 3),
        lambda x: tf.sequence_mask(x[0]), lambda x: tf.repeat(x, 2, axis=1), lambda x: tf.concat([x, tf.zeros([5, 1], tf.int32)], 1)[0],
        lambda x: tf.cond(coin(), lambda: x[0], lambda: x[0, :2]), lambda x: tf.cond(coin(), lambda: x, lambda: -x),
        lambda x: tf.zeros([tf.random.uniform([], 1, 3, tf.int32)]), lambda x: tf.zeros([tf.cond(coin(), lambda: 3, lambda: 5)]),
        lambda x: tf.map_fn(lambda row: row[:2], x), lambda x: tf.random.shuffle(x), lambda x: tf.dynamic_partition(x, x[:, 0], 2)[0],
        lambda x: shaped(tf.py_function(lambda: 1 / 0, [], tf.float32)), lambda x: tf.numpy_function(lambda: 1 / 0, [], tf.float32),
        lambda x: tf.while_loop(lambda y: tf.shape(y)[0] < 9, lambda y: [tf.concat([y, y], 0)], [x[0]], [tf.TensorShape([None])])[0],
        lambda x: tf.TensorArray(tf.int32, 0, dynamic_size=True).write(0, x[0]).stack()[0], lambda x: [tf.debugging.assert_equal(x, 77), x][1],
    )
    source = tf.data.Dataset.from_tensors(tf.zeros([1, 4], tf.int32)).unbatch().batch(8)
    return [str(source.map(function).element_spec.shape) for function in functions]
