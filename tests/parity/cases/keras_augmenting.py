"""The layers that equalise, mix, choose among others, bend pictures, and make spectrograms.

A random layer's step is checked by recovering its draw from the result, and its distribution by averages.
"""

import functools

import numpy as np


def within(**tolerance):
    def mark(case):
        vars(case).update(tolerance)
        return case

    return mark


def noise(*shape, top=256):
    return np.random.RandomState(0).randint(0, top, shape).astype(np.uint8)


def levels(*shape, top=256):
    return noise(*shape, top=top).astype(np.float32)


def in_map(tf, layer, value):
    return next(iter(tf.data.Dataset.from_tensors(value).map(layer)))


def coordinates(count, size):
    """Pictures whose channels hold each pixel's row and column."""
    return np.tile(np.mgrid[:size, :size].transpose(1, 2, 0).astype(np.float32), (count, 1, 1, 1))


def many(tf, layer, batch, times):
    """The results for `times` copies of a batch. Keras makes some draws once for a call, so it needs a call for each."""
    tf.keras.utils.set_random_seed(0)
    copies = tf.data.Dataset.from_tensors(batch).repeat(times)
    if tf.__name__ == "tensorflow":
        return next(iter(copies.map(layer).unbatch().batch(10**6)))
    return layer(next(iter(copies.unbatch().batch(10**6))))


def quantiles(values):
    return np.quantile(values, [0.1, 0.3, 0.7, 0.9], axis=0)


def case_dtypes(tf, tmp):
    names = "AugMix ContrastLimitedAdaptiveHistogramEqualization CutMix Equalization MixUp Mosaic RandAugment RandomElasticTransform RandomPerspective"
    x, found = noise(2, 8, 8, 1), {}
    for name in names.split():
        layer = getattr(tf.keras.layers, name)(**{"AugMix": {"num_chains": 1, "chain_depth": 1}}.get(name, {}))
        found[name] = " ".join(y.numpy().dtype.name for y in (layer(x), layer(x[0]), layer(x, training=False), in_map(tf, layer, x)))
    return found


# Histograms


def case_equalization(tf, tmp):
    layer, flat = tf.keras.layers.Equalization, np.full((2, 2, 1), 7.5)
    return (
        layer()(levels(2, 3, 4, 2, top=40)), layer(bins=16)(levels(4, 5, 1)), layer((0, 1))(levels(4, 4, 1) / 255), layer()(flat),
        layer(data_format="channels_first")(levels(2, 2, 3)), layer()(np.arange(256.0).reshape(16, 16, 1) ** 2 / 255),
    )


@within(atol=1e-3)
def case_adaptive_equalization(tf, tmp):
    layer = tf.keras.layers.ContrastLimitedAdaptiveHistogramEqualization
    return (
        layer(tile_grid_size=(2, 3))(levels(2, 5, 7, 1)), layer(clip_limit=0, tile_grid_size=(1, 2))(levels(4, 4, 2, top=9)),
        layer((0, 1), 90.0, (2, 2), "channels_first")(levels(2, 3, 4) / 255), layer()(levels(9, 12, 1, top=30)),
    )


# Mixing


def numbered(count, size):
    """Picture n is lit in channel n % 4 alone, so a result's mean over its pixels should be its label."""
    labels = np.eye(4, dtype=np.float32)[np.arange(count) % 4]
    return {"images": np.tile(labels[:, None, None], (1, size, size, 1)), "labels": labels}


@within(atol=0.03)
def case_mixed_labels(tf, tmp):
    layers, found = tf.keras.layers, []
    for layer in layers.MixUp(), layers.MixUp(2.0), layers.CutMix(), layers.CutMix((1.0, 1.0)), layers.Mosaic(), layers.Mosaic(0.5):
        mixed = many(tf, layer, numbered(20, 24), 200)
        images, labels = mixed["images"].numpy(), mixed["labels"].numpy()
        own = labels.reshape(-1, 4, 4).diagonal(0, 1, 2).ravel()
        found.append(np.float32([own.mean(), own.std(), *labels.mean(0), np.abs(images.mean((1, 2)) - labels).mean()]))
    return found


def case_mosaic_of_one_picture(tf, tmp):
    given = {"images": levels(4, 5, 1), "segmentation_masks": noise(4, 5, 1), "labels": np.float32([0, 1])}
    return tf.keras.layers.Mosaic((0.3, 0.3))(given)


def case_mixing_leaves_one_picture_alone(tf, tmp):
    return [layer({"images": levels(2, 2, 1), "labels": np.float32([0, 1])}) for layer in (tf.keras.layers.MixUp(), tf.keras.layers.CutMix())]


def case_mosaic_with_class_numbers_raises(tf, tmp):
    tf.keras.layers.Mosaic()({"images": levels(2, 2, 2, 1), "labels": np.int32([0, 1])})


# Policies

RAMP = np.float32(30 + 10 * np.mgrid[:4, :4].sum(0)[None, ..., None] ** 1.5)


def case_rand_augment_with_no_strength(tf, tmp):
    """Each step then has one result."""
    return np.unique(many(tf, tf.keras.layers.RandAugment(num_ops=1, factor=0.0), RAMP[:, 1:3, :3], 200).numpy().round(), axis=0)


@within(atol=4)
def case_what_policies_do_on_average(tf, tmp):
    layers, found = tf.keras.layers, []
    for layer in layers.RandAugment(), layers.AugMix(num_chains=2, chain_depth=2), layers.AugMix(num_chains=1, chain_depth=1, factor=0.8, alpha=0.3, all_ops=False):
        results = many(tf, layer, RAMP, 3000).numpy()[:, ::3, ::3]
        found.append((results.mean(0), results.std(0)))
    return found


# Bending


@within(atol=0.03)
def case_perspective_moves_three_corners(tf, tmp):
    results = many(tf, tf.keras.layers.RandomPerspective((1.0, 1.0), 0.4, fill_value=-99.0), coordinates(100, 17), 8).numpy()
    y, x = np.mgrid[1:9, 1:9].reshape(2, -1) / 16
    corners, worst = [], 0.0
    for source_y, source_x in results[:, 1:9, 1:9].reshape(-1, 64, 2).transpose(0, 2, 1) / 16:
        # Fits x = a X / (g X + h Y + 1) and y = b Y / (g X + h Y + 1), for the source (X, Y).
        rows = np.r_[np.c_[source_x, 0 * x, -x * source_x, -x * source_y], np.c_[0 * y, source_y, -y * source_x, -y * source_y]]
        a, b, g, h = fit = np.linalg.lstsq(rows, np.r_[x, y], rcond=None)[0]
        worst = max(worst, np.abs(rows @ fit - np.r_[x, y]).max())
        corners.append([a / (g + 1), b / (h + 1), a / (g + h + 1), b / (g + h + 1)])
    return bool(worst < 1e-5), quantiles(corners), np.corrcoef(np.transpose(corners)).round(0) + 0


@within(atol=0.1)
def case_elastic_shifts(tf, tmp):
    tf.keras.utils.set_random_seed(0)
    found = []
    for scale in 0.4, 1.0:
        grid = coordinates(150, 45)
        shifts = (tf.keras.layers.RandomElasticTransform((1.0, 1.0), (scale, scale))(grid).numpy() - grid)[:, 10:-10, 10:-10]
        found.append([np.float32([part.mean(), part.std()]) for part in (shifts, np.diff(shifts, axis=1), np.diff(shifts, axis=2))])
    return found


@within(atol=0.06)
def case_share_of_pictures_bent(tf, tmp):
    layers, grid = tf.keras.layers, coordinates(600, 6)
    tf.keras.utils.set_random_seed(0)
    chosen = layers.RandomPerspective(), layers.RandomPerspective((0.2, 0.2)), layers.RandomElasticTransform(scale=(1.0, 1.0))
    return np.float32([(layer(grid).numpy() != grid).any((1, 2, 3)).mean() for layer in chosen])


def case_number_of_boxes(tf, tmp):
    layer = functools.partial(tf.keras.layers.MaxNumBoundingBoxes, bounding_box_format="xyxy")
    ragged = {"boxes": tf.RaggedTensor.from_row_lengths(levels(3, 4), [2, 1]), "labels": tf.ragged.constant([[1, 2], [3]])}

    def given(*shape):
        return {"images": levels(*shape, 1, 1, 1), "bounding_boxes": {"boxes": levels(*shape, 2, 4), "labels": noise(*shape, 2).astype(np.int32)}}

    return layer(1)(given(2)), layer(3, -5)(given()), in_map(tf, layer(3), given()), layer(3)({**given(2), "bounding_boxes": ragged})


# Sound

SOUND = np.float32(np.sin(np.arange(240) ** 1.3 / 9).reshape(2, 120) * [[1], [0.01]])


@within(atol=2e-3)
def case_mel_spectrogram(tf, tmp):
    def layer(**options):
        return tf.keras.layers.MelSpectrogram(**{"fft_length": 32, "sequence_stride": 40, "num_mel_bins": 4, **options})

    return (
        layer()(SOUND), layer(top_db=20.0, ref_power=3.0)(SOUND), layer(sequence_length=21, window="hamming", mag_exp=1.0, power_to_db=False)(SOUND[0]),
        layer(sampling_rate=8000, min_freq=100, max_freq=5000, window=None)(SOUND[0]), layer(min_power=1.0)(np.int16(SOUND[:1] * 9)),
        tf.data.Dataset.from_tensor_slices(SOUND).map(layer(top_db=20.0)).batch(2),
    )


def case_spec_of_a_mel_spectrogram(tf, tmp):
    sounds = tf.data.Dataset.from_generator(lambda: [np.ones(4000)], output_signature=tf.TensorSpec([None], tf.float32))
    return [ds.map(tf.keras.layers.MelSpectrogram()).element_spec.shape.as_list() for ds in (sounds, tf.data.Dataset.from_tensors(np.ones((2, 4000))))]


@within(atol=1e-4)
def case_stft_spectrogram(tf, tmp):
    layer, x = tf.keras.layers.STFTSpectrogram, SOUND[0, 60:86].reshape(1, 13, 2)
    return (
        [layer(mode, 6, 5)(x) for mode in ("log", "magnitude", "psd", "real", "imag", "stft")], np.cos(layer("angle", 6, 5)(x).numpy()),
        [layer("real", 4, window=window, periodic=True, scaling="spectrum")(x[:, :6]) for window in ("hamming", "blackman", "bartlett", None, [1.0, 2, 3, 4])],
        layer("stft", 5, 4, 5, scaling=None, padding="same", expand_dims=True)(x),
        [layer("psd", 4, 4, expand_dims=expand, data_format="channels_first")(x.transpose(0, 2, 1)) for expand in (False, True)],
    )


def case_stft_spectrogram_of_a_vector_raises(tf, tmp):
    tf.keras.layers.STFTSpectrogram()(SOUND[0])


def case_short_fft_raises(tf, tmp):
    tf.keras.layers.MelSpectrogram(fft_length=256, sequence_length=400)
