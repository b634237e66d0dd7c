"""tf.data.Dataset at its edges: odd arguments, kinds of error, specs, lengths and errors on their way through stages."""

import collections

import numpy as np

Pair = collections.namedtuple("Pair", "left right")


def ints(ds):
    return [int(x) for x in ds]


def count(tf, *args):
    return tf.data.Dataset.range(*args)


def slices(tf, tensors):
    return tf.data.Dataset.from_tensor_slices(tensors)


def one(tf, tensors):
    return tf.data.Dataset.from_tensors(tensors)


def rows(tf, *lengths):
    """int32 vectors 0..n-1, of a length that the spec does not know."""
    return slices(tf, list(lengths)).map(tf.range)


def sparse(tf):
    return slices(tf, tf.SparseTensor([[0, 1], [0, 3], [2, 0]], [7, 8, 9], [4, 5]))


def ragged(tf):
    return slices(tf, tf.ragged.constant([[[1], [2, 3]], [], [[], [4]]]))


def specs(ds):
    def plain(spec):
        if isinstance(spec, dict):
            return {key: plain(item) for key, item in spec.items()}
        if isinstance(spec, tuple):
            return tuple(plain(item) for item in spec)
        if hasattr(spec, "element_spec"):
            return ["dataset", plain(spec.element_spec)]
        return f"{type(spec).__name__} {spec.dtype.name} {None if spec.shape.rank is None else spec.shape.as_list()}"

    return plain(ds.element_spec)


def sizes(*datasets):
    return [int(ds.cardinality()) for ds in datasets]


def faulty(tf):
    """0 to 7, of which 2 and 5 raise."""
    return slices(tf, ["0", "1", "x", "3", "4", "y", "6", "7"]).map(lambda s: tf.strings.to_number(s, tf.int64))


def steps(tf, ds):
    """What each call of next gives."""
    seen, iterator = [], iter(ds)
    while len(seen) < 30:
        try:
            seen.append(next(iterator))
        except StopIteration:
            break
        except tf.errors.OpError as error:
            seen.append(type(error).__name__)
    return seen


def case_range_of_float_type(tf, tmp):
    return tf.data.Dataset.range(1, 4, output_type=tf.float32), tf.data.Dataset.range(3, output_type=tf.int32)


def case_range_of_tensor_bounds(tf, tmp):
    return tf.data.Dataset.range(tf.constant(2, tf.int64), np.int64(5))


def case_range_of_a_float_bound_raises(tf, tmp):
    return tf.data.Dataset.range(2.5)


def case_range_without_arguments_raises(tf, tmp):
    return tf.data.Dataset.range()


def case_counter_of_int32_going_down(tf, tmp):
    return tf.data.Dataset.counter(2, -3, tf.int32).take(3)


def case_slices_of_an_empty_list(tf, tmp):
    return slices(tf, []), specs(slices(tf, []))


def case_slices_of_an_empty_dict_raises(tf, tmp):
    return slices(tf, {})


def case_slices_of_unequal_lengths_raises(tf, tmp):
    return slices(tf, ([1, 2], [1, 2, 3]))


def case_slices_of_ints_and_floats(tf, tmp):
    return slices(tf, [1, 2.5]), slices(tf, [2**40, 1]), slices(tf, [True, False])


def case_slices_of_a_list_of_tensors(tf, tmp):
    return slices(tf, [tf.constant([1, 2]), tf.constant([3, 4])])


def case_slices_of_a_python_range(tf, tmp):
    return slices(tf, range(3))


def case_slices_of_a_list_of_datasets(tf, tmp):
    return slices(tf, [count(tf, 2), count(tf, 5, 7)]).flat_map(lambda ds: ds)


def case_tensors_of_a_dataset(tf, tmp):
    return one(tf, count(tf, 3)).flat_map(lambda ds: ds), specs(one(tf, count(tf, 3)))


def case_tensors_of_an_empty_tuple(tf, tmp):
    return one(tf, ((), 1))


def case_tensors_of_an_ordered_dict(tf, tmp):
    return [type(x).__name__ for x in one(tf, collections.OrderedDict(b=1, a=2))]


def case_generator_with_a_wrong_structure_raises(tf, tmp):
    return tf.data.Dataset.from_generator(lambda: [(1, 2)], output_signature=(tf.TensorSpec([], tf.int32),) * 3)


def case_generator_of_floats_for_ints(tf, tmp):
    return tf.data.Dataset.from_generator(lambda: [1.5], output_signature=tf.TensorSpec([], tf.int32))


def case_generator_of_wider_arrays(tf, tmp):
    return tf.data.Dataset.from_generator(lambda: [np.array([1.5, 2])], output_signature=tf.TensorSpec([2], tf.float32))


def case_generator_of_int64_arrays_for_floats(tf, tmp):
    return tf.data.Dataset.from_generator(lambda: [np.arange(2)], output_signature=tf.TensorSpec([2], tf.float32))


def case_generator_with_list_types_raises(tf, tmp):
    return tf.data.Dataset.from_generator(lambda: [(1, 2)], [tf.int32, tf.int32])


def case_generator_of_unknown_rank(tf, tmp):
    return specs(tf.data.Dataset.from_generator(lambda: [1], tf.int32).batch(2)), tf.data.Dataset.from_generator(lambda: [1, [2]], tf.int32)


def case_zip_of_a_list_raises(tf, tmp):
    return tf.data.Dataset.zip([count(tf, 2), count(tf, 2)])


def case_zip_of_a_namedtuple_and_one(tf, tmp):
    return tf.data.Dataset.zip(Pair(count(tf, 2), {"a": count(tf, 3)})), tf.data.Dataset.zip((count(tf, 2),)), tf.data.Dataset.zip(count(tf, 2))


def case_zip_of_nothing_raises(tf, tmp):
    return tf.data.Dataset.zip(())


def case_concatenate_other_structure_raises(tf, tmp):
    return count(tf, 2).concatenate(one(tf, (1, 2)))


def case_concatenate_other_keys_raises(tf, tmp):
    return one(tf, {"a": 1}).concatenate(one(tf, {"b": 1}))


def case_concatenate_other_rank(tf, tmp):
    return one(tf, 1).concatenate(one(tf, [2])), specs(one(tf, 1).concatenate(one(tf, [2])))


def case_concatenate_sparse_with_dense_raises(tf, tmp):
    return sparse(tf).concatenate(one(tf, [1]))


def case_concatenate_sparse_and_ragged(tf, tmp):
    return sparse(tf).concatenate(sparse(tf)).batch(5), ragged(tf).concatenate(ragged(tf)).batch(4)


def case_choose_with_int32_choices_raises(tf, tmp):
    return tf.data.Dataset.choose_from_datasets([count(tf, 2)], slices(tf, [0, 0]))


def case_choose_past_an_end(tf, tmp):
    return [tf.data.Dataset.choose_from_datasets([count(tf, 1), count(tf, 5, 9)], count(tf, 2).repeat(3), stop) for stop in (True, False)]


def case_sample_of_other_types_raises(tf, tmp):
    return tf.data.Dataset.sample_from_datasets([count(tf, 2), one(tf, "a")])


def case_sample_with_too_few_weights_raises(tf, tmp):
    return tf.data.Dataset.sample_from_datasets([count(tf, 2), count(tf, 2)], [1.0])


def case_sample_with_a_zero_weight(tf, tmp):
    return tf.data.Dataset.sample_from_datasets([count(tf, 2), count(tf, 5, 7)], [0.0, 1.0])


def case_map_with_too_few_parameters_raises(tf, tmp):
    return one(tf, (1, 2)).map(lambda x: x)


def case_map_with_zero_calls_raises(tf, tmp):
    return count(tf, 2).map(lambda x: x, num_parallel_calls=0)


def case_map_to_datasets(tf, tmp):
    return count(tf, 3).map(tf.data.Dataset.range), specs(count(tf, 3).map(tf.data.Dataset.range))


def case_map_of_a_nested_tuple(tf, tmp):
    return one(tf, ((1, 2), 3)).map(lambda pair, c: (pair[1], c, pair))


def case_map_to_a_list_in_a_dict(tf, tmp):
    return count(tf, 2).map(lambda x: {"a": [x, x + 1]})


def case_map_over_sparse_and_ragged(tf, tmp):
    return sparse(tf).map(tf.sparse.to_dense), ragged(tf).map(lambda r: r * 2), ragged(tf).map(lambda r: r.to_tensor())


def case_map_with_reduce_inside(tf, tmp):
    return count(tf, 4).map(lambda n: tf.data.Dataset.range(n).reduce(np.int64(0), lambda a, b: a + b))


def case_filter_with_python_bools(tf, tmp):
    return count(tf, 2).filter(lambda x: True), count(tf, 2).filter(lambda x: False)


def case_filter_sparse_and_ragged(tf, tmp):
    return sparse(tf).filter(lambda s: tf.size(s.values) > 0).batch(2), ragged(tf).filter(lambda r: r.nrows() > 0).batch(2)


def case_flat_map_of_ragged_rows(tf, tmp):
    return ragged(tf).flat_map(tf.data.Dataset.from_tensor_slices), ragged(tf).flat_map(tf.data.Dataset.from_tensor_slices).batch(3)


def case_interleave_with_zero_cycle_raises(tf, tmp):
    return count(tf, 2).interleave(tf.data.Dataset.range, 0)


def case_interleave_with_zero_block_raises(tf, tmp):
    return count(tf, 2).interleave(tf.data.Dataset.range, 2, 0)


def case_interleave_with_long_blocks(tf, tmp):
    return ints(count(tf, 6).interleave(lambda n: count(tf, 10 * n, 11 * n), 3, 4))


def case_interleave_within_interleave(tf, tmp):
    return ints(count(tf, 5).interleave(lambda n: count(tf, n).interleave(lambda m: count(tf, m + 1), 2), 2, 2))


def case_batch_negative_raises(tf, tmp):
    return count(tf, 2).batch(-1)


def case_batch_of_a_float_size_raises(tf, tmp):
    return count(tf, 2).batch(2.0)


def case_batch_of_a_tensor_size(tf, tmp):
    return count(tf, 3).batch(tf.constant(2, tf.int64), tf.constant(True))


def case_batch_of_a_huge_size(tf, tmp):
    return count(tf, 3).batch(10**6)


def case_batch_twice(tf, tmp):
    return count(tf, 7).batch(2, True).batch(2), specs(count(tf, 7).batch(2, True).batch(2))


def case_batch_twice_unevenly_raises(tf, tmp):
    return count(tf, 3).batch(2).batch(2)


def case_batch_of_empty_rows_and_none(tf, tmp):
    return slices(tf, np.zeros((3, 0), np.float32)).batch(2), count(tf, 3).map(lambda x: (x, None)).batch(2)


def case_batch_sparse_twice(tf, tmp):
    return sparse(tf).batch(2).batch(2), specs(sparse(tf).batch(2).batch(2, True))


def case_batch_ragged_twice(tf, tmp):
    return ragged(tf).batch(1).batch(2), specs(ragged(tf).batch(2, True))


def case_batch_ragged_rows_after_map_raises(tf, tmp):
    return slices(tf, tf.ragged.constant([[1], [2, 3]])).map(lambda r: r + 1).batch(2)


def case_batch_ragged_rows_after_identity_raises(tf, tmp):
    return slices(tf, tf.ragged.constant([[1], [2, 3]])).map(lambda r: r).batch(2)


def case_batch_ragged_rows_after_others(tf, tmp):
    return slices(tf, tf.ragged.constant([[1], [2, 3]])).cache().repeat(2).enumerate().skip(1).batch(3)


def case_padded_batch_of_scalars_and_strings(tf, tmp):
    return count(tf, 3).padded_batch(2), slices(tf, ["a b", "c"]).map(tf.strings.split).padded_batch(2, padding_values="-")


def case_padded_batch_shape_forms(tf, tmp):
    return [rows(tf, 1, 2).padded_batch(2, shape) for shape in ([3], [-1], [None], tf.TensorShape([4]), tf.constant([3], tf.int64))]


def case_padded_batch_with_a_bare_size(tf, tmp):
    return rows(tf, 1, 2).padded_batch(2, 3)


def case_padded_batch_with_a_tuple_shape(tf, tmp):
    return rows(tf, 1, 2).padded_batch(2, (3,))


def case_padded_batch_of_another_rank_raises(tf, tmp):
    return rows(tf, 1, 2).padded_batch(2, [3, 3])


def case_padded_batch_with_a_float_for_ints_raises(tf, tmp):
    return rows(tf, 1, 2).padded_batch(2, padding_values=0.5)


def case_padded_batch_with_another_tensor_type_raises(tf, tmp):
    return rows(tf, 1, 2).padded_batch(2, padding_values=tf.constant(1, tf.int64))


def case_padded_batch_with_a_vector_value_raises(tf, tmp):
    return rows(tf, 1, 2).padded_batch(2, padding_values=[1])


def case_padded_batch_with_some_values_none(tf, tmp):
    return rows(tf, 1, 2).map(lambda r: (r, r > 0)).padded_batch(2, padding_values=(None, True))


def case_padded_batch_of_sparse_raises(tf, tmp):
    return sparse(tf).padded_batch(2)


def case_padded_batch_of_ragged_raises(tf, tmp):
    return ragged(tf).padded_batch(2)


def case_padded_batch_of_ragged_rows_raises(tf, tmp):
    return slices(tf, tf.ragged.constant([[1], [2, 3]])).padded_batch(2)


def case_padded_batch_with_a_missing_key_raises(tf, tmp):
    return rows(tf, 1).map(lambda r: {"a": r, "b": r}).padded_batch(2, {"a": [2]})


def case_padded_batch_of_empty_rows(tf, tmp):
    return rows(tf, 0, 0, 1).padded_batch(2)


def case_ragged_batch_of_strings_with_int32_splits(tf, tmp):
    return slices(tf, ["a b", "", "c"]).map(tf.strings.split).ragged_batch(2, row_splits_dtype=tf.int32)


def case_ragged_batch_of_ragged_and_sparse(tf, tmp):
    return ragged(tf).ragged_batch(2), sparse(tf).ragged_batch(3, True)


def case_ragged_batch_and_back(tf, tmp):
    return rows(tf, 2, 0, 1).ragged_batch(2).unbatch().batch(3), specs(rows(tf, 2).ragged_batch(2).unbatch())


def case_sparse_batch_too_long_raises(tf, tmp):
    return rows(tf, 3).sparse_batch(1, [2])


def case_sparse_batch_of_tuples_raises(tf, tmp):
    return one(tf, ([1], [2])).sparse_batch(1, [2])


def case_unbatch_scalars_raises(tf, tmp):
    return count(tf, 2).unbatch()


def case_unbatch_empty_batches(tf, tmp):
    return rows(tf, 0, 2, 0, 1).unbatch()


def case_unbatch_sparse_and_strings(tf, tmp):
    return sparse(tf).batch(3).unbatch(), one(tf, {"s": [["a"], ["b"]], "n": None}).unbatch()


def case_unbatch_of_known_unequal_lengths_raises(tf, tmp):
    return one(tf, ([1, 2], [1, 2, 3])).unbatch()


def case_rebatch_with_several_sizes(tf, tmp):
    return count(tf, 9).batch(4).rebatch([1, 3]), count(tf, 9).batch(4).rebatch([2, 3], True)


def case_rebatch_specs(tf, tmp):
    return [specs(count(tf, 8).batch(4, first).rebatch(size, second)) for first in (False, True) for size in (2, 3) for second in (False, True)]


def case_rebatch_of_scalars_raises(tf, tmp):
    return count(tf, 2).rebatch(2)


def case_rebatch_ragged(tf, tmp):
    return ragged(tf).batch(2).rebatch(3)


def case_window_of_zero_raises(tf, tmp):
    return count(tf, 2).window(0)


def case_window_with_a_long_shift_and_stride(tf, tmp):
    return count(tf, 9).window(2, 4, 3), count(tf, 9).window(3, 1, 4, True)


def case_window_of_sparse_and_ragged(tf, tmp):
    return sparse(tf).window(3).flat_map(lambda w: w.batch(3)), ragged(tf).window(2).flat_map(lambda w: w.batch(2))


def case_window_of_windows(tf, tmp):
    return count(tf, 5).window(2).window(2).flat_map(lambda w: w.flat_map(lambda v: v.batch(2)))


def case_window_lengths(tf, tmp):
    return [int(w.cardinality()) for w in count(tf, 5).window(2)], count(tf, 5).window(2).map(lambda w: w.cardinality())


def case_window_dict_zipped(tf, tmp):
    return slices(tf, {"a": [1, 2, 3], "b": ["x", "y", "z"]}).window(2).flat_map(lambda w: tf.data.Dataset.zip(w).batch(2))


def case_window_specs(tf, tmp):
    return specs(one(tf, (1, {"a": [2.0]})).window(2))


def case_window_as_numpy_raises(tf, tmp):
    return list(count(tf, 2).window(2).as_numpy_iterator())


def case_group_by_window_with_negative_keys(tf, tmp):
    return count(tf, 5).group_by_window(lambda x: 1 - x % 3, lambda k, w: w.batch(9).map(lambda b: (k, b)), 9)


def case_group_by_window_of_zero_raises(tf, tmp):
    return count(tf, 2).group_by_window(lambda x: x, lambda _, w: w, 0)


def case_group_by_window_without_a_size_raises(tf, tmp):
    return count(tf, 2).group_by_window(lambda x: x, lambda _, w: w)


def case_group_by_window_of_sparse(tf, tmp):
    return sparse(tf).group_by_window(lambda s: tf.size(s.values, tf.int64) % 2, lambda _, w: w.batch(2), 2)


def case_bucket_dropping_remainders(tf, tmp):
    return rows(tf, 1, 4, 2, 5, 1).bucket_by_sequence_length(tf.size, [3], [2, 3], drop_remainder=True)


def case_bucket_of_pairs(tf, tmp):
    return rows(tf, 1, 2).map(lambda r: (r, "s")).bucket_by_sequence_length(lambda r, _: tf.shape(r)[0], [5], [2, 2], padding_values=(9, ""))


def case_bucket_of_sparse_without_padding(tf, tmp):
    return sparse(tf).bucket_by_sequence_length(lambda s: tf.size(s.values), [1], [2, 2], no_padding=True)


def case_take_and_skip_below_minus_one(tf, tmp):
    return count(tf, 3).take(-5), count(tf, 3).skip(-5), count(tf, 2).repeat(-3).take(5)


def case_take_a_float_raises(tf, tmp):
    return count(tf, 3).take(1.5)


def case_shard_among_none_raises(tf, tmp):
    return count(tf, 3).shard(0, 0)


def case_shard_with_a_negative_index_raises(tf, tmp):
    return count(tf, 3).shard(2, -1)


def case_shuffle_with_a_negative_buffer_raises(tf, tmp):
    return count(tf, 3).shuffle(-5)


def case_shuffle_with_a_buffer_of_one(tf, tmp):
    return count(tf, 4).shuffle(1), sparse(tf).shuffle(1).batch(4), count(tf, 0).shuffle(3)


def case_prefetch_below_autotune_raises(tf, tmp):
    return count(tf, 3).prefetch(-2)


def case_prefetch_of_zero_and_none(tf, tmp):
    return count(tf, 2).prefetch(0), count(tf, 2).prefetch(None)


def case_enumerate_from_a_negative_start(tf, tmp):
    return one(tf, ("a", 1)).repeat(2).enumerate(-1)


def case_unique_of_floats_raises(tf, tmp):
    return slices(tf, [1.0]).unique()


def case_unique_of_vectors(tf, tmp):
    return slices(tf, [[1, 2], [1, 2], [2, 1]]).unique()


def case_unique_of_strings(tf, tmp):
    return slices(tf, ["a", "", "a", "b", ""]).unique()


def case_take_while_with_an_int_raises(tf, tmp):
    return count(tf, 3).take_while(lambda x: x)


def case_scan_with_another_state_type_raises(tf, tmp):
    return count(tf, 3).scan(0, lambda s, x: (x, x))


def case_scan_without_a_pair_raises(tf, tmp):
    return count(tf, 3).scan(np.int64(0), lambda s, x: s)


def case_scan_with_a_growing_state(tf, tmp):
    return (ds := count(tf, 3).scan(tf.zeros([0], tf.int64), lambda s, x: (tf.concat([s, [x]], 0), s))), specs(ds)


def case_scan_with_a_list_state(tf, tmp):
    return count(tf, 4).scan([0, 1], lambda s, _: ([s[1], s[0] + s[1]], s[1]))


def case_scan_with_nests(tf, tmp):
    return one(tf, (1, 2)).repeat(2).scan({"n": 0}, lambda s, x: ({"n": s["n"] + x[1]}, (s, x)))


def case_reduce_of_nothing(tf, tmp):
    return count(tf, 0).reduce((1, "a"), lambda s, x: s)


def case_reduce_with_another_state_type_raises(tf, tmp):
    return count(tf, 3).reduce(0, lambda s, x: x)


def case_reduce_strings_and_pairs(tf, tmp):
    return slices(tf, ["a", "b"]).reduce("", lambda s, x: s + x), one(tf, (1, 2)).repeat(3).reduce((0, 0.5), lambda s, x: (s[0] + x[1], s[1] * 2))


def case_reduce_counting(tf, tmp):
    return slices(tf, ["a", "b"]).reduce(0, lambda n, _: n + 1), sparse(tf).reduce(0, lambda n, s: n + tf.reduce_sum(s.values))


def case_single_element_of_none_raises(tf, tmp):
    return count(tf, 0).get_single_element()


def case_numpy_iterator_of_none_and_strings(tf, tmp):
    return list(one(tf, {"n": None, "s": ["a"], "b": True}).as_numpy_iterator())


def case_apply_without_a_dataset_raises(tf, tmp):
    return count(tf, 2).apply(lambda ds: 1)


def case_len_of_unknown_raises(tf, tmp):
    return len(count(tf, 2).filter(lambda x: True))


def case_cardinality_of_windows(tf, tmp):
    return sizes(*(count(tf, 7).window(3, shift, stride, drop) for shift in (1, 4) for stride in (1, 4) for drop in (False, True)))


def case_cardinality_of_unknown_inputs(tf, tmp):
    return sizes((ds := count(tf, 5).filter(lambda x: True)).take(0), ds.take(2), ds.repeat(), ds.repeat(0), ds.skip(-1), ds.concatenate(ds.repeat()), tf.data.Dataset.zip(ds, count(tf, 0)))


def case_cardinality_of_endless_inputs(tf, tmp):
    return sizes((ds := tf.data.Dataset.counter()).take(-1), ds.skip(3), ds.skip(-1), ds.batch(2), ds.shard(2, 1), ds.window(2), ds.enumerate(), ds.repeat(2), ds.filter(lambda x: True), ds.ignore_errors())


def case_cardinality_of_others(tf, tmp):
    return sizes((ds := count(tf, 5)).scan(0, lambda s, x: (s, x)), ds.unique(), ds.take_while(lambda x: True), ds.padded_batch(2), ds.ragged_batch(2, True), ds.enumerate(), ds.interleave(tf.data.Dataset.range, 2))


def case_cardinality_of_mixtures(tf, tmp):
    return sizes(tf.data.Dataset.sample_from_datasets([tf.data.Dataset.counter(), count(tf, 2)]), tf.data.Dataset.choose_from_datasets([tf.data.Dataset.counter()], tf.data.Dataset.counter()), tf.data.Dataset.sample_from_datasets([count(tf, 2)] * 2))


def case_cardinality_of_rebatch_and_sparse_batch(tf, tmp):
    return sizes(count(tf, 8).batch(4, True).rebatch(2), count(tf, 8).batch(4).rebatch(2), rows(tf, 1, 2, 3).sparse_batch(2, [3]))


def case_cardinality_of_flat_map(tf, tmp):
    return sizes(count(tf, 3).flat_map(lambda _: count(tf, 2)), count(tf, 0).flat_map(tf.data.Dataset.range))


def case_spec_of_a_picture_pipeline(tf, tmp):
    return [specs(ds := one(tf, "f").map(lambda p: tf.io.decode_jpeg(tf.io.read_file(p), 3))), specs(ds := ds.map(lambda x: tf.image.resize(x, [8, 6]) / 255)), specs(ds.map(tf.image.random_flip_left_right).batch(2))]


def case_spec_of_a_text_pipeline(tf, tmp):
    return [specs(ds := slices(tf, ["a b"]).map(tf.strings.split)), specs(ds.map(lambda w: (w[:-1], w[0], tf.strings.length(w), tf.strings.bytes_split(w))))]


def case_spec_of_parsing(tf, tmp):
    return specs(one(tf, "").batch(2).map(lambda r: tf.io.parse_example(r, {"a": tf.io.FixedLenFeature([2], tf.int64), "b": tf.io.VarLenFeature(tf.string), "c": tf.io.RaggedFeature(tf.float32)})))


def case_spec_of_shapes_from_values(tf, tmp):
    return specs(count(tf, 3).map(lambda n: (tf.fill([n, 2], 0), tf.zeros([n]), tf.tile([1], [n]), tf.repeat(1, n), tf.range(5)[:n])))


def case_spec_of_branches(tf, tmp):
    return specs(count(tf, 3).map(lambda n: tf.cond(n > 0, lambda: tf.zeros([2, 3]), lambda: tf.zeros([4, 3]))))


def case_spec_of_python_functions(tf, tmp):
    return specs(count(tf, 3).map(lambda n: (tf.py_function(lambda x: x, [n], tf.int64), tf.ensure_shape(tf.numpy_function(lambda x: x, [n], tf.int64), []))))


def case_spec_of_grouping(tf, tmp):
    return specs(rows(tf, 1).bucket_by_sequence_length(tf.size, [3], [2, 2], drop_remainder=True)), specs(count(tf, 3).group_by_window(lambda x: x, lambda _, w: w.batch(2, True), 2))


def case_spec_of_endless_batches(tf, tmp):
    return specs(count(tf, 3).repeat().batch(2)), specs(count(tf, 4).batch(2)), specs(count(tf, 4).window(2).flat_map(lambda w: w.batch(2)))


def case_ignoring_before_batch(tf, tmp):
    return faulty(tf).ignore_errors().batch(4)


def case_ignoring_after_padded_batch(tf, tmp):
    return faulty(tf).map(tf.range).padded_batch(2).ignore_errors()


def case_ignoring_after_take(tf, tmp):
    return ints(faulty(tf).take(4).ignore_errors())


def case_ignoring_after_skip(tf, tmp):
    return ints(faulty(tf).skip(2).ignore_errors())


def case_ignoring_after_shard(tf, tmp):
    return ints(faulty(tf).shard(2, 0).ignore_errors())


def case_ignoring_after_enumerate(tf, tmp):
    return faulty(tf).enumerate().ignore_errors()


def case_ignoring_after_zip(tf, tmp):
    return tf.data.Dataset.zip(faulty(tf), count(tf, 8)).ignore_errors()


def case_ignoring_after_filter_and_repeat(tf, tmp):
    return ints(faulty(tf).filter(lambda x: x % 2 == 0).repeat(2).ignore_errors())


def case_ignoring_after_shuffle_and_prefetch(tf, tmp):
    return sorted(ints(faulty(tf).shuffle(3).prefetch(2).ignore_errors()))


def case_ignoring_after_cache(tf, tmp):
    return [ints(ds) for ds in [faulty(tf).cache().ignore_errors()] * 2]


def case_ignoring_after_flat_map(tf, tmp):
    return ints(faulty(tf).flat_map(lambda x: one(tf, x).repeat(2)).ignore_errors()), ints(count(tf, 2).flat_map(lambda _: faulty(tf)).ignore_errors())


def case_ignoring_after_interleave(tf, tmp):
    return ints(count(tf, 2).interleave(lambda n: faulty(tf).skip(n), 2).ignore_errors())


def case_ignoring_after_scan_and_unique(tf, tmp):
    return ints(faulty(tf).scan(np.int64(0), lambda s, x: (s + x, s + x)).unique().ignore_errors())


def case_ignoring_after_unbatch(tf, tmp):
    return ints(slices(tf, [["1", "2"], ["x", "3"], ["4", "5"]]).map(lambda s: tf.strings.to_number(s, tf.int64)).unbatch().ignore_errors())


def case_ignoring_after_group_by_window(tf, tmp):
    return faulty(tf).group_by_window(lambda x: x % 2, lambda _, w: w.batch(2), 2).ignore_errors()


def case_ignoring_unequal_batches(tf, tmp):
    return rows(tf, 1, 1, 1, 2, 3, 3).batch(2).ignore_errors()


def case_ignoring_in_a_predicate(tf, tmp):
    return slices(tf, ["1", "x", "2"]).filter(lambda s: tf.strings.to_number(s) > 0).ignore_errors()


def case_errors_through_concatenate_and_prefetch(tf, tmp):
    return steps(tf, faulty(tf).concatenate(count(tf, 1)).prefetch(1))


def case_errors_through_filter(tf, tmp):
    return steps(tf, faulty(tf).filter(lambda x: x > 0))


def case_errors_through_batch(tf, tmp):
    return steps(tf, faulty(tf).batch(2))
