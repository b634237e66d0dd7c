"""The Keras layers and utilities, beyond the cases in `image`."""

import numpy as np
from PIL import Image


def within(**tolerance):
    def mark(case):
        vars(case).update(tolerance)
        return case

    return mark


def noise(*shape, seed=0):
    return np.random.RandomState(seed).randint(0, 256, shape).astype(np.uint8)


def levels(*shape):
    return noise(*shape).astype(np.float32)


def in_map(tf, layer, value, **options):
    return next(iter(tf.data.Dataset.from_tensors(value).map(lambda x: layer(x, **options))))


def dtype_of(tensor):
    return tensor.numpy().dtype.name


def among(layer, picture):
    """The distinct results over many copies of a picture."""
    out = layer(np.tile(picture[None], (40, 1, 1, 1))).numpy()
    return np.unique(out.round(2), axis=0)


EDGES = [(mode, how) for mode in ("constant", "nearest", "reflect", "wrap") for how in ("nearest", "bilinear")]


# Geometry


@within(atol=1e-3)
def case_rotation_at_every_edge(tf, tmp):
    rotation = tf.keras.layers.RandomRotation
    return [rotation((0.21, 0.21), *edge, fill_value=9.0)(levels(2, 9, 1)) for edge in EDGES]


@within(atol=1e-3)
def case_zoom_at_every_edge(tf, tmp):
    return [tf.keras.layers.RandomZoom((1.0, 1.0), (0.7, 0.7), *edge, fill_value=9.0)(levels(4, 5, 1)) for edge in EDGES]


@within(atol=1e-3)
def case_translation_at_every_edge(tf, tmp):
    shift = tf.keras.layers.RandomTranslation
    moves = ((0.125, -0.9), (-1.0, 1.0), (0.0, 0.0))
    return [shift((a, a), (b, b), *edge)(levels(4, 3, 1)) for edge in EDGES for a, b in moves]


@within(atol=1e-3)
def case_one_pixel_wide(tf, tmp):
    return [tf.keras.layers.RandomRotation((0.3, 0.3), *edge)(levels(4, 1, 2)) for edge in EDGES]


@within(atol=0.02)
def case_shear_goes_both_ways(tf, tmp):
    return among(tf.keras.layers.RandomShear((0.3, 0.3), (0.6, 0.6), fill_mode="constant"), levels(3, 4, 1))


@within(atol=1e-3)
def case_channels_first(tf, tmp):
    layers, first, x = tf.keras.layers, {"data_format": "channels_first"}, levels(2, 3, 4)
    chosen = layers.RandomRotation((0.1, 0.1), **first), layers.Resizing(2, 2, **first), layers.CenterCrop(1, 2, **first)
    return [(layer(x), layer(x[None])) for layer in chosen]


@within(atol=1e-3)
def case_masks_follow_without_blending(tf, tmp):
    layers = tf.keras.layers
    chosen = layers.RandomRotation((0.1, 0.1)), layers.Resizing(2, 5), layers.CenterCrop(4, 4), layers.RandomBrightness((0.1, 0.1))
    return [layer({"images": levels(1, 3, 4, 1), "segmentation_masks": noise(1, 3, 4, 1), "labels": tf.constant([3])}) for layer in chosen]


def case_a_dict_is_cast_inside_map(tf, tmp):
    return in_map(tf, tf.keras.layers.CenterCrop(1, 1), {"images": noise(3, 3, 1), "segmentation_masks": noise(3, 3, 1), "labels": 2})


@within(atol=1e-3)
def case_resizing_options(tf, tmp):
    resizing = tf.keras.layers.Resizing
    methods = ("nearest", "bicubic", "area", "lanczos3", "lanczos5")
    return (
        [resizing(2, 3, method)(levels(4, 5, 1)) for method in methods], resizing(2, 2, antialias=True)(levels(5, 6, 1)),
        [resizing(3, 4, pad_to_aspect_ratio=True, fill_value=7)(levels(*size, 1)) for size in ((2, 7), (6, 3), (3, 5))],
        resizing(3, 5, "bicubic")(noise(2, 3, 1)),
    )


@within(atol=1e-3)
def case_random_crop_of_small_pictures(tf, tmp):
    crop = tf.keras.layers.RandomCrop(3, 3)
    return [crop(levels(*size, 1)) for size in ((3, 3), (3, 8), (2, 2), (7, 2))], crop(noise(4, 4, 1), training=False)


@within(atol=1e-3)
def case_random_height_and_width(tf, tmp):
    layers = tf.keras.layers
    return layers.RandomHeight((0.5, 0.5))(levels(3, 2, 1)), layers.RandomWidth((-0.4, -0.4), "nearest")(levels(1, 2, 7, 1))


def case_picture_of_two_axes_raises(tf, tmp):
    tf.keras.layers.CenterCrop(1, 1)(levels(3, 3))


def case_unknown_fill_mode_raises(tf, tmp):
    tf.keras.layers.RandomRotation(0.1, fill_mode="mirror")


def case_large_rotation_raises(tf, tmp):
    tf.keras.layers.RandomRotation(30)


def case_zoom_to_nothing_raises(tf, tmp):
    tf.keras.layers.RandomZoom((-1.0, 0.0))


def case_unknown_argument_raises(tf, tmp):
    tf.keras.layers.RandomFlip(probability=0.3)


# Colour and filters


@within(atol=2e-3)
def case_colour_steps(tf, tmp):
    layers, x = tf.keras.layers, levels(3, 3, 3)
    chosen = {
        "saturation": layers.RandomSaturation((0.3, 0.3)), "strong saturation": layers.RandomSaturation((0.7, 0.7)),
        "grey": layers.RandomGrayscale(1.0), "towards grey": layers.RandomColorDegeneration((0.4, 0.4)),
        "invert": layers.RandomInvert((1.0, 1.0)), "posterize": layers.RandomPosterization((3, 3)),
        "solarize": layers.Solarization(), "stretch": layers.AutoContrast(), "sharp": layers.RandomSharpness((0.9, 0.9)),
        "blur": layers.RandomGaussianBlur((1.0, 1.0), (3, 5), (0.8, 0.8)),
        "erase": layers.RandomErasing((1.0, 1.0), (1.0, 1.0), (1, 2, 300)),
        "jitter": layers.RandomColorJitter(brightness_factor=(0.1, 0.1), saturation_factor=(0.2, 0.2)),
    }
    return {name: layer(x) for name, layer in chosen.items()}


def case_colour_steps_on_the_unit_range(tf, tmp):
    layers, x, unit = tf.keras.layers, levels(2, 2, 3) / 256, {"value_range": (0, 1)}
    chosen = (
        layers.RandomSaturation((0.8, 0.8), **unit), layers.RandomPosterization((2, 2), **unit), layers.AutoContrast(**unit),
        layers.RandomSharpness((1.0, 1.0), **unit), layers.RandomInvert((1.0, 1.0), **unit),
    )
    return [layer(x) for layer in chosen], layers.AutoContrast()(np.full((2, 2, 1), 7.0))


@within(atol=0.02)
def case_hue_goes_both_ways(tf, tmp):
    return among(tf.keras.layers.RandomHue((0.3, 0.3)), levels(2, 2, 3))


def case_one_contrast_factor_never_lowers_it(tf, tmp):
    out = tf.keras.layers.RandomContrast(0.5)(np.tile(np.float32([100, 140]).reshape(1, 1, 2, 1), (200, 1, 1, 1))).numpy()
    return bool(out[:, 0, 1].min() > 139.99), bool(148 < out.max() < 150.01)


# Dtypes and the training argument


def case_dtypes_inside_and_outside_map(tf, tmp):
    layers, x = tf.keras.layers, noise(3, 3, 3)
    chosen = (
        layers.Resizing(2, 2), layers.CenterCrop(2, 2), layers.RandomCrop(2, 2), layers.RandomFlip(), layers.RandomZoom(0.1),
        layers.RandomHue(0.1), layers.RandomGrayscale(), layers.RandomInvert(), layers.RandomSharpness(0.5), layers.RandomErasing(),
        layers.RandomGaussianBlur(), layers.RandomColorJitter(), layers.Solarization(), layers.AutoContrast(), layers.Rescaling(2.0),
        layers.RandomFlip(dtype="uint8"), layers.Rescaling(2.0, dtype="float16"), layers.Lambda(lambda x: x), layers.Identity(),
    )
    return [
        " ".join(map(dtype_of, (layer(x), layer(x, training=False), in_map(tf, layer, x), tf.keras.Sequential([layer])(x))))
        for layer in chosen
    ]


def case_training_reaches_inner_layers(tf, tmp):
    layers, x = tf.keras.layers, np.ones((1, 2, 1, 1), np.float32)

    def shift():
        return layers.RandomTranslation((0.5, 0.5), (0.0, 0.0), fill_mode="constant")

    class Silent(layers.Layer):
        def __init__(self):
            super().__init__()
            self.inner = [shift()]

        def call(self, x, training=False):
            return self.inner[0](x)

    class Passing(Silent):
        def call(self, x, training=None):
            return self.inner[0](x, training=training)

    doubled = layers.Lambda(lambda x, training, by: x * by if training else x, arguments={"by": 2.0})
    chosen = shift(), Silent(), Passing(), tf.keras.Sequential([shift(), doubled]), layers.Pipeline([shift(), doubled])
    return [[layer(x), layer(x, training=False), layer(x, training=True)] for layer in chosen], shift()(x, training=None)


def case_subclass_builds_once_from_shapes(tf, tmp):
    seen = []

    class Weighted(tf.keras.layers.Layer):
        def build(self, values_shape, weights_shape):
            seen.append([list(values_shape), list(weights_shape)])
            self.bias = self.add_weight(shape=(values_shape[-1],), initializer="ones", trainable=False)

        def call(self, values, weights):
            return values * weights + self.bias

    layer = Weighted()
    return layer.built, [layer(np.ones((1, 2)), tf.constant([3.0])) for _ in range(2)], layer.built, seen


def case_sequential_with_an_input(tf, tmp):
    keras, layers = tf.keras, tf.keras.layers
    model = keras.models.Sequential()
    model.add(keras.Input((2, 2, 1), dtype="uint8"))
    model.add(layers.Resizing(3, 3))
    words = keras.Sequential([layers.InputLayer(shape=(1,), dtype=tf.string), layers.TextVectorization(vocabulary=["a"])])
    declared = keras.Sequential([layers.Rescaling(2.0, input_shape=(2, 2, 1))])
    return model(noise(1, 2, 2, 1)), len(model.layers), words(tf.constant(["a b"])), declared(noise(1, 2, 2))


def case_input_of_another_rank_raises(tf, tmp):
    tf.keras.Sequential([tf.keras.Input((2, 2, 3)), tf.keras.layers.Rescaling(2.0)])(levels(2, 2, 3))


# Numbers


def case_rescaling_by_channel(tf, tmp):
    rescaling = tf.keras.layers.Rescaling
    return rescaling([1.0, 2.0], [0.5, -1.0])(noise(2, 2)), rescaling(2)([1, 2]), rescaling(0.5)(3)


@within(atol=1e-3)
def case_normalization_axes(tf, tmp):
    normalization, x, results = tf.keras.layers.Normalization, levels(5, 2, 3), []
    for axis in (-1, 1, (1, 2), None):
        layer = normalization(axis)
        layer.adapt(x)
        results.append((layer.mean, layer(x[:1]), layer(x[0]) if axis == -1 else None))
    given = normalization(1, [1.0, 2.0], [4.0, 0.0], invert=True), normalization(mean=3.0, variance=4.0), normalization()
    return results, [layer(x[:1]) for layer in given]


@within(atol=1e-3)
def case_normalization_adapts_to_datasets(tf, tmp):
    rows, results = tf.data.Dataset.from_tensor_slices(levels(7, 2)), []
    for data in (rows, rows.batch(3), rows.map(lambda x: (x, 1)).batch(4)):
        layer = tf.keras.layers.Normalization()
        layer.adapt(data)
        results.append((layer.mean, layer.variance, in_map(tf, layer, noise(2))))
    return results


def case_mean_without_variance_raises(tf, tmp):
    tf.keras.layers.Normalization(mean=1.0)


def case_discretization_modes(tf, tmp):
    bins, x = tf.keras.layers.Discretization, np.float32([[-1, 0, 0.1], [0.5, 2, 2]])
    return (
        [bins([0.0, 0.1, 1.0], output_mode=mode)(x) for mode in ("int", "one_hot", "multi_hot", "count")],
        bins([1.5])(np.int64([1, 2])), bins([0.1])(np.float64(0.1)), bins([0.0], output_mode="count", sparse=True)(x),
        bins([0.0])(tf.ragged.constant([[1.0], [-1.0, 0.0]])),
    )


def case_discretization_adapts(tf, tmp):
    values, found = np.random.RandomState(0).randn(1234).astype(np.float32), []
    for data in (values, values[:9], values[:2], tf.data.Dataset.from_tensor_slices(values).batch(170)):
        layer = tf.keras.layers.Discretization(num_bins=4)
        layer.adapt(data)
        found.append((layer.bin_boundaries, layer(np.float32([-0.3, 0.3, 3]))))
    return found


def case_discretization_before_adapt_raises(tf, tmp):
    tf.keras.layers.Discretization(num_bins=3)(np.float32([1]))


# Categories

IDS = (np.int64(1), np.int64([2]), np.int64([0, 2, 2, 7]), np.int64([[1], [2]]), np.int64([[0, 0], [1, 2]]), np.int64([[[0, 1], [0, 2]]]))


def case_category_encoding_ranks(tf, tmp):
    return {mode: [tf.keras.layers.CategoryEncoding(3, mode)(ids) for ids in IDS] for mode in ("one_hot", "multi_hot", "count")}


def case_category_encoding_sparse_and_ragged(tf, tmp):
    encoding, ragged = tf.keras.layers.CategoryEncoding, tf.ragged.constant([[2, 2], [], [0]])
    return (
        [encoding(3, mode, sparse=True)(ids) for mode in ("one_hot", "multi_hot", "count") for ids in IDS[2:5]],
        [encoding(3, mode)(ragged) for mode in ("one_hot", "multi_hot", "count")], encoding(3, "count")(ragged.to_sparse()),
        encoding(3, "count")(IDS[4], count_weights=np.float32([[0.5, 0.25], [1, 2]])),
    )


def case_negative_category_raises(tf, tmp):
    tf.keras.layers.CategoryEncoding(3)(np.int64([-1]))


def case_hashing(tf, tmp):
    hashing, words = tf.keras.layers.Hashing, tf.constant([["a", ""], ["é", "long word"]])
    return (
        [hashing(50, **options)(words) for options in ({}, {"mask_value": ""}, {"salt": 7}, {"salt": [1, 2]}, {"dtype": "int32"})],
        [hashing(3, output_mode=mode)(words) for mode in ("one_hot", "multi_hot", "count")],
        hashing(50, mask_value=0)(np.int32([0, -5, 12])), hashing(50)(np.float32([1.7])), hashing(50)("a"),
        hashing(50)(tf.ragged.constant([["a"], []])), hashing(50)(tf.ragged.constant([["a"], []]).to_sparse()),
    )


def texts(vocabulary):
    return [str(token) for token in vocabulary]


def case_string_lookup_options(tf, tmp):
    lookup, words = tf.keras.layers.StringLookup, tf.constant([["b", "", "x"], ["yy", "a", "a"]])
    options = (
        {}, {"mask_token": ""}, {"num_oov_indices": 3, "mask_token": ""}, {"num_oov_indices": 3, "salt": 5}, {"oov_token": "?"},
        {"output_mode": "one_hot", "mask_token": ""}, {"output_mode": "multi_hot"}, {"output_mode": "count", "sparse": True},
        {"output_mode": "count", "mask_token": "", "max_tokens": 5, "pad_to_max_tokens": True},
        {"output_mode": "tf_idf", "idf_weights": [0.25, 1.0]},
    )
    chosen = [lookup(vocabulary=["a", "b"], **option) for option in options]
    return [(layer(words), layer("b"), texts(layer.get_vocabulary()), layer.vocabulary_size()) for layer in chosen]


def case_string_lookup_inverts(tf, tmp):
    lookup = tf.keras.layers.StringLookup
    forward = lookup(vocabulary=["a", "é"], mask_token="")
    back = lookup(vocabulary=forward.get_vocabulary(), mask_token="", invert=True)
    ragged = forward(tf.ragged.constant([["é", "z"], [], [""]]))
    return ragged, back(ragged), back(np.int32([2, 9, -1])), back(3), lookup(vocabulary=["a"], invert=True)([0, 1]), back.get_vocabulary(False)


def case_lookups_adapt(tf, tmp):
    layers, words, results = tf.keras.layers, [["b", "a", "b"], ["c", "", "[UNK]"], ["a", "d", "b"]], []
    rows = tf.data.Dataset.from_tensor_slices(words)
    for data in (words, words[0], rows, rows.batch(2), rows.unbatch(), tf.ragged.constant([["a", "a"], ["b"]])):
        for layer in (layers.StringLookup(4, mask_token=""), layers.StringLookup(output_mode="tf_idf")):
            layer.adapt(data)
            results.append((texts(layer.get_vocabulary()), layer(["a", "b", "b", "z"])))
    numbers = layers.IntegerLookup()
    numbers.adapt(tf.data.Dataset.from_tensor_slices([5, -7, 30, -7, -1, 99]).batch(2), steps=2)
    return results, numbers.get_vocabulary()


def case_integer_lookup_options(tf, tmp):
    lookup, numbers = tf.keras.layers.IntegerLookup, np.int32([[12, 0], [-5, 1001]])
    options = ({}, {"mask_token": 0, "num_oov_indices": 3}, {"num_oov_indices": 4, "oov_method": "farmhash"}, {"output_mode": "multi_hot"})
    back = lookup(vocabulary=[12, 36], mask_token=0, invert=True)
    return [lookup(vocabulary=[36, 12], **option)(numbers) for option in options], back([0, 1, 2, 3, 4]), lookup(vocabulary=[3])(np.float32([3.0]))


def case_vocabulary_files(tf, tmp):
    (tmp / "words.txt").write_bytes(b"earth\r\nwind and fire\nwater")
    (tmp / "numbers.txt").write_text("12\n-3\n")
    layers = tf.keras.layers
    words = layers.StringLookup(vocabulary=str(tmp / "words.txt"))
    return (
        texts(words.get_vocabulary()), words(["water", "earth"]), layers.IntegerLookup(vocabulary=str(tmp / "numbers.txt"))([-3, 4]),
        layers.TextVectorization(vocabulary=str(tmp / "words.txt"))(["Water, earth!"]),
    )


def case_blank_line_in_vocabulary_raises(tf, tmp):
    (tmp / "words.txt").write_text("a\n\nb\n")
    tf.keras.layers.StringLookup(vocabulary=str(tmp / "words.txt"))


def case_repeated_line_in_vocabulary_raises(tf, tmp):
    (tmp / "words.txt").write_text("a\nb\na\n")
    tf.keras.layers.StringLookup(vocabulary=str(tmp / "words.txt"))


def case_missing_vocabulary_file_raises(tf, tmp):
    tf.keras.layers.StringLookup(vocabulary=str(tmp / "none.txt"))


def case_repeated_token_raises(tf, tmp):
    tf.keras.layers.StringLookup(vocabulary=["a", "a"])


def case_misplaced_mask_raises(tf, tmp):
    tf.keras.layers.StringLookup(vocabulary=["a", ""], mask_token="")


def case_vocabulary_over_max_tokens_raises(tf, tmp):
    tf.keras.layers.IntegerLookup(2, vocabulary=[1, 2])


def case_unknown_token_with_no_bucket_raises(tf, tmp):
    tf.keras.layers.StringLookup(vocabulary=["a"], num_oov_indices=0)(["b"])


def case_lookup_before_adapt_raises(tf, tmp):
    tf.keras.layers.TextVectorization()(["b"])


# Text

LINES = ["The cat's hat, the END.", "", "Émile\tsaw  the-cat [1]", "a hat"]


def case_text_vectorization_options(tf, tmp):
    options = (
        {}, {"max_tokens": 4, "output_sequence_length": 3}, {"ragged": True}, {"ragged": True, "output_sequence_length": 2},
        {"standardize": None}, {"standardize": "lower", "ngrams": 2, "max_tokens": 8}, {"standardize": "strip_punctuation", "ngrams": (2, 3)},
        {"split": "character", "max_tokens": 6, "output_sequence_length": 7}, {"split": None}, {"output_mode": "multi_hot"},
        {"output_mode": "count", "max_tokens": 12, "pad_to_max_tokens": True}, {"output_mode": "tf_idf"}, {"output_mode": "count", "sparse": True},
        {"standardize": lambda x: tf.strings.regex_replace(x, "at", "og"), "split": lambda x: tf.strings.split(x, "h")},
    )
    results = []
    for option in options:
        layer = tf.keras.layers.TextVectorization(**option)
        layer.adapt(LINES)
        results.append((texts(layer.get_vocabulary()), layer(LINES), layer(LINES[0]), layer([["a cat"]])))
    return results


def case_text_vectorization_in_pipelines(tf, tmp):
    lines, results = tf.data.Dataset.from_tensor_slices([line for line in LINES if line]), []
    for option in ({}, {"output_sequence_length": 3}, {"output_mode": "tf_idf"}):
        for data in (lines, lines.batch(2)):
            layer = tf.keras.layers.TextVectorization(**option)
            layer.adapt(data)
            mapped = data.map(layer, num_parallel_calls=2)
            results.append((mapped, mapped.element_spec.shape.as_list()))
    return results


def case_text_of_two_columns_raises(tf, tmp):
    tf.keras.layers.TextVectorization(vocabulary=["a"])([["a", "b"]])


def case_static_shapes(tf, tmp):
    layers = tf.keras.layers
    pictures = tf.data.Dataset.from_tensor_slices(noise(3, 6, 6, 3)).batch(2)
    chosen = layers.Resizing(2, 3), layers.RandomCrop(2, 3), layers.CenterCrop(2, 3), layers.RandomRotation(0.1), layers.Rescaling(2.0)
    return [pictures.map(lambda x: layer(x)).element_spec.shape.as_list() for layer in chosen]


# Utilities


def case_to_categorical(tf, tmp):
    convert = tf.keras.utils.to_categorical
    return convert([0, 2]), convert(np.uint8([[1], [0]]), 3), convert(1, 2), convert(tf.constant([[1], [5]]), 3), convert([[0, 1]])


def case_label_beyond_the_classes_raises(tf, tmp):
    tf.keras.utils.to_categorical([3], 3)


def case_pad_sequences(tf, tmp):
    pad, rows = tf.keras.preprocessing.sequence.pad_sequences, [[1, 2, 3], [], [4]]
    return pad(rows), pad(rows, 2), pad(rows, 2, "float32", "post", "post", -1), pad([[[1, 2]], [[3, 4], [5, 6]]])


@within(atol=1e-3)
def case_smart_resize(tf, tmp):
    return tf.keras.preprocessing.image.smart_resize(noise(4, 9, 1), (2, 3))


def folder(tmp):
    for number, name in enumerate(("b/2.png", "b/10.PNG", "b/deep/0.png", "a/1.png", "a/3.png", ".hidden/4.png")):
        (tmp / name).parent.mkdir(exist_ok=True)
        Image.fromarray(noise(2 + number, 4, 3, seed=number)).save(tmp / name)
        (tmp / name).with_suffix(".txt").write_text(f"text {name}")
    return str(tmp)


@within(atol=1e-3)
def case_image_folder_options(tf, tmp):
    options = (
        {}, {"label_mode": "binary", "color_mode": "grayscale", "batch_size": None}, {"label_mode": "categorical", "class_names": ["b", "a"]},
        {"labels": None, "interpolation": "nearest", "color_mode": "rgba"}, {"labels": [5, 4, 3, 3, 1, 0], "crop_to_aspect_ratio": True},
        {"pad_to_aspect_ratio": True, "data_format": "channels_first", "image_size": (2, 2), "class_names": ["a"]},
    )
    top, defaults = folder(tmp), {"image_size": (1, 2), "batch_size": 4, "shuffle": False}
    found = [tf.keras.utils.image_dataset_from_directory(top, **{**defaults, **option}) for option in options]
    return [(ds, ds.class_names, [path[len(top) :] for path in ds.file_paths]) for ds in found]


def case_a_seed_gives_the_same_split(tf, tmp):
    top = folder(tmp)
    both = tf.keras.utils.image_dataset_from_directory(top, validation_split=0.4, subset="both", seed=11, image_size=(1, 1))
    return [([path[len(top) :] for path in ds.file_paths], ds.element_spec[0].shape.as_list()) for ds in both], both[1].map(lambda x, y: y)


def case_text_folder(tf, tmp):
    read, top = tf.keras.utils.text_dataset_from_directory, folder(tmp)
    return read(top, shuffle=False, batch_size=3), read(top, max_length=8, validation_split=0.4, subset="both", seed=3)[1]


def case_split_without_seed_raises(tf, tmp):
    tf.keras.utils.image_dataset_from_directory(folder(tmp), validation_split=0.2, subset="training")


def case_empty_folder_raises(tf, tmp):
    tf.keras.utils.image_dataset_from_directory(str(tmp))


def case_sublayers_set_early_through_a_property_and_replaced(tf, tmp):
    class Both(tf.keras.layers.Layer):
        def __init__(self, first):
            self.first = first
            super().__init__()
            self.second = self.last = tf.keras.layers.Rescaling(3.0)
            self.last = tf.negative

        @property
        def second(self):
            return self._seconds[0]

        @second.setter
        def second(self, layer):
            self._seconds = [layer]

        def call(self, x):
            return self.last(self.second(self.first(x)))

    return tf.data.Dataset.from_tensor_slices([1.0, 2.0]).map(Both(tf.keras.layers.Rescaling(2.0)))
