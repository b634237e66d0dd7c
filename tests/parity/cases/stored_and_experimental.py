"""Saved, cached and snapshot datasets, and tf.data.experimental."""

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


def runs(tf, lengths):
    pairs = slices(tf, (np.arange(len(lengths)) * 10, np.array(lengths, np.int64)))
    return pairs, lambda start, length: count(tf, start, start + length)


def database(tmp):
    import sqlite3

    connection = sqlite3.connect(tmp / "db")
    connection.execute("CREATE TABLE t (a, b, c)")
    connection.executemany("INSERT INTO t VALUES (?, ?, ?)", [("é", 300, 0.5), (None, None, None), ("12x", "7", 3), (1.5, -2.9, "1e2")])
    connection.commit()
    connection.close()
    return str(tmp / "db")


def examples(tf, tmp):
    for shard in range(2):
        with tf.io.TFRecordWriter(str(tmp / f"part-{shard}")) as writer:
            for n in range(3 * shard, 3 * shard + 3):
                lists = {"n": [n], "tags": list(range(n % 3))}
                feature = {key: tf.train.Feature(int64_list=tf.train.Int64List(value=value)) for key, value in lists.items()}
                writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())
    return str(tmp / "part-*"), {"n": tf.io.FixedLenFeature([], tf.int64), "tags": tf.io.VarLenFeature(tf.int64)}


def reloaded(tf, tmp, ds, **options):
    ds.save(str(tmp / "saved"), **options)
    return tf.data.Dataset.load(str(tmp / "saved"), compression=options.get("compression"))


def case_saved_nests(tf, tmp):
    return (ds := reloaded(tf, tmp, rows(tf, 2, 0, 1).map(lambda r: {"p": Pair(r, tf.strings.as_string(r)), "t": (r > 0, 0.5)}))), specs(ds), len(ds)


def case_saved_sparse_and_ragged(tf, tmp):
    return reloaded(tf, tmp, tf.data.Dataset.zip(sparse(tf), ragged(tf)), compression="GZIP").batch(2)


def case_saved_ragged_rows(tf, tmp):
    return reloaded(tf, tmp, slices(tf, tf.ragged.constant([["a"], [], ["b", "c"]]))).batch(2)


def case_saved_nothing(tf, tmp):
    return (ds := reloaded(tf, tmp, count(tf, 0))), specs(ds), len(ds)


def case_saved_batches(tf, tmp):
    return (ds := reloaded(tf, tmp, count(tf, 4).batch(2), compression="SNAPPY")), specs(ds)


def case_saved_in_two_uneven_shards(tf, tmp):
    return ints(reloaded(tf, tmp, count(tf, 7), shard_func=lambda x: tf.cast(x < 2, tf.int64)))


def case_saved_twice(tf, tmp):
    return ints(reloaded(tf, tmp, count(tf, 7))), ints(reloaded(tf, tmp, count(tf, 2)))


def case_saved_with_a_float_shard_raises(tf, tmp):
    return reloaded(tf, tmp, count(tf, 2), shard_func=lambda x: 0.5)


def case_loaded_by_a_reader(tf, tmp):
    return count(tf, 7).save(str(tmp), shard_func=lambda x: 2 - x % 3), ints(tf.data.Dataset.load(str(tmp), reader_func=lambda shards: shards.flat_map(lambda s: s)))


def case_loaded_with_a_spec(tf, tmp):
    old = tf.data.experimental
    return old.save(count(tf, 4).batch(2), str(tmp)), specs(ds := old.load(str(tmp), tf.TensorSpec([2], tf.int64))), ds




def case_cache_file_after_a_partial_pass(tf, tmp):
    return ints((ds := count(tf, 5).cache(str(tmp / "c"))).take(2)), ints(ds), ints(ds.repeat(2)), len(ds)


def case_cache_file_in_a_missing_folder_raises(tf, tmp):
    return count(tf, 3).cache(str(tmp / "no" / "c"))


def case_cache_file_of_nests(tf, tmp):
    return [list(ds) for ds in [rows(tf, 1, 2).map(lambda r: Pair(r, {"s": "é"})).cache(str(tmp / "c"))] * 2]


def case_snapshot_follows_the_function(tf, tmp):
    return [ints(count(tf, 3).map(f).snapshot(str(tmp))) for f in (lambda x: x + 1, lambda x: x * 2, lambda x: x + 1)]


def case_snapshot_in_shards(tf, tmp):
    old = tf.data.experimental
    return [ints(count(tf, 6).apply(old.snapshot(str(tmp), "GZIP", shard_func=lambda x: x % 2))) for _ in range(2)]


def case_snapshot_length(tf, tmp):
    return len(ds := count(tf, 5).batch(2).snapshot(str(tmp))), specs(ds)


def case_parallel_interleave_orders(tf, tmp):
    old = tf.data.experimental
    return [ints(pairs.apply(old.parallel_interleave(run, cycle, block))) for pairs, run in (runs(tf, [3, 0, 1, 5, 0, 0, 2, 4]), runs(tf, [2, 2, 2, 1, 6])) for cycle in (1, 2, 3, 9) for block in (1, 2, 3)]


def case_map_and_batch_forms(tf, tmp):
    old = tf.data.experimental
    return count(tf, 5).apply(old.map_and_batch(lambda x: (x, -x), 2, 2, True)), sizes(count(tf, 5).apply(old.map_and_batch(lambda x: x, 2)))


def case_map_and_batch_with_both_counts_raises(tf, tmp):
    old = tf.data.experimental
    return old.map_and_batch(lambda x: x, 2, 1, False, 1)


def case_group_by_reducer_means(tf, tmp):
    old = tf.data.experimental
    return (ds := count(tf, 9).apply(old.group_by_reducer(lambda x: 1 - x % 3, old.Reducer(lambda k: (k, 0.0), lambda s, x: (s[0], s[1] + tf.cast(x, tf.float32)), lambda k, total: {"k": k, "mean": total / 3})))), specs(ds)


def case_group_by_reducer_growing(tf, tmp):
    old = tf.data.experimental
    return (ds := count(tf, 5).apply(old.group_by_reducer(lambda x: x % 2, old.Reducer(lambda _: tf.zeros([0], tf.int64), lambda s, x: tf.concat([s, [x]], 0), lambda s: s)))), specs(ds)


def case_group_by_reducer_changing_type_raises(tf, tmp):
    old = tf.data.experimental
    return count(tf, 2).apply(old.group_by_reducer(lambda x: x, old.Reducer(lambda _: 0, lambda s, x: x, lambda s: s)))


def case_pad_to_cardinality(tf, tmp):
    old = tf.data.experimental
    return (ds := slices(tf, {"a": [[1, 2]], "b": {"s": ["x"]}}).apply(old.pad_to_cardinality(3, "real"))), len(ds)


def case_pad_to_fewer_raises(tf, tmp):
    old = tf.data.experimental
    return slices(tf, {"a": [1, 2]}).apply(old.pad_to_cardinality(1))


def case_pad_tuples_raises(tf, tmp):
    old = tf.data.experimental
    return count(tf, 2).apply(old.pad_to_cardinality(3))


def case_at_in_a_shuffle(tf, tmp):
    old = tf.data.experimental
    return sorted(int(old.at(ds, i)) for ds in [count(tf, 6).shuffle(6, seed=1)] for i in range(6))


def case_at_beyond_the_end_raises(tf, tmp):
    old = tf.data.experimental
    return old.at(count(tf, 2), 2)


def case_at_a_negative_index_raises(tf, tmp):
    old = tf.data.experimental
    return old.at(count(tf, 2), -1)


def case_at_after_a_filter_raises(tf, tmp):
    old = tf.data.experimental
    return old.at(count(tf, 2).filter(lambda x: True), 0)


def case_from_list_of_nothing_raises(tf, tmp):
    old = tf.data.experimental
    return old.from_list([])


def case_from_list_of_two_structures_raises(tf, tmp):
    old = tf.data.experimental
    return old.from_list([(1, 2), 3])


def case_counter_and_older_spellings(tf, tmp):
    old = tf.data.experimental
    return old.Counter(3, 2, tf.int32).take(2), count(tf, 5).apply(old.take_while(lambda x: x < 3)).apply(old.enumerate_dataset(4)), rows(tf, 2, 3).apply(old.unbatch()).apply(old.unique())


def case_choose_goes_on_by_default(tf, tmp):
    old = tf.data.experimental
    return old.choose_from_datasets([count(tf, 1), count(tf, 5, 9)], count(tf, 2).repeat(3))


def case_optionals(tf, tmp):
    old = tf.data.experimental
    return old.get_next_as_optional(iter(count(tf, 4, 6))).get_value(), old.Optional.from_value((1, "a")).get_value(), old.Optional.empty(tf.TensorSpec([], tf.int32)).has_value()


def case_copies_to_the_host(tf, tmp):
    old = tf.data.experimental
    return count(tf, 2).apply(old.copy_to_device("/cpu:0")), count(tf, 2).apply(old.prefetch_to_device("/cpu:0", 1))


def case_table_of_pairs(tf, tmp):
    old = tf.data.experimental
    return old.table_from_dataset(slices(tf, ([1, 2], ["a", "b"])), default_value="?", key_dtype=tf.int32).lookup(tf.constant([2, 3]))


def case_table_of_strings_without_a_default_raises(tf, tmp):
    old = tf.data.experimental
    return old.table_from_dataset(slices(tf, ([1, 2], ["a", "b"])))


def case_table_of_single_values_raises(tf, tmp):
    old = tf.data.experimental
    return old.table_from_dataset(count(tf, 2))


def case_index_table_with_buckets(tf, tmp):
    old = tf.data.experimental
    return old.index_table_from_dataset(slices(tf, ["a", "b", "c"]), 5, 2).lookup(tf.constant(["b", "c", "zz"]))


def case_index_table_that_is_too_short_raises(tf, tmp):
    old = tf.data.experimental
    return old.index_table_from_dataset(slices(tf, ["a"]), vocab_size=2).size()


def case_table_initializer(tf, tmp):
    old = tf.data.experimental
    return tf.lookup.StaticHashTable(old.DatasetInitializer(count(tf, 3).map(lambda x: (x, x * x))), -1).lookup(tf.constant([2, 7], tf.int64))


def case_sql_conversions(tf, tmp):
    old = tf.data.experimental
    return old.SqlDataset("sqlite", (path := database(tmp)), "SELECT * FROM t", (tf.string, tf.int32, tf.float64)), old.SqlDataset("sqlite", path, "SELECT * FROM t", (tf.int64, tf.uint8, tf.bool))


def case_sql_with_too_few_types_raises(tf, tmp):
    old = tf.data.experimental
    return old.SqlDataset("sqlite", database(tmp), "SELECT * FROM t", (tf.string,))


def case_sql_with_a_bad_query_raises(tf, tmp):
    old = tf.data.experimental
    return old.SqlDataset("sqlite", database(tmp), "SELECT * FROM missing", (tf.string,))


def case_sql_with_another_driver_raises(tf, tmp):
    old = tf.data.experimental
    return old.SqlDataset("mysql", database(tmp), "SELECT a FROM t", (tf.string,))


def case_batched_features(tf, tmp):
    old = tf.data.experimental
    return (ds := old.make_batched_features_dataset((made := examples(tf, tmp))[0], 4, made[1], label_key="n", num_epochs=1, shuffle=False, reader_num_threads=2)), specs(ds)


def case_batched_features_without_end(tf, tmp):
    old = tf.data.experimental
    return (ds := old.make_batched_features_dataset((made := examples(tf, tmp))[0], 4, made[1], shuffle=False)).take(2), specs(ds)


def case_batched_features_with_a_missing_label_raises(tf, tmp):
    old = tf.data.experimental
    return old.make_batched_features_dataset((made := examples(tf, tmp))[0], 4, made[1], label_key="z")


def case_parse_example_dataset_of_scalars_raises(tf, tmp):
    old = tf.data.experimental
    return one(tf, "").apply(old.parse_example_dataset({"n": tf.io.VarLenFeature(tf.int64)}))


def case_writer_of_numbers_raises(tf, tmp):
    old = tf.data.experimental
    return old.TFRecordWriter(str(tmp / "r")).write(count(tf, 2))
