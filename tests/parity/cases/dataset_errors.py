"""What an error costs under ignore_errors, stage by stage; and specs that small probes get wrong."""


def failing(tf, count, bad):
    return tf.data.Dataset.from_tensor_slices(["x" if n in bad else str(n) for n in range(count)]).map(lambda s: tf.strings.to_number(s, tf.int32))


def case_batch_right_after_the_map(tf, tmp):
    return [failing(tf, count, bad).batch(size).ignore_errors() for count, bad, size in ((8, (2, 5), 2), (11, (0, 1, 7), 3), (10, (9,), 4), (9, (3, 4), 4))]


def case_batch_further_on(tf, tmp):
    return failing(tf, 12, (2, 7)).take(99).batch(3).ignore_errors(), failing(tf, 12, (2, 7)).padded_batch(3).ignore_errors()


def case_window(tf, tmp):
    return [failing(tf, 9, (2, 5)).window(*args).flat_map(lambda w: w.batch(9)).ignore_errors() for args in ((2,), (2, 1))]


def case_take_zip_and_enumerate(tf, tmp):
    ds = failing(tf, 8, (1, 4))
    return ds.take(4).ignore_errors(), ds.enumerate().ignore_errors(), tf.data.Dataset.zip(ds, failing(tf, 9, (2, 4))).ignore_errors()


def case_spec_of_short_slices_and_strides(tf, tmp):
    rows = tf.data.Dataset.from_tensor_slices([3]).map(tf.range)
    return [rows.map(f).element_spec.shape.as_list() for f in (lambda r: r[:2], lambda r: r[::4], lambda r: tf.reduce_sum(r)[None])]


def case_ragged_rows_through_flat_map(tf, tmp):
    return tf.data.Dataset.from_tensors(tf.ragged.constant([[1], [2, 3]])).repeat(2).flat_map(tf.data.Dataset.from_tensor_slices).batch(3)


def case_slices_of_mixed_values_raises(tf, tmp):
    return tf.data.Dataset.from_tensor_slices([1, "a"])


def case_slices_of_a_list_of_dicts_raises(tf, tmp):
    return tf.data.Dataset.from_tensor_slices([{"a": 1}, {"a": 2}])
