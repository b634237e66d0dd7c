"""TensorFlow 1's graphs, sessions, placeholders and iterators."""

import contextlib
import functools
import itertools

import numpy as np


def in_a_session(case):
    """The case gets `tf.compat.v1`, and a session on a graph of its own."""

    @functools.wraps(case)
    def run(tf, tmp):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            return case(tf.compat.v1, session, tmp)

    return run


def drained(tf, session, fetches, feeds=None):
    results = []
    with contextlib.suppress(tf.errors.OutOfRangeError):
        while len(results) < 30:
            results.append(session.run(fetches, feeds))
    return results


def passes(tf, session, dataset, *feeds):
    iterator = tf.data.make_initializable_iterator(dataset)
    step, results = iterator.get_next(), []
    for feed in feeds:
        session.run(iterator.initializer, feed)
        results.append(drained(tf, session, step))
    return results


def counting(tf, *ends):
    return tf.data.Dataset.range(*ends).make_one_shot_iterator().get_next()


def all_differ(values):
    return len({np.asarray(value).tobytes() for value in values}) == len(values)


def record_files(tf, tmp):
    for shard in range(3):
        with tf.python_io.TFRecordWriter(str(tmp / f"{shard}.tfrecord")) as writer:
            for number in range(3 * shard, 3 * shard + 3):
                words = tf.train.Feature(int64_list=tf.train.Int64List(value=range(number % 3 + 1)))
                pixels = tf.train.Feature(bytes_list=tf.train.BytesList(value=[bytes([number] * 4)]))
                features = tf.train.Features(feature={"words": words, "pixels": pixels})
                writer.write(tf.train.Example(features=features).SerializeToString())
    return [str(tmp / f"{shard}.tfrecord") for shard in range(3)]


# Iterators


@in_a_session
def case_fetches_share_an_element_and_separate_runs_do_not(tf, session, tmp):
    pairs = tf.data.Dataset.range(6).map(lambda n: (n, {"word": tf.as_string(n)}))
    number, rest = pairs.make_one_shot_iterator().get_next()
    together = session.run({"both": (number, rest), "twice": [number * 2, number + number]})
    return together, session.run(number), session.run(rest), number.eval()


@in_a_session
def case_each_get_next_takes_an_element(tf, session, tmp):
    iterator = tf.data.Dataset.range(9).make_one_shot_iterator()
    return sorted(session.run([iterator.get_next(), iterator.get_next()])), session.run(iterator.get_next())


@in_a_session
def case_the_end_stays_the_end_raises(tf, session, tmp):
    step = counting(tf, 1)
    drained(tf, session, step)
    session.run(step)


@in_a_session
def case_an_uninitialised_iterator_raises(tf, session, tmp):
    session.run(tf.data.Dataset.range(3).make_initializable_iterator().get_next())


@in_a_session
def case_an_iterator_goes_on_after_a_bad_element(tf, session, tmp):
    numbers = tf.data.Dataset.from_tensor_slices(["1", "x", "3"]).map(tf.string_to_number)
    step, results = numbers.make_one_shot_iterator().get_next(), []
    for _ in range(3):
        try:
            results.append(session.run(step))
        except tf.errors.InvalidArgumentError:
            results.append("bad")
    return results


@in_a_session
def case_each_session_has_its_own_position(tf, session, tmp):
    step = counting(tf, 9)
    first = [session.run(step), session.run(step)]
    with tf.Session() as other:
        second = step.eval(), other.run(step)
    return first, second, step.eval()


@in_a_session
def case_fed_file_names(tf, session, tmp):
    names, paths = tf.placeholder(tf.string, [None]), record_files(tf, tmp)

    def parse(record):
        found = tf.parse_single_example(record, {"words": tf.VarLenFeature(tf.int64), "pixels": tf.FixedLenFeature([], tf.string)})
        return tf.reshape(tf.decode_raw(found["pixels"], tf.uint8), [2, 2]), tf.sparse_tensor_to_dense(found["words"])

    dataset = tf.data.TFRecordDataset(names).map(parse).padded_batch(4, ([2, 2], [None])).prefetch(1)
    known = isinstance(dataset, tf.data.Dataset), str(dataset.output_shapes[0]), [t.name for t in dataset.output_types]
    return known, passes(tf, session, dataset, {names: paths[:2]}, {names: np.array(paths[2:])})


@in_a_session
def case_a_fed_name_of_unknown_shape(tf, session, tmp):
    (tmp / "a.txt").write_text("head\none\ntwo\n")
    name, skipped = tf.placeholder(tf.string), tf.placeholder(tf.int64)
    lines = tf.data.TextLineDataset(name).skip(skipped)
    return passes(tf, session, lines, {name: str(tmp / "a.txt"), skipped: 1}, {name: [str(tmp / "a.txt")] * 2, skipped: 4})


@in_a_session
def case_a_fed_pattern_and_shard(tf, session, tmp):
    record_files(tf, tmp)
    pattern, shards, index = tf.placeholder(tf.string, []), tf.placeholder(tf.int64, []), tf.placeholder(tf.int64, [])
    names = tf.data.Dataset.list_files(pattern, shuffle=False).shard(shards, index)
    records = names.apply(tf.data.experimental.parallel_interleave(tf.data.TFRecordDataset, 2, block_length=3))
    return passes(tf, session, records.map(tf.strings.length), {pattern: str(tmp / "*.tfrecord"), shards: 2, index: 0})


@in_a_session
def case_fed_names_that_python_code_loads(tf, session, tmp):
    def resized(picture):
        picture.set_shape([None, None, 3])
        return tf.image.resize_images(picture, [1, 2])

    names, pictures = tf.placeholder(tf.string, [None]), {b"grey": np.full((4, 4, 3), 9, np.uint8)}
    dataset = tf.data.Dataset.from_tensor_slices(names).map(lambda name: tf.py_func(pictures.__getitem__, [name], tf.uint8))
    return passes(tf, session, dataset.map(resized).batch(2), {names: ["grey"]})


@in_a_session
def case_fed_arrays_and_batch_size(tf, session, tmp):
    x, y, size = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int64)
    dataset = tf.data.Dataset.from_tensor_slices({"x": x, "y": y}).repeat(2).batch(size, drop_remainder=True)
    feeds = {x: np.arange(6.0).reshape(3, 2), y: [1.0, 2.0, 3.0], size: 4}, {x: [[1, 2]], y: [7], size: 1}
    return str(dataset.output_shapes["x"]), passes(tf, session, dataset, *feeds)


@in_a_session
def case_sizes_computed_from_a_placeholder(tf, session, tmp):
    rows = tf.placeholder(tf.int64, [None])
    count = tf.cast(tf.shape(rows)[0], tf.int64)
    joined = tf.data.Dataset.zip((tf.data.Dataset.range(100), tf.data.Dataset.from_tensor_slices(rows + 1)))
    joined = tf.data.Dataset.from_tensors((np.int64(-1), np.int64(-1))).concatenate(joined)
    dataset = joined.apply(tf.data.experimental.map_and_batch(lambda a, b: a * b, count))
    return passes(tf, session, dataset, {rows: [5, 6, 7]})


@in_a_session
def case_a_fed_generator_argument(tf, session, tmp):
    end = tf.placeholder(tf.int32, [])
    return passes(tf, session, tf.data.Dataset.from_generator(range, tf.int32, [], args=[end]), {end: 2}, {end: 3})


@in_a_session
def case_functions_that_use_placeholders(tf, session, tmp):
    factor, training = tf.placeholder(tf.int64, []), tf.placeholder(tf.bool, [])
    settings = {"least": tf.placeholder_with_default(np.int64(1), [])}
    dataset = tf.data.Dataset.range(5).filter(lambda n: n >= settings["least"])
    dataset = dataset.map(lambda n: (n, tf.cond(training, lambda: n * factor, lambda: -n)))
    dataset = dataset.flat_map(lambda n, m: tf.data.Dataset.from_tensors(m).repeat(factor)).batch(20)
    feeds = {factor: 2, training: True}, {factor: 1, training: False, settings["least"]: 3}
    return passes(tf, session, dataset, *feeds)


@in_a_session
def case_buckets_of_a_fed_size(tf, session, tmp):
    with tf.variable_scope("input"):
        size = tf.placeholder(tf.int64, [])
        buckets = tf.data.experimental.group_by_window(lambda n: n % size, lambda key, rows: rows.batch(size), size)
    session.run([tf.initialize_all_variables(), tf.initialize_all_tables()])
    return size.name, passes(tf, session, tf.data.Dataset.range(7).apply(buckets), {size: 2}, {size: 3})


@in_a_session
def case_a_method_maps_with_one_of_its_objects_placeholders(tf, session, tmp):
    class Reader:
        def __init__(self):
            self.unfed, self.other = tf.placeholder(tf.int64), counting(tf, 50, 60)
            self.side = tf.placeholder(tf.int32, [])

        def crop(self, picture):
            return tf.image.resize_images(picture, [self.side, self.side])[..., 0]

    reader = Reader()
    pictures = tf.data.Dataset.from_tensors(np.arange(48.0).reshape(4, 4, 3)).map(reader.crop)
    return passes(tf, session, pictures, {reader.side: 2}), session.run(reader.other)


@in_a_session
def case_a_one_shot_iterator_on_a_placeholder_raises(tf, session, tmp):
    tf.data.Dataset.range(tf.placeholder(tf.int64, [])).make_one_shot_iterator()


@in_a_session
def case_an_unfed_placeholder_raises(tf, session, tmp):
    session.run(tf.data.Dataset.range(tf.placeholder(tf.int64, [])).make_initializable_iterator().initializer)


@in_a_session
def case_a_feed_of_another_shape_raises(tf, session, tmp):
    rows = tf.placeholder(tf.float32, [None, 2])
    session.run(rows, {rows: [1.0, 2.0]})


@in_a_session
def case_reinitializable_with_fed_and_plain_datasets(tf, session, tmp):
    rows = tf.placeholder(tf.float32, [None, 2])
    train, test = tf.data.Dataset.from_tensor_slices(rows).batch(2), tf.data.Dataset.from_tensors(np.ones((1, 2), np.float32))
    iterator = tf.data.Iterator.from_structure(train.output_types, train.output_shapes)
    total, results = tf.reduce_sum(iterator.get_next(), 1), []
    for start, feed in [(iterator.make_initializer(train), {rows: np.eye(3, 2)}), (iterator.make_initializer(test), None)] * 2:
        start.run(feed)
        results.append(drained(tf, session, total))
    return results


@in_a_session
def case_a_dataset_of_another_type_raises(tf, session, tmp):
    tf.data.Iterator.from_structure(tf.float32).make_initializer(tf.data.Dataset.range(3))


@in_a_session
def case_feedable_with_no_shapes(tf, session, tmp):
    train, test = tf.data.Dataset.range(99).batch(4), tf.data.Dataset.range(50, 58).batch(4)
    handle = tf.placeholder(tf.string)
    step = tf.reshape(tf.data.Iterator.from_string_handle(handle, train.output_types).get_next(), [2, 2])
    train, test = train.make_one_shot_iterator(), test.make_initializable_iterator()
    handles, results = session.run([train.string_handle(), test.string_handle()]), []
    for _ in range(2):
        results.append(session.run(step, {handle: handles[0]}))
        session.run(test.initializer)
        results.append(drained(tf, session, step, {handle: handles[1]}))
    return results, step.shape.as_list(), session.run(train.get_next())


@in_a_session
def case_a_handle_that_is_not_fed(tf, session, tmp):
    numbers = tf.data.Dataset.range(5).make_one_shot_iterator()
    handles = numbers.string_handle(), session.run(numbers.string_handle())
    return [session.run(tf.data.Iterator.from_string_handle(handle, tf.int64).get_next()) for handle in handles]


@in_a_session
def case_initializers_in_a_group_and_in_the_tables_collection(tf, session, tmp):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    words = tf.data.Dataset.from_tensor_slices(["b", "c"])
    first, second, third = (ds.make_initializable_iterator() for ds in (words.map(table.lookup), words, words))
    tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, third.initializer)
    tf.global_variables_initializer().run()
    done = session.run([table.initializer, tf.tables_initializer(), tf.local_variables_initializer()])
    session.run(tf.group(first.initializer, second.initializer))
    return done, drained(tf, session, [first.get_next(), table.lookup(second.get_next()), third.get_next()])


@in_a_session
def case_get_next_as_optional(tf, session, tmp):
    maybe = tf.data.experimental.get_next_as_optional(tf.data.Dataset.range(2).make_one_shot_iterator())
    value = tf.cond(maybe.has_value(), maybe.get_value, lambda: np.int64(-1))
    return [session.run(value) for _ in range(3)]


@in_a_session
def case_reduce_and_get_single_element(tf, session, tmp):
    rows = tf.placeholder(tf.int32, [None])
    dataset = tf.data.Dataset.from_tensor_slices(rows)
    fetches = dataset.reduce(0, lambda total, n: total + n), tf.data.experimental.get_single_element(dataset.batch(9))
    return [session.run((*fetches, dataset.cardinality()), {rows: values}) for values in ([1, 2], [5])]


@in_a_session
def case_sparse_and_ragged_elements(tf, session, tmp):
    lines = tf.data.Dataset.from_tensor_slices(["a b", "c", "d e f"]).batch(2)
    sparse, ragged = lines.map(lambda x: (tf.string_split(x), tf.compat.v2.strings.split(x))).make_one_shot_iterator().get_next()
    kinds = [isinstance(part, kind) for part in (sparse, ragged) for kind in (tf.Tensor, tf.SparseTensor, tf.RaggedTensor)]
    lengths = tf.SparseTensor(sparse.indices, tf.strings.length(sparse.values), sparse.dense_shape)
    first, rows = session.run([sparse, ragged])
    later = session.run([tf.sparse_tensor_to_dense(lengths), ragged.to_tensor("-"), ragged.row_lengths()])
    return kinds, first, rows.to_list(), rows.row_splits, later


@in_a_session
def case_a_sparse_placeholder(tf, session, tmp):
    entries = tf.sparse_placeholder(tf.float32, [None, 2])
    dense = tf.data.Dataset.from_tensor_slices(entries).map(tf.sparse_tensor_to_dense)
    return passes(tf, session, dense, {entries: tf.SparseTensorValue([[0, 1], [2, 0]], [5, 6], [3, 2])})


# What is computed from an element


@in_a_session
def case_operations_and_operators_follow_the_iterator(tf, session, tmp):
    rows = tf.data.Dataset.from_tensor_slices(np.arange(20, dtype=np.uint8).reshape(5, 4)).batch(2)
    x = tf.to_float(rows.make_one_shot_iterator().get_next())
    left, right = tf.split(x, 2, axis=1)
    scaled = 1 - np.float32([1, 2]) * left / tf.constant(4.0) + -right**2
    scaled += abs(x[:, ::2]) @ tf.eye(2)
    chosen = tf.where((x > 3) & ~(x >= 12), x, tf.zeros_like(x))
    return drained(tf, session, [scaled, chosen, x[tf.shape(x)[0] - 1, 1:], tf.one_hot(tf.argmax(x, 1), 4), tf.unique(x[0] // 2)[0]])


@in_a_session
def case_static_shapes_and_dtypes(tf, session, tmp):
    pictures = tf.data.Dataset.from_tensors(np.zeros((6, 8, 3), np.uint8)).repeat(5).batch(2).make_one_shot_iterator().get_next()
    unknown = tf.placeholder(tf.float32)
    derived = [
        pictures, tf.image.resize_images(pictures, [4, 4]), tf.reshape(pictures, [-1, 144]), tf.shape(pictures), pictures[0],
        tf.reshape(pictures, [2, 6, 24]), tf.concat([pictures, pictures], -1), tf.reduce_max(pictures, 0), unknown, unknown + 1,
        tf.random_uniform([3, 2]), tf.image.decode_png(tf.placeholder(tf.string, []), 3),
        tf.random_normal([80, 80]) * 2, tf.ones([80, 80])[tf.placeholder(tf.int32, []) :], tf.zeros([tf.shape(pictures)[0], 5000]),
    ]
    described = [(str(x.get_shape()), x.dtype.name, tf.is_tensor(x), isinstance(x, tf.Tensor)) for x in derived]
    unknown.set_shape([None, 5])
    return described, tf.transpose(unknown).shape.as_list(), tf.executing_eagerly()


@in_a_session
def case_operands_that_fit_only_the_real_batch(tf, session, tmp):
    rows = tf.data.Dataset.range(60).batch(30).make_one_shot_iterator().get_next()
    thirds = tf.split(rows, 3)
    return drained(tf, session, [tf.reduce_sum(rows * np.arange(30)), rows[29] + 1, thirds[2]])


@in_a_session
def case_parsing_after_get_next(tf, session, tmp):
    records = tf.data.TFRecordDataset(record_files(tf, tmp)[0]).batch(2).make_one_shot_iterator().get_next()
    found = tf.parse_example(records, {"words": tf.VarLenFeature(tf.int64), "pixels": tf.FixedLenFeature([], tf.string)})
    found["pixels"] = tf.decode_raw(found["pixels"], tf.uint8)
    return drained(tf, session, found)


@in_a_session
def case_equality_is_identity(tf, session, tmp):
    step = counting(tf, 3)
    return step == 0, step != 0, step == step, session.run(tf.equal(step, 0))


@in_a_session
def case_a_branch_in_python_raises(tf, session, tmp):
    bool(counting(tf, 3) > 1)


@in_a_session
def case_feeding_an_element_leaves_the_iterator_alone(tf, session, tmp):
    step = counting(tf, 3)
    return session.run(step + 1, {step: 70}), session.run(step + 1)


@in_a_session
def case_cond_reads_only_the_iterator_that_it_calls(tf, session, tmp):
    train, test = (tf.data.Dataset.range(first, 99).make_one_shot_iterator() for first in (0, 50))
    training, outside = tf.placeholder(tf.bool, []), counting(tf, 10, 20)
    step = tf.cond(training, train.get_next, lambda: test.get_next() + 0 * outside)
    return [session.run(step, {training: flag}) for flag in (True, False, True)], session.run(outside)


@in_a_session
def case_branches_keep_the_values_that_names_had(tf, session, tmp):
    example = {"n": counting(tf, 4)}
    for limit in (1, 20):
        example["n"] = tf.cond(example["n"] > limit, lambda: example["n"] * 10, lambda: example["n"] + limit)
    labelled = tf.case([(example["n"] < 22, lambda: tf.constant("small"))], lambda: tf.as_string(example["n"]))
    return drained(tf, session, [example, labelled])


@in_a_session
def case_loops_over_an_element(tf, session, tmp):
    rows = tf.data.Dataset.range(1, 6).batch(3).make_one_shot_iterator().get_next()
    top = tf.reduce_max(rows)
    padded = tf.map_fn(lambda n: tf.stack([n, top - n]), rows)
    running = tf.scan(lambda total, n: total + n, rows)
    squares = tf.TensorArray(tf.int64, 0, dynamic_size=True)
    _, squares = tf.while_loop(lambda i, _: i < tf.size(rows), lambda i, done: (i + 1, done.write(i, rows[i] ** 2)), [0, squares])
    halved = tf.while_loop(lambda n: n > 100, lambda n: n // 2, [top * 25])
    return padded.shape.as_list(), drained(tf, session, [padded, running, squares.stack(), halved])


@in_a_session
def case_a_failed_assertion_raises(tf, session, tmp):
    step = counting(tf, 3)
    with tf.control_dependencies([tf.assert_less(step, np.int64(1))]):
        checked = tf.identity(step)
    session.run(checked)
    session.run(checked)


@in_a_session
def case_py_func_runs_once_in_each_run(tf, session, tmp):
    calls = itertools.count()
    made = tf.py_func(lambda: np.full(2, next(calls), np.int32), [], tf.int32)
    doubled, text = tf.py_func(lambda x: (x * 2, b"done"), [made], [tf.int32, tf.string])
    doubled.set_shape([2])
    return [session.run([made, tf.unstack(doubled), text]) for _ in range(2)]


@in_a_session
def case_files_are_written_and_read_in_a_run(tf, session, tmp):
    contents, write = tf.read_file(str(tmp / "note")), tf.write_file(str(tmp / "note"), "one")
    return (tmp / "note").exists(), session.run(write), session.run(contents)


@in_a_session
def case_a_counter_variable(tf, session, tmp):
    count = tf.compat.v2.Variable(0)
    step, tenfold = count.assign_add(2), count * 10
    session.run(tf.global_variables_initializer())
    return [(session.run(step), session.run(tenfold), session.run(count)) for _ in range(2)]


# Draws


@in_a_session
def case_draws_are_new_in_each_run_and_shared_within_it(tf, session, tmp):
    picture = tf.constant(np.arange(300, dtype=np.float32).reshape(10, 10, 3))
    noise = tf.random_normal([4])
    generator = tf.random.Generator.from_seed(1)
    varying = [
        noise, noise * 2 + 1, tf.random_uniform([4], seed=3), tf.random_shuffle(tf.range(50)), generator.normal([4]),
        tf.image.random_brightness(picture, 0.5), tf.nn.dropout(picture, rate=0.5), tf.multinomial(tf.zeros([1, 9]), 30),
        tf.map_fn(lambda x: x + tf.random_uniform([]), tf.zeros([3])), tf.cond(tf.constant(True), lambda: noise, lambda: -noise),
    ]
    session.run(tf.global_variables_initializer())
    runs = [session.run(varying) for _ in range(3)]
    return [all_differ(values) for values in zip(*runs)], all(np.allclose(run[0] * 2 + 1, run[1]) for run in runs), all_differ(runs[0][8])


@in_a_session
def case_seeded_draws_start_again_in_each_session(tf, session, tmp):
    unseeded, own = tf.random_uniform([4]), tf.random_uniform([4], seed=1)
    tf.set_random_seed(7)
    draws = [unseeded, own, tf.random_uniform([4]), tf.random_uniform([4])]
    tf.set_random_seed(None)
    with tf.Session() as other:
        runs = [[each.run(draws) for _ in range(2)] for each in (session, other)]
    return [np.array_equal(a, b) for turn in zip(*runs) for a, b in zip(*turn)], all_differ(runs[0][0] + runs[0][1])


@in_a_session
def case_a_random_source_is_drawn_at_each_initialisation(tf, session, tmp):
    rows = tf.data.Dataset.from_tensor_slices(tf.random_uniform([2, 4])).repeat(2)
    first, second = passes(tf, session, rows, None, None)
    once = drained(tf, session, tf.data.Dataset.range(3).map(lambda _: tf.random_uniform([4])).make_one_shot_iterator().get_next())
    return np.array_equal(first[:2], first[2:]), all_differ(first[:2] + second[:2]), all_differ(once)


@in_a_session
def case_each_initialisation_shuffles_anew(tf, session, tmp):
    end = tf.placeholder(tf.int64, [])
    datasets = [tf.data.Dataset.range(stop).shuffle(50).batch(50) for stop in (50, end)]
    return [all_differ(passes(tf, session, dataset, {end: 50}, {end: 50})) for dataset in datasets]


@in_a_session
def case_a_seeded_shuffle_is_the_same_for_each_iterator(tf, session, tmp):
    end = tf.placeholder(tf.int64, [])
    datasets = [tf.data.Dataset.range(stop).shuffle(50, seed=1).batch(50).repeat(2) for stop in (50, end)]
    orders = [passes(tf, session, dataset, {end: 50}, {end: 50}) + passes(tf, session, dataset, {end: 50}) for dataset in datasets]
    return [(all_differ(first), np.array_equal(first, second), np.array_equal(first, third)) for first, second, third in orders]


@in_a_session
def case_a_split_after_a_shuffle_is_whole_in_a_seeded_graph(tf, session, tmp):
    tf.set_random_seed(3)
    end, results = tf.placeholder(tf.int64, []), []
    for shuffled in (tf.data.Dataset.range(stop).shuffle(20) for stop in (20, end)):
        (train,), (test,) = (passes(tf, session, part, {end: 20}) for part in (shuffled.take(15), shuffled.skip(15)))
        results.append(np.sort(train + test))
    tf.set_random_seed(None)
    return results


# Graphs and sessions


def case_a_graph_is_built_and_run_later(tf, tmp):
    v1, graph = tf.compat.v1, tf.Graph()
    with graph.as_default(), graph.device("/cpu:0"):
        rows = v1.placeholder(tf.int32, [None], name="rows")
        with tf.name_scope("input"):
            tf.reduce_sum(rows, name="total")
        constants = {"six": tf.constant(2) * 3, "text": tf.strings.join(["a", "b"])}
        doubled = tf.multiply(rows, 2)
    graph.finalize()
    config = v1.ConfigProto(allow_soft_placement=True, gpu_options=v1.GPUOptions(allow_growth=True), device_count={"GPU": 0})
    config.gpu_options.per_process_gpu_memory_fraction = 0.5
    config.graph_options.optimizer_options.do_constant_folding = True
    session = v1.Session(graph=graph, config=config)
    results = [session.run([graph.get_tensor_by_name("input/total:0"), doubled, constants], {"rows:0": [n, 2]}) for n in (1, 5)]
    return results, constants["six"].eval(session=session), rows.name, rows.graph is graph, tf.executing_eagerly()


def case_an_interactive_session(tf, tmp):
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        session = v1.InteractiveSession()
        end = v1.placeholder(tf.int64, [])
        iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(end))
        iterator.initializer.run({end: 5})
        step = iterator.get_next()
        results = step.eval(), step.eval(), tf.constant("a").eval(), v1.get_default_session() is session
        session.close()
        return results, v1.get_default_session()


def case_a_monitored_session_ends_with_the_data(tf, tmp):
    v1, results = tf.compat.v1, []
    for make in (v1.train.MonitoredSession, v1.train.MonitoredTrainingSession, v1.train.SingularMonitoredSession):
        with tf.Graph().as_default():
            iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(2))
            v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, iterator.initializer)
            step = iterator.get_next()
            with make() as session:
                while not session.should_stop():
                    results.append(session.run(step))
    return results


def case_a_placeholder_outside_a_graph_raises(tf, tmp):
    try:
        tf.compat.v1.placeholder(tf.int32)
    except RuntimeError as error:
        raise ValueError from error


@in_a_session
def case_a_tensor_of_another_graph_raises(tf, session, tmp):
    with tf.Graph().as_default():
        step = counting(tf, 3)
    session.run([counting(tf, 3), step])


@in_a_session
def case_a_closed_session_and_a_finalized_graph(tf, session, tmp):
    step, refused = counting(tf, 3), []
    tf.get_default_graph().finalize()
    session.close()
    for attempt in (lambda: session.run(step), lambda: tf.add(step, 1)):
        try:
            attempt()
        except RuntimeError:
            refused.append(True)
    return refused
