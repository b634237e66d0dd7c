"""What input tutorials call in keras.utils, keras.preprocessing, keras.applications and tf.distribute."""

import io
import json

import numpy as np
from PIL import Image


def noise(*shape):
    return np.random.RandomState(0).randint(0, 256, shape).astype(np.uint8)


def kind_of_error(call):
    try:
        call()
    except (TypeError, ValueError) as error:
        return "TypeError" if isinstance(error, TypeError) else "ValueError"


# Windows of a series


def case_windows(tf, tmp):
    make, series = tf.keras.utils.timeseries_dataset_from_array, np.arange(24.0).reshape(12, 2)
    return [
        make(series, None, 3, batch_size=4), make(series, np.arange(5), 2, sampling_rate=3, batch_size=None),
        make(series.astype(np.float32), series[3:, 0], 3, sequence_stride=2, start_index=1, end_index=10),
        make(list(range(7)), list("abcdefg"), 5), make(series, None, 13),
    ]


def case_shuffled_windows_keep_their_targets(tf, tmp):
    ds = tf.keras.utils.timeseries_dataset_from_array(np.arange(40), np.arange(40) * 10, 3, 2, batch_size=4, shuffle=True, seed=1)
    rows = [(x.tolist(), int(y)) for x, y in ds.unbatch().as_numpy_iterator()]
    return len(ds), sorted(rows), rows == sorted(rows)


def case_windows_with_bad_arguments(tf, tmp):
    bad = {"start_index": -1}, {"start_index": 6}, {"end_index": 6}, {"start_index": 3, "end_index": 3}, {"sampling_rate": 0}, {"sequence_stride": 6}
    return [kind_of_error(lambda: tf.keras.utils.timeseries_dataset_from_array(np.arange(6), None, 2, **options)) for options in bad]


# Splits


def case_split_sizes(tf, tmp):
    sizes = (0.75, None), (None, 3), (2, 0.3), (0.25, 0.25)
    return [tf.keras.utils.split_dataset(tf.data.Dataset.range(10), *pair) for pair in sizes]


def case_split_with_a_seed(tf, tmp):
    ds = tf.data.Dataset.from_tensor_slices(({"x": noise(7, 2), "even": np.arange(7) % 2 == 0}, np.arange(7.0)))
    return tf.keras.utils.split_dataset(ds, 0.6, shuffle=True, seed=4)


def case_split_of_arrays(tf, tmp):
    split, x = tf.keras.utils.split_dataset, np.arange(8).reshape(4, 2)
    return split(x, 3), split(x / 2, 3), split(x[:, 0], 3), split((x, x[:, 0] / 2), 1, shuffle=True, seed=0), split([noise(4), x], 2)


def case_split_of_batches(tf, tmp):
    batches = tf.data.Dataset.range(12).batch(3)
    return tf.keras.utils.split_dataset(batches, 7), tf.keras.utils.split_dataset(batches.prefetch(1), 3)


def case_split_of_a_reshuffling_dataset_does_not_leak(tf, tmp):
    left, right = tf.keras.utils.split_dataset(tf.data.Dataset.range(20).shuffle(20), 0.5)
    return [sorted(int(x) for side in (left, right) for x in side) for _ in range(2)]


def case_split_with_bad_arguments(tf, tmp):
    split, x = tf.keras.utils.split_dataset, np.arange(10)
    bad = (x,), (x, 10), (x, 1.0), (x, 0.01), (x, -1), (x, 6, 6), (x, "half"), ([1, 2, 3], 1), ((x, x[:5]), 1), ({"x": x}, 1)
    return [kind_of_error(lambda: split(*arguments)) for arguments in bad]


def case_batches_by_number(tf, tmp):
    class Pairs(tf.keras.utils.Sequence):
        def __len__(self):
            return 3

        def __getitem__(self, number):
            return np.arange(2) + 2 * number

    return list(Pairs(workers=2)), Pairs().num_batches, Pairs().on_epoch_end()


# Sounds


def sounds(tf, tmp):
    for number in range(5):
        (tmp / "ab"[number % 2]).mkdir(exist_ok=True)
        wave = noise(3 + number, 1).astype(np.float32) / 256
        tf.io.write_file(str(tmp / "ab"[number % 2] / f"{number}.wav"), tf.audio.encode_wav(wave, 8000))
    return tmp


def case_sounds_padded_cut_and_ragged(tf, tmp):
    options = {}, {"output_sequence_length": 4, "label_mode": "categorical"}, {"ragged": True, "labels": None}, {"batch_size": None}
    found = [tf.keras.utils.audio_dataset_from_directory(sounds(tf, tmp), **{"batch_size": 2, "shuffle": False, **more}) for more in options]
    return found, found[0].class_names, [ds.element_spec[0].shape.as_list() for ds in found[:2]]


def case_sounds_for_validation(tf, tmp):
    both = tf.keras.utils.audio_dataset_from_directory(sounds(tf, tmp), validation_split=0.4, subset="both", seed=3, label_mode="binary")
    return type(both).__name__, both[1]


def case_ragged_sounds_of_one_length_raises(tf, tmp):
    tf.keras.utils.audio_dataset_from_directory(sounds(tf, tmp), ragged=True, output_sequence_length=3)


# Pictures


def case_load_img(tf, tmp):
    utils, path = tf.keras.utils, tmp / "a.png"
    Image.fromarray(noise(5, 8, 4)).save(path)
    options = [{"color_mode": "grayscale"}, {"color_mode": "rgba", "target_size": (2, 2, 3)}, {"target_size": (3, 2), "keep_aspect_ratio": True}]
    options += [{"target_size": (2, 3), "interpolation": how} for how in ("nearest", "bilinear", "bicubic", "hamming", "box", "lanczos")]
    sources = str(path), bytes(path), io.BytesIO(path.read_bytes())
    return [utils.img_to_array(utils.load_img(path, **more)) for more in options], [utils.load_img(source).size for source in sources]


def case_load_img_keeps_sixteen_bits(tf, tmp):
    Image.fromarray(np.uint16([[3, 60000]])).save(tmp / "deep.png")
    image = tf.keras.preprocessing.image
    return image.img_to_array(image.load_img(tmp / "deep.png", color_mode="grayscale"), "channels_first", "int32")


def case_array_to_img(tf, tmp):
    convert = tf.keras.utils.array_to_img
    pictures = (
        convert(noise(2, 2, 3) / 300 - 0.5), convert(tf.constant(noise(2, 2, 4)), scale=False), convert(np.full((1, 2, 1), 7)),
        convert(noise(1, 2, 3), "channels_first"), convert(np.full((1, 1, 1), 300), scale=False),
    )
    return [(picture.mode, np.asarray(picture)) for picture in pictures]


def case_save_img(tf, tmp):
    save, file = tf.keras.utils.save_img, io.BytesIO()
    save(tmp / "a.png", noise(2, 2, 3) / 2)
    save(str(tmp / "b.JPG"), noise(2, 2, 4), quality=90)
    save(file, noise(2, 2, 1), file_format="jpg")
    return np.asarray(Image.open(tmp / "a.png")), [(Image.open(f).format, Image.open(f).mode) for f in (tmp / "b.JPG", file)]


def case_pictures_with_bad_arguments(tf, tmp):
    utils = tf.keras.utils
    utils.save_img(tmp / "a.png", noise(2, 2, 3))
    calls = (
        lambda: utils.load_img(3), lambda: utils.load_img(tmp / "a.png", "cmyk"), lambda: utils.load_img(tmp / "a.png", "rgb", (1, 1), "area"),
        lambda: utils.img_to_array(noise(3)), lambda: utils.array_to_img(noise(2, 2)), lambda: utils.array_to_img(noise(2, 2, 2)),
    )
    return [kind_of_error(call) for call in calls]


# Tables and texts

TABLE = {
    "age": np.float32([20, 35, 50, 41, 63]), "rooms": np.int64([1, 3, 3, 2, 9]), "job": ["cook", "vet", "cook", "poet", "cook"],
    "pay.k": np.float64([1.5, 2.0, 7.25, 3.0, 0.5]), "note": ["red fox", "red", "old fox", "", "hen"],
}


def table(tf, *names):
    return tf.data.Dataset.from_tensor_slices({name: TABLE[name] for name in names})


def case_feature_space_by_names(tf, tmp):
    kinds = (
        {"rooms": "integer_categorical", "age": "float_discretized", "job": "string_categorical", "pay.k": "float_normalized"},
        {"rooms": "integer_hashed", "age": "float", "job": "string_hashed", "pay.k": "float_rescaled"},
    )
    found, rows = [], table(tf, *kinds[0])
    for features in kinds:
        space = tf.keras.utils.FeatureSpace(features, crosses=[("rooms", "job")], crossing_dim=3, hashing_dim=4, num_discretization_bins=3)
        space.adapt(rows)
        found.append((rows.map(space), rows.batch(3).map(space), space({"rooms": 7, "age": 30.0, "job": "vet", "pay.k": 1.0})))
    return found


def case_feature_space_as_a_dict(tf, tmp):
    Space = tf.keras.utils.FeatureSpace
    features = {
        "age": Space.float_rescaled(0.5, 1), "job": Space.string_categorical(3, 1, "int"), "rooms": Space.integer_categorical(num_oov_indices=0),
        "note": Space.feature("string", tf.keras.layers.TextVectorization(output_mode="tf_idf"), "float"),
    }
    space, rows = Space(features, "dict", [Space.cross(("job", "rooms"), 5, "int")]), table(tf, *features)
    space.adapt(rows.batch(2))
    return space(next(iter(rows))), rows.batch(5).map(space), [str(word) for word in space.preprocessors["job"].get_vocabulary()]


def case_feature_space_before_adapt_raises(tf, tmp):
    tf.keras.utils.FeatureSpace({"age": "float_normalized"})({"age": 3.0})


def case_feature_space_joining_integers_raises(tf, tmp):
    Space = tf.keras.utils.FeatureSpace
    Space({"job": Space.string_hashed(3, "int")})({"job": "vet"})


TEXTS = ["The cat, the hat!", "A cat's\that", "", "the END"]


def case_tokenizer(tf, tmp):
    text, found = tf.keras.preprocessing.text, []
    for options in {}, {"num_words": 4, "oov_token": "<?>"}, {"num_words": 3}, {"char_level": True, "num_words": 5}, {"filters": "", "lower": False}, {"analyzer": str.split}:
        words = text.Tokenizer(**options)
        words.fit_on_texts(TEXTS)
        words.fit_on_texts([["Hat"]])
        numbers = words.texts_to_sequences([*TEXTS, "the new hat"])
        found.append((words.word_index, dict(words.word_counts), words.document_count, numbers, words.sequences_to_texts([*numbers, [0, 3, 99]])))
    return found, text.text_to_word_sequence(TEXTS[1])


def case_tokenizer_matrices_after_saving(tf, tmp):
    text = tf.keras.preprocessing.text
    words = text.Tokenizer(5)
    words.fit_on_texts(TEXTS)
    words.fit_on_sequences([[1, 1, 2]])
    config = {name: json.loads(value) if name.startswith(("word", "index")) else value for name, value in words.get_config().items()}
    words = text.tokenizer_from_json(words.to_json())
    return config, [words.texts_to_matrix(TEXTS, mode) for mode in ("binary", "count", "freq", "tfidf")], words.sequences_to_matrix([[1, 9]], "freq")


def case_skipgrams(tf, tmp):
    sequence = tf.keras.preprocessing.sequence
    pairs, labels = sequence.skipgrams([1, 2, 0, 3], 9, 2, 1.5, False, True)
    return (
        sequence.skipgrams([4, 2, 0, 3, 1], 5, 2, 0, seed=1), sequence.skipgrams([1, 2, 1], 3, 1, 0, False, sampling_table=[0, 0, 1]),
        pairs[:4], labels, all(1 <= word < 9 for _, word in pairs), sequence.make_sampling_table(4, 0.2),
    )


def case_negative_examples(tf, tmp):
    found = []
    tf.random.set_seed(0)
    for sample in tf.random.log_uniform_candidate_sampler, tf.random.uniform_candidate_sampler:
        drawn, true, expected = sample(tf.constant([[0, 3]], tf.int64), 2, 20000, False, 5)
        once = sample([[1]], 1, 5, True, 5, seed=1)
        shares = np.bincount(drawn.numpy()) / 20000
        found.append((shares, true, np.unique(expected.numpy()), tf.sort(once.sampled_candidates), bool(once.true_expected_count[0, 0] <= 1.2)))
    return found


case_negative_examples.atol = 0.02


def case_more_unique_negatives_than_classes_raises(tf, tmp):
    tf.random.uniform_candidate_sampler([[1]], 1, 6, True, 5)


def case_parts_of_an_element(tf, tmp):
    packed = [tf.keras.utils.pack_x_y_sample_weight(*parts) for parts in ([1], [[1, 2]], [1, 2], [1, 2, 3])]
    return packed, [tf.keras.utils.unpack_x_y_sample_weight(element) for element in packed]


def case_normalize(tf, tmp):
    x = np.float32([[3, 4], [0, 0]])
    return tf.keras.utils.normalize(x), tf.keras.utils.normalize(x.astype(int), 0, 1), tf.keras.utils.normalize(tf.constant(x))


# preprocess_input

FAMILIES = """convnext densenet efficientnet efficientnet_v2 imagenet_utils inception_resnet_v2 inception_v3 mobilenet
mobilenet_v2 mobilenet_v3 nasnet resnet resnet50 resnet_v2 vgg16 vgg19 xception""".split()


def case_every_family(tf, tmp):
    return {name: getattr(tf.keras.applications, name).preprocess_input(noise(1, 1, 3)) for name in FAMILIES}


def case_every_mode_on_tensors_and_in_map(tf, tmp):
    prepare, x = tf.keras.applications.imagenet_utils.preprocess_input, noise(2, 3, 1, 3).astype(np.float32)
    return [
        (prepare(tf.constant(x[0], tf.float64), order, mode), prepare(x.copy(), order, mode),
         tf.data.Dataset.from_tensor_slices(x).map(lambda picture: prepare(picture, order, mode)))
        for mode in ("caffe", "tf", "torch") for order in (None, "channels_first")
    ]


def case_only_an_array_of_floats_is_overwritten(tf, tmp):
    given = noise(1, 1, 3).astype(np.float32), noise(1, 1, 3), tf.constant(noise(1, 1, 3), tf.float32)
    for x in given:
        tf.keras.applications.vgg16.preprocess_input(x)
    return given


# The default strategy


def case_default_strategy(tf, tmp):
    strategy, ds = tf.distribute.get_strategy(), tf.data.Dataset.range(6)
    with strategy.scope() as entered:
        inside = entered is strategy, tf.distribute.has_strategy(), strategy.num_replicas_in_sync, strategy.cluster_resolver

    def share(context):
        return ds.shard(context.num_input_pipelines, context.input_pipeline_id).batch(context.get_per_replica_batch_size(4))

    options = tf.distribute.InputOptions(experimental_fetch_to_device=False)
    return (
        inside, isinstance(strategy, tf.distribute.Strategy), strategy.experimental_distribute_dataset(ds.batch(4), options),
        strategy.distribute_datasets_from_function(share), strategy.experimental_distribute_datasets_from_function(share),
        strategy.experimental_distribute_values_from_function(lambda context: context.replica_id_in_sync_group),
    )


def case_steps_of_the_default_strategy(tf, tmp):
    strategy = tf.distribute.get_strategy()
    value = strategy.run(lambda x, by: x * by, args=(tf.constant([[1, 2], [4, 6]]),), kwargs={"by": 3})
    reduced = [strategy.reduce(how, value, axis) for how in ("sum", tf.distribute.ReduceOp.MEAN) for axis in (None, 0, (0, 1))]
    return strategy.experimental_local_results(value), strategy.gather(value, 0), reduced


def case_strategies_for_one_device(tf, tmp):
    seen = []
    for strategy in (tf.distribute.MirroredStrategy(["CPU:0"]), tf.distribute.OneDeviceStrategy("/cpu:0")):
        with strategy.scope():
            seen.append((tf.distribute.get_strategy() is strategy, tf.distribute.has_strategy(), strategy.num_replicas_in_sync))
        seen.append((tf.distribute.has_strategy(), list(strategy.experimental_distribute_dataset(tf.data.Dataset.range(5).batch(2)))))
    return seen
