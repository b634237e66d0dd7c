"""Input code as it is written in public model repositories and notebooks, on tiny data.

Random streams differ from TensorFlow's, so a draw has only one possible outcome here, or only its invariants are returned.
"""

import collections
import functools
import io
import math
import wave

import numpy as np
from PIL import Image


def within(atol):
    def mark(case):
        case.atol = atol
        return case

    return mark


def example(tf, **values):
    def one(value):
        items = [value] if isinstance(value, (bytes, str)) else value
        if isinstance(items, list) and items and isinstance(items[0], (bytes, str)):
            return {"bytes_list": {"value": [tf.compat.as_bytes(item) for item in items]}}
        return {"float_list" if np.asarray(items).dtype.kind == "f" else "int64_list": {"value": np.ravel(items).tolist()}}

    return tf.train.Example(features={"feature": {name.replace("__", "/"): tf.train.Feature(**one(value)) for name, value in values.items()}})


def records(tf, path, messages):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for message in messages:
            writer.write(message.SerializeToString())
    return str(path)


def pixels(seed, *shape):
    return np.random.RandomState(seed).randint(0, 256, shape, np.uint8)


def encoded(array, kind="PNG"):
    out = io.BytesIO()
    Image.fromarray(array).save(out, kind)
    return out.getvalue()


def with_shapes(tf, dataset):
    """The elements, and the static shapes that a model would be built from."""
    return dataset, [str(spec.shape) for spec in tf.nest.flatten(dataset.element_spec)]


@within(1e-3)
def case_imagenet_for_an_estimator(tf, tmp):
    tf = tf.compat.v1
    for shard in range(2):
        rows = [example(tf, image__encoded=encoded(pixels(shard + n, 24 + 8 * n, 32, 3), "JPEG"), image__class__label=shard + n + 1) for n in range(2)]
        records(tf, tmp / f"validation-{shard}", rows)

    def centre_crop(data):
        shape = tf.image.extract_jpeg_shape(data)
        side = tf.to_int32(0.875 * tf.to_float(tf.minimum(shape[0], shape[1])))
        window = tf.stack([(shape[0] - side + 1) // 2, (shape[1] - side + 1) // 2, side, side])
        return tf.image.resize_bicubic([tf.image.decode_and_crop_jpeg(data, window, channels=3)], [3, 3])[0]

    def parse(value):
        parsed = tf.parse_single_example(value, {
            "image/encoded": tf.FixedLenFeature((), tf.string, ""), "image/class/label": tf.FixedLenFeature([], tf.int64, -1),
            "image/object/bbox/xmin": tf.VarLenFeature(dtype=tf.float32),
        })
        data = tf.reshape(parsed["image/encoded"], shape=[])
        with tf.name_scope(None, "crop", [data]):
            whole = tf.constant([0.0, 0.0, 1.0, 1.0], dtype=tf.float32, shape=[1, 1, 4])
            _, size, _ = tf.image.sample_distorted_bounding_box(
                tf.image.extract_jpeg_shape(data), bounding_boxes=whole, min_object_covered=1.0, area_range=(0.01, 0.02),
                max_attempts=2, use_image_if_no_bounding_boxes=True)
            uncropped = tf.greater_equal(tf.reduce_sum(tf.cast(tf.equal(tf.image.extract_jpeg_shape(data), size), tf.int32)), 2)
            image = tf.cond(uncropped, lambda: centre_crop(data), lambda: tf.zeros([3, 3, 3]))
        image -= tf.constant([123.7, 116.3, 103.5], shape=[1, 1, 3], dtype=image.dtype)
        image /= tf.constant([58.4, 57.1, 57.4], shape=[1, 1, 3], dtype=image.dtype)
        return image, tf.cast(tf.reshape(parsed["image/class/label"], shape=[]), dtype=tf.int32) - 1

    def fix_shapes(batch_size, images, labels):
        images.set_shape(images.get_shape().merge_with(tf.TensorShape([None, None, None, batch_size])))
        labels.set_shape(labels.get_shape().merge_with(tf.TensorShape([batch_size])))
        return images, labels

    dataset = tf.data.Dataset.from_tensor_slices(sorted(tf.gfile.Glob(str(tmp / "validation-*")))).shard(1, 0)
    dataset = dataset.apply(tf.data.experimental.parallel_interleave(lambda name: tf.data.TFRecordDataset(name, buffer_size=1 << 20), cycle_length=2, sloppy=False))
    dataset = dataset.apply(tf.data.experimental.map_and_batch(parse, batch_size=2, num_parallel_batches=2, drop_remainder=True))
    dataset = dataset.map(lambda images, labels: (tf.transpose(images, [1, 2, 3, 0]), labels), num_parallel_calls=2)
    return with_shapes(tf, dataset.map(functools.partial(fix_shapes, 2)).prefetch(tf.data.experimental.AUTOTUNE))


@within(1e-4)
def case_detection_with_masks_and_anchors(tf, tmp):
    def row(n):
        corners = np.sort(np.random.RandomState(n).rand(2, 2, n), 0)
        return example(
            tf, image=encoded(pixels(n, 6, 8 + n, 3)), source_id=str(n) if n else "", ymin=corners[0, 0], xmin=corners[0, 1], ymax=corners[1, 0],
            xmax=corners[1, 1], **({"label": np.arange(n) + 1, "mask": [encoded(pixels(k, 6, 8 + n) // 128) for k in range(n)]} if n else {}))

    spec = {"image": tf.io.FixedLenFeature((), tf.string), "source_id": tf.io.FixedLenFeature((), tf.string)}
    spec.update({key: tf.io.VarLenFeature(tf.float32) for key in ("ymin", "xmin", "ymax", "xmax")})
    spec.update(label=tf.io.VarLenFeature(tf.int64), crowd=tf.io.VarLenFeature(tf.int64), mask=tf.io.VarLenFeature(tf.string))

    def padded(tensor, size, value):
        static = tensor.get_shape().as_list()
        tensor = tensor[: tf.clip_by_value(tf.shape(tensor)[0], 0, size), ...]
        filler = tf.cast(value * tf.ones([tf.maximum(0, size - tf.shape(tensor)[0]), *static[1:]]), tensor.dtype)
        result = tf.concat([tensor, filler], axis=0)
        result.set_shape([size, *static[1:]])
        return result

    def overlaps(a, b):
        a_top, a_left, a_bottom, a_right = tf.split(value=a, num_or_size_splits=4, axis=1)
        b_top, b_left, b_bottom, b_right = (tf.transpose(side) for side in tf.split(b, 4, axis=1))
        shared = tf.nn.relu(tf.minimum(a_bottom, b_bottom) - tf.maximum(a_top, b_top)) * tf.nn.relu(tf.minimum(a_right, b_right) - tf.maximum(a_left, b_left))
        return tf.math.divide_no_nan(shared, (a_bottom - a_top) * (a_right - a_left) + (b_bottom - b_top) * (b_right - b_left) - shared)

    def decode(record):
        parsed = tf.io.parse_single_example(serialized=record, features=spec)
        for key in parsed:
            if isinstance(parsed[key], tf.SparseTensor):
                parsed[key] = tf.sparse.to_dense(parsed[key], default_value="" if parsed[key].dtype == tf.string else 0)
        image = tf.io.decode_image(parsed["image"], channels=3)
        image.set_shape([None, None, 3])
        height, width = tf.unstack(tf.shape(image)[:2])

        def one_mask(data):
            mask = tf.cast(tf.squeeze(tf.io.decode_png(data, channels=1, dtype=tf.uint8), axis=-1), dtype=tf.float32)
            mask.set_shape([None, None])
            return mask

        masks = tf.cond(pred=tf.greater(tf.size(input=parsed["mask"]), 0), true_fn=lambda: tf.map_fn(one_mask, parsed["mask"], fn_output_signature=tf.float32), false_fn=lambda: tf.zeros([0, height, width]))
        crowd = tf.cond(tf.greater(tf.shape(parsed["crowd"])[0], 0), lambda: tf.cast(parsed["crowd"], dtype=tf.bool), lambda: tf.zeros_like(parsed["label"], dtype=tf.bool))
        source = tf.cond(tf.greater(tf.strings.length(parsed["source_id"]), 0), lambda: parsed["source_id"], lambda: tf.strings.as_string(tf.strings.to_hash_bucket_fast("picture", 2**22 - 1)))
        boxes = tf.stack([parsed[key] for key in ("ymin", "xmin", "ymax", "xmax")], axis=-1)
        kept = tf.where(tf.logical_and(tf.logical_not(crowd), tf.greater(boxes[:, 2] - boxes[:, 0], 0)))[:, 0]
        boxes, labels, masks = (tf.gather(part, kept) for part in (boxes, parsed["label"], masks))
        crops = tf.image.crop_and_resize(tf.expand_dims(masks, axis=-1), boxes, box_indices=tf.range(tf.shape(masks)[0], dtype=tf.int32), crop_size=[2, 2], method="bilinear")
        size = tf.cast(tf.shape(image)[0:2], tf.float32)
        scaled = tf.round(size * tf.minimum(4 / size[0], 4 / size[1]))
        image = tf.image.resize(tf.image.convert_image_dtype(image, dtype=tf.float32), tf.cast(scaled, tf.int32), method=tf.image.ResizeMethod.BILINEAR)
        boxes *= tf.tile(tf.expand_dims(scaled, axis=0), [1, 2])
        x, y = tf.meshgrid(tf.range(1.0, 4, 2), tf.range(1.0, 4, 2))
        anchors = tf.reshape(tf.stack([y - 1, x - 1, y + 1, x + 1], axis=-1), [-1, 4])
        boxes = padded(boxes, 3, -1)
        iou = overlaps(anchors, boxes)
        matched = tf.where(tf.reduce_max(iou, axis=1) > 0.05, tf.argmax(iou, axis=1, output_type=tf.int32), -1)
        return tf.image.pad_to_bounding_box(image, 0, 0, 4, 4), {
            "boxes": boxes, "classes": padded(labels, 3, -1), "masks": padded(tf.squeeze(crops, axis=-1), 3, -1), "matched": matched,
            "source_id": tf.strings.to_number(source, tf.int64), "info": tf.stack([size, tf.constant([4, 4], dtype=tf.float32), scaled / size]),
        }

    path = records(tf, tmp / "coco", map(row, (2, 0, 4, 1)))
    return with_shapes(tf, tf.data.TFRecordDataset(path).map(decode, num_parallel_calls=tf.data.AUTOTUNE).batch(2, drop_remainder=True))


@within(1e-3)
def case_segmentation_with_void_borders(tf, tmp):
    tf = tf.compat.v1
    rows = [example(tf, image=encoded(pixels(n, 4 + n, 6, 3), kind), labels=encoded(pixels(n, 4 + n, 6) % 4)) for n, kind in enumerate(("JPEG", "PNG"))]

    def decoded(content, channels):
        return tf.cond(tf.image.is_jpeg(content), lambda: tf.image.decode_jpeg(content, channels), lambda: tf.image.decode_png(content, channels))

    def pad_with(image, height, width, value):
        shape = tf.shape(image)
        with tf.control_dependencies([tf.Assert(tf.equal(tf.rank(image), 3), ["wrong rank", tf.rank(image)])]):
            image -= value
        paddings = tf.stack([tf.stack([0, tf.maximum(height - shape[0], 0)]), tf.stack([0, tf.maximum(width - shape[1], 0)]), tf.stack([0, 0])])
        return tf.pad(image, paddings) + value

    def prepare(record):
        parsed = tf.parse_single_example(record, dict.fromkeys(("image", "labels"), tf.FixedLenFeature((), tf.string, default_value="")))
        image, label = tf.cast(decoded(parsed["image"], 3), tf.float32), tf.cast(decoded(parsed["labels"], 1), tf.int32)
        if label.get_shape().ndims == 2:
            label = tf.expand_dims(label, 2)
        scale = tf.random_shuffle(tf.lin_space(0.75, 0.75, 3))[0]
        size = tf.to_int32(tf.to_float([tf.shape(image)[0], tf.shape(image)[1]]) * scale)
        image = tf.squeeze(tf.image.resize_bilinear(tf.expand_dims(image, 0), size, align_corners=True), [0])
        label = tf.image.resize(label, size, method=tf.image.ResizeMethod.NEAREST_NEIGHBOR, align_corners=True)
        image, label = pad_with(image, 4, 4, tf.reshape([127.5, 127.5, 127.5], [1, 1, 3])), pad_with(label, 4, 4, 255)
        top = tf.random_uniform([], maxval=tf.reshape(tf.shape(image)[0] - 4 + 1, []), dtype=tf.int32)
        image, label = (tf.slice(part, tf.to_int32(tf.stack([top, 0, 0])), [4, 4, -1]) for part in (image, label))
        image, label = tf.cond(tf.less_equal(tf.random_uniform([]), 1.0), lambda: [tf.reverse_v2(part, [1]) for part in (image, label)], lambda: [image, label])
        image.set_shape([4, 4, 3])
        label.set_shape([4, 4, 1])
        valid = tf.not_equal(label, 255)
        return {"image": image, "label": tf.where(valid, label, tf.zeros_like(label)), "weight": tf.to_float(valid) / tf.reduce_sum(tf.to_float(valid), reduction_indices=[0, 1], keep_dims=True)}

    dataset = tf.data.TFRecordDataset([records(tf, tmp / "voc", rows)], num_parallel_reads=1).map(prepare, num_parallel_calls=2).repeat(1).batch(2).prefetch(2)
    return tf.data.make_one_shot_iterator(dataset).get_next(), str(tf.data.get_output_shapes(dataset)["label"])


def case_bert_with_dynamic_masking(tf, tmp):
    Inputs = collections.namedtuple("Inputs", "ids mask segments positions weights")
    (tmp / "vocab.txt").write_text("\n".join("[PAD] [UNK] [CLS] [SEP] [MASK] the cat dog sat ran on mat . ,".split()))
    table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(tmp / "vocab.txt"), tf.string, tf.lookup.TextFileIndex.WHOLE_LINE, tf.int64, tf.lookup.TextFileIndex.LINE_NUMBER), 1)

    def shape_list(tensor):
        dynamic = tf.shape(tensor)
        return [dynamic[axis] if size is None else size for axis, size in enumerate(tensor.shape.as_list())]

    def tokens(texts):
        words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(texts, encoding="utf-8"), r"(\p{P})", r" \1 "))
        return tf.cast(tf.ragged.map_flat_values(table.lookup, words), tf.int32)

    def pack(first, second):
        first, second = tokens(first)[:, :4], tokens(second)[:, :3]
        start, stop = (tf.fill([first.nrows(), 1], token) for token in (2, 3))
        ids = tf.concat([start, first, stop, second, stop], axis=1)
        segments = tf.concat([tf.zeros_like(start), tf.zeros_like(first), tf.zeros_like(stop), tf.ones_like(second), tf.ones_like(stop)], axis=-1)
        dense = ids.to_tensor(shape=[None, 10])
        return Inputs(dense, tf.sequence_mask(ids.row_lengths(), 10, dtype=tf.int32), segments.to_tensor(default_value=0, shape=(None, 10)), (), ())

    def mask(inputs):
        batch, length = shape_list(inputs.ids)
        candidates = tf.ones_like(inputs.ids, tf.bool)
        for special in (2, 3):
            candidates &= tf.not_equal(inputs.ids, special)
        candidates &= tf.cast(inputs.mask, tf.bool)
        count = tf.maximum(1, tf.minimum(2, tf.cast(tf.round(tf.cast(tf.reduce_sum(inputs.mask, -1), tf.float32) * 0.2), tf.int32)))
        weights = tf.cast(tf.sequence_mask(count, 2), tf.float32)
        positions = tf.math.top_k(tf.where(candidates, tf.cast(inputs.ids * 7 % 5, tf.float32), -1e9), k=2).indices * tf.cast(weights, tf.int32)
        flat = tf.reshape(positions + tf.expand_dims(length * tf.range(batch), -1), [-1, 1])
        chosen = tf.reshape(tf.scatter_nd(flat, tf.reshape(weights, [-1]), [batch * length]), [batch, length]) > 0
        replaced = chosen & tf.less(tf.random.uniform([batch, length]), 1.0)
        return inputs._replace(ids=tf.stop_gradient(tf.where(replaced, 4, inputs.ids)), positions=positions, weights=weights)._asdict(), tf.gather(inputs.ids, positions, batch_dims=1)

    pairs = (["The cat sat on the mat.", "Dog, cat.", "Ünknown"], ["The dog ran.", "", "mat"])
    return with_shapes(tf, tf.data.Dataset.from_tensor_slices(pairs).batch(2).map(pack).map(mask, num_parallel_calls=tf.data.AUTOTUNE))


def case_sequence_packing(tf, tmp):
    lengths = {"inputs": 6, "targets": 5}
    keys = [*lengths, *(f"{key}_position" for key in lengths)]
    empty = {key: tf.zeros([0], dtype=tf.int32) for key in keys}

    def flush(partial, outputs):
        written = {key: outputs[key].write(outputs[key].size(), tf.pad(partial[key], [[0, lengths[key.split("_")[0]] - tf.size(partial[key])]])) for key in keys}
        return empty.copy(), written

    def pack(batch):
        count = tf.shape(batch["inputs"])[0]
        partial = empty.copy()
        outputs = {key: tf.TensorArray(tf.int32, size=0, dynamic_size=True, element_shape=[lengths[key.split("_")[0]]]) for key in keys}

        def step(index, partial, outputs):
            one = {key: tf.cast(batch[key][index], tf.int32) for key in lengths}
            one = {key: ids[: tf.reduce_sum(tf.cast(tf.not_equal(ids, 0), tf.int32))] for key, ids in one.items()}
            fits = True
            for key in lengths:
                fits = tf.logical_and(fits, tf.less_equal(tf.size(partial[key]) + tf.size(one[key]), lengths[key]))
            partial, outputs = tf.cond(fits, lambda: (partial, outputs), lambda: flush(partial, outputs))
            grown = {key: tf.concat([partial[key], one[key]], 0) for key in lengths}
            grown.update({f"{key}_position": tf.concat([partial[f"{key}_position"], tf.range(tf.size(one[key]))], 0) for key in lengths})
            return index + 1, grown, outputs

        invariants = (tf.TensorShape([]), {key: tf.TensorShape([None]) for key in keys}, {key: tf.TensorShape(None) for key in keys})
        _, partial, outputs = tf.while_loop(lambda *_: True, step, (tf.zeros([], tf.int32), partial, outputs), shape_invariants=invariants, maximum_iterations=count)
        packed = {key: array.stack() for key, array in flush(partial, outputs)[1].items()}
        for key in lengths:
            packed[f"{key}_segment"] = tf.cumsum(tf.cast(tf.equal(packed[f"{key}_position"], 0), tf.int32), axis=1) * tf.cast(tf.not_equal(packed[key], 0), tf.int32)
        return packed

    def rows():
        for n in (2, 3, 8, 1, 1, 4, 2):
            yield {"inputs": np.arange(n) + n, "targets": np.arange(n % 3 + 1) + 1}

    dataset = tf.data.Dataset.from_generator(rows, output_signature={key: tf.TensorSpec([None], tf.int64) for key in lengths})
    assert all(spec.shape.is_compatible_with(tf.TensorShape([None])) for spec in dataset.element_spec.values())
    dataset = dataset.map(lambda x: {key: x[key][: lengths[key]] for key in lengths}, num_parallel_calls=tf.data.AUTOTUNE)
    dataset = dataset.padded_batch(6, padded_shapes={key: [-1] for key in lengths}).map(pack, num_parallel_calls=tf.data.AUTOTUNE).unbatch()
    return with_shapes(tf, dataset)


def case_span_corruption(tf, tmp):
    def chunks(x):
        tokens = x["targets"]
        count = tf.cast(tf.math.ceil(tf.cast(tf.size(tokens), tf.float32) / 8.0), tf.int32)
        padding = count * 8 - tf.size(tokens)
        sizes = tf.concat([tf.repeat(8, count - 1), [8 - padding]], axis=0)
        rows = tf.data.Dataset.from_tensor_slices(tf.reshape(tf.pad(tokens, [[0, padding]]), [-1, 8]))
        return tf.data.Dataset.zip((rows, tf.data.Dataset.from_tensor_slices(sizes))).map(lambda row, size: {"targets": row[:size]})

    def segmentation(items, segments, seed):
        firsts = tf.random.experimental.stateless_shuffle(tf.cast(tf.range(items - 1) < segments - 1, tf.int32), seed)
        ids = tf.cumsum(tf.pad(tf.sort(firsts), [[1, 0]]))
        return tf.math.segment_sum(tf.ones_like(ids), ids)

    def to_sentinels(tokens, noise):
        before = tf.pad(noise[:-1], [[1, 0]])
        first = tf.logical_and(noise, tf.logical_not(before))
        tokens = tf.where(first, 100 - tf.cumsum(tf.cast(first, tokens.dtype)), tokens)
        return tf.boolean_mask(tokens, tf.logical_not(tf.logical_and(noise, before)))

    def corrupt(x, seeds):
        length = tf.maximum(tf.size(x["targets"]), 2)
        noisy = tf.minimum(tf.maximum(tf.cast(tf.round(tf.cast(length, tf.float32) * 0.4), tf.int32), 1), length - 1)
        spans = tf.maximum(tf.cast(tf.round(tf.cast(noisy, tf.float32) / 1.5), tf.int32), 1)
        seeds = tf.unstack(tf.random.experimental.stateless_split(seeds, 2))
        mixed = tf.reshape(tf.stack([segmentation(length - noisy, spans, seeds[0]), segmentation(noisy, spans, seeds[1])], axis=1), [spans * 2])
        starts = tf.cumsum(mixed)[:-1]
        noise = tf.equal(tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(starts), starts, length)) % 2, 1)[: tf.size(x["targets"])]
        return {"inputs": tf.concat([to_sentinels(x["targets"], noise), [1]], axis=0), "targets": to_sentinels(x["targets"], ~noise)}

    texts = tf.data.Dataset.from_tensor_slices(["the quick", "", "brown fox", "jumps", "över it"])
    dataset = texts.map(lambda text: {"targets": tf.cast(tf.io.decode_raw(text, tf.uint8), tf.int32) + 3}).filter(lambda x: tf.not_equal(tf.size(x["targets"]), 0))
    dataset = dataset.padded_batch(3, padded_shapes={"targets": [-1]}).map(lambda x: {key: tf.boolean_mask(tf.reshape(ids, [-1]), tf.cast(tf.reshape(ids, [-1]), tf.bool)) for key, ids in x.items()})
    seeds = tf.data.experimental.RandomDataset(7).batch(2)
    return with_shapes(tf, tf.data.Dataset.zip((dataset.flat_map(chunks), seeds)).map(corrupt, num_parallel_calls=tf.data.experimental.AUTOTUNE))


@within(2e-3)
def case_speech_with_masked_spectrograms(tf, tmp):
    lines = []
    for n, text in enumerate(("go on", "Stop", "yes no", "up")):
        with wave.open(str(tmp / f"{n}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(np.random.RandomState(n).randint(-9000, 9000, 150 + 50 * (n % 3)).astype("<i2").tobytes())
        lines.append(f"{tmp / f'{n}.wav'}\t{text}")
    (tmp / "list.tsv").write_text("path\ttext\n" + "\n".join(lines))
    letters = tf.keras.layers.StringLookup(vocabulary=list("abcdefghijklmnopqrstuvwxyz "), oov_token="")

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32)])
    def log_mel(signal):
        signal = signal / (tf.reduce_max(tf.abs(signal), axis=-1) + 1e-9)
        signal = tf.concat([tf.expand_dims(signal[0], axis=-1), signal[1:] - 0.97 * signal[:-1]], -1)
        power = tf.square(tf.abs(tf.signal.stft(signal, frame_length=64, frame_step=48, fft_length=64, pad_end=True)))
        weights = tf.signal.linear_to_mel_weight_matrix(4, power.shape[-1], 8000, 80.0, 3800.0)
        mel = tf.tensordot(power, weights, 1)
        mel.set_shape(power.shape[:-1].concatenate(weights.shape[-1:]))
        return tf.math.log(mel + 1e-6)

    def load(line):
        path, text = tf.io.decode_csv(line, [[""], [""]], field_delim="\t", use_quote_delim=False)
        audio, rate = tf.audio.decode_wav(tf.io.read_file(path), desired_channels=1)
        tf.debugging.assert_equal(rate, 8000, message="unexpected rate")
        features = log_mel(tf.squeeze(audio, axis=-1))
        mean, variance = tf.nn.moments(features, axes=[0], keepdims=True)
        features = (features - mean) * tf.math.rsqrt(variance + 1e-3)
        frames, bins = tf.shape(features)[0], tf.shape(features)[1]
        width = tf.random.uniform([], minval=1, maxval=2, dtype=tf.int32)
        features *= tf.concat([tf.ones([frames, 1]), tf.zeros([frames, width]), tf.ones([frames, bins - 1 - width])], axis=1)
        labels = letters(tf.strings.unicode_split(tf.strings.lower(text), input_encoding="UTF-8"))
        return features[..., tf.newaxis], frames, labels, tf.size(labels)

    dataset = tf.data.TextLineDataset(str(tmp / "list.tsv")).skip(1).map(load, num_parallel_calls=tf.data.AUTOTUNE)
    return with_shapes(tf, dataset.bucket_by_sequence_length(
        lambda features, frames, labels, count: frames, [5], [2, 2], padded_shapes=([None, 4, 1], [], [None], []),
        padding_values=(0.0, 0, tf.constant(-1, tf.int64), 0)))


def case_ranking_lists(tf, tmp):
    def query(n):
        documents = [example(tf, words=["a", "b", "c"][: k % 3 + 1], score=[k / 4], relevance=(k * n) % 3).SerializeToString() for k in range(n)]
        return example(tf, context=example(tf, query=["q"] * n).SerializeToString(), documents=documents)

    def parse(serialized):
        outer = tf.io.parse_example(serialized, {"context": tf.io.FixedLenFeature([1], tf.string), "documents": tf.io.VarLenFeature(tf.string)})
        lists = tf.sparse.to_dense(outer["documents"], default_value="")
        sizes = tf.reduce_sum(input_tensor=tf.cast(tf.not_equal(lists, ""), tf.int32), axis=1)
        batch, found = tf.shape(input=lists)[0], tf.shape(input=lists)[1]
        lists = tf.cond(pred=found > 3, true_fn=lambda: lists[:, :3], false_fn=lambda: tf.pad(tensor=lists, paddings=[[0, 0], [0, 3 - found]], constant_values=""))
        inner = tf.io.parse_example(tf.reshape(lists, [-1]), {
            "words": tf.io.VarLenFeature(tf.string), "score": tf.io.FixedLenFeature([1], tf.float32, [0.0]), "relevance": tf.io.FixedLenFeature([], tf.int64, -1)})
        features = {}
        for name, value in inner.items():
            if isinstance(value, tf.sparse.SparseTensor):
                features[name] = tf.sparse.reshape(value, tf.concat([tf.cast([batch, 3], tf.int64), value.dense_shape[1:]], 0))
            else:
                features[name] = tf.reshape(value, [batch, 3] + value.get_shape().as_list()[1:])
        features.update(tf.io.parse_example(tf.reshape(outer["context"], [batch]), {"query": tf.io.RaggedFeature(tf.string, row_splits_dtype=tf.int64)}))
        features["words"] = tf.sparse.map_values(tf.strings.to_hash_bucket_fast, features["words"], 50)
        features["mask"] = tf.sequence_mask(sizes, 3)
        label = tf.cast(features.pop("relevance"), tf.float32)
        features["order"] = tf.argsort(tf.where(tf.greater_equal(label, 0.0), label, -1e6 * tf.ones_like(label)), direction="DESCENDING", stable=True)
        features["pairs"] = tf.sign(tf.expand_dims(label, 2) - tf.expand_dims(label, 1))
        features["score"] = tf.math.log1p(tf.abs(features["score"])) * tf.sign(features["score"])
        return features, label

    records(tf, tmp / "lists-0", map(query, (2, 4, 1, 2)))
    files = tf.data.Dataset.list_files(str(tmp / "lists-*"), shuffle=False)
    return files.interleave(lambda name: tf.data.TFRecordDataset(name, *[]), cycle_length=2, num_parallel_calls=2).batch(2).map(parse).prefetch(1)


def case_robot_trajectories(tf, tmp):
    def episode(n):
        random = np.random.RandomState(n)
        return example(tf, action=random.rand(n, 3), state=random.rand(n, 2), image=[encoded(pixels(k, 2, 2, 3)) if k else b"" for k in range(n)], task=["" if n == 2 else "lift it"] * n)

    def steps(record):
        sequence = functools.partial(tf.io.FixedLenSequenceFeature, allow_missing=True)
        parsed = tf.io.parse_single_example(record, {"action": sequence([3], tf.float32), "state": sequence([2], tf.float32), "image": sequence([], tf.string), "task": sequence([], tf.string)})
        return {"steps": tf.data.Dataset.from_tensor_slices(parsed)}

    def restructure(index, trajectory):
        length = tf.shape(tf.nest.flatten(trajectory)[0])[0]
        grip = trajectory["action"][:, -1]
        unsure = tf.logical_not(tf.logical_or(grip > 0.7, grip < 0.3))
        grip = tf.scan(lambda carry, i: tf.cond(unsure[i], lambda: tf.cast(carry, tf.float32), lambda: tf.cast(grip[i] > 0.7, tf.float32)), tf.range(length), grip[-1], reverse=True)
        action = tf.concat([trajectory["action"][:, :2], grip[:, None]], axis=1)
        low, high = np.array([0.1, 0.2, 0.0]), np.array([0.9, 0.7, 1.0])
        action = tf.where([True, True, False], tf.clip_by_value(2 * (action - low) / (high - low + 1e-8) - 1, -1, 1), action)
        observation = {"image": trajectory["image"], "proprio": tf.cast(trajectory["state"], tf.float32), "timestep": tf.range(length), "wrist": tf.repeat("", length)}
        observation["present"] = {key: tf.strings.length(value) != 0 if value.dtype == tf.string else tf.ones([length], dtype=tf.bool) for key, value in observation.items()}
        history = tf.range(length)[:, None] + tf.range(-1, 1)
        observation = tf.nest.map_structure(lambda part: tf.gather(part, tf.maximum(history, 0)), observation)
        observation["pad_mask"] = history >= 0
        future = tf.minimum(tf.broadcast_to(tf.range(2), [length, 2]) + tf.broadcast_to(tf.range(length)[:, None], [length, 2]), tf.fill([length], length - 1)[:, None])
        return {"observation": observation, "action": tf.gather(action, future), "episode": tf.repeat(index, length), "task": trajectory["task"]}

    def picture(data):
        if tf.strings.length(data) == 0:
            image = tf.zeros((1, 1, 3), dtype=tf.uint8)
        else:
            image = tf.image.resize(tf.io.decode_image(data, expand_animations=False, dtype=tf.uint8), (1, 1), method="lanczos3", antialias=True)
            image = tf.cast(tf.clip_by_value(tf.round(image), 0, 255), tf.uint8)
        return image

    def decode(frame):
        frame["observation"]["image"] = tf.map_fn(picture, frame["observation"]["image"], fn_output_signature=tf.uint8)
        return frame

    options = tf.data.Options()
    options.autotune.enabled = True
    options.experimental_optimization.map_fusion = True
    options.experimental_optimization.inject_prefetch = False
    options.experimental_warm_start = True
    episodes = tf.data.TFRecordDataset(records(tf, tmp / "episodes", map(episode, (3, 2, 4)))).map(steps).with_options(options)
    trajectories = episodes.map(lambda e: e["steps"].batch(1000).get_single_element()).filter(lambda t: tf.math.reduce_any(t["task"] != ""))
    return trajectories.enumerate().map(restructure, num_parallel_calls=2).unbatch().map(decode, num_parallel_calls=2).batch(7)


@within(1e-4)
def case_notebook_with_rotation_and_cutmix(tf, tmp):
    K, side = tf.keras.backend, 4
    assert int(tf.__version__.split(".")[0]) >= 2
    for gpu in tf.config.experimental.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    records(tf, tmp / "00-4.tfrec", [example(tf, image=encoded(pixels(n, side, side, 3), "JPEG"), target=n % 3) for n in range(4)])

    def read(record):
        parsed = tf.io.parse_single_example(record, {"image": tf.io.FixedLenFeature([], tf.string), "target": tf.io.FixedLenFeature([], tf.int64)})
        image = tf.cast(tf.image.decode_jpeg(parsed["image"], channels=3), tf.float32) / 255.0
        return tf.reshape(image, [*(side, side), 3]), tf.cast(parsed["target"], tf.int32)

    def rotate(image, label):
        angle = math.pi * (33.0 + 0.0 * tf.random.normal([1], dtype="float32")) / 180.0
        cos, sin, one, zero = tf.math.cos(angle), tf.math.sin(angle), tf.constant([1], dtype="float32"), tf.constant([0], dtype="float32")
        turn = tf.reshape(tf.concat([[cos, sin, zero, -sin, cos, zero, zero, zero, one]], axis=0), [3, 3])
        zoom = tf.reshape(tf.concat([one / 1.1, zero, zero, zero, one / 0.9, zero, zero, zero, one], axis=0), [3, 3])
        grid = tf.stack([tf.repeat(tf.range(side // 2, -side // 2, -1), side), tf.tile(tf.range(-side // 2, side // 2), [side]), tf.ones([side * side], dtype="int32")])
        moved = K.clip(K.cast(K.dot(K.dot(turn, zoom), tf.cast(grid, dtype="float32")), dtype="int32"), -side // 2 + 1, side // 2)
        return tf.reshape(tf.gather_nd(image, tf.transpose(tf.stack([side // 2 - moved[0,], side // 2 - 1 + moved[1,]]))), [side, side, 3]), label

    def cutmix(images, labels):
        mixed, targets = [], []
        for j in range(2):
            chance = tf.cast(tf.random.uniform([], 0, 1) <= 1.0, tf.int32)
            k = tf.cast(tf.random.uniform([], 1 - j, 1.5 - j), tf.int32)
            width = tf.cast(side * tf.math.sqrt(1 - 0.7), tf.int32) * chance
            top, bottom = tf.math.maximum(0, j + 1 - width // 2), tf.math.minimum(side, j + 1 + width // 2)
            middle = tf.concat([images[j, top:bottom, 0:top, :], images[k, top:bottom, top:bottom, :], images[j, top:bottom, bottom:side, :]], axis=1)
            mixed.append(tf.concat([images[j, 0:top, :, :], middle, images[j, bottom:side, :, :]], axis=0))
            share = tf.cast(width * width / side / side, tf.float32)
            assert len(labels.shape) == 1
            targets.append((1 - share) * tf.one_hot(labels[j], 3) + share * tf.one_hot(labels[k], 3))
        return tf.reshape(tf.stack(mixed), (2, side, side, 3)), tf.reshape(tf.stack(targets), (2, 3))

    unordered = tf.data.Options()
    unordered.experimental_deterministic = True
    auto = tf.data.experimental.AUTOTUNE
    dataset = tf.data.TFRecordDataset(tf.io.gfile.glob(str(tmp) + "/*.tfrec"), num_parallel_reads=auto).with_options(unordered).cache()
    return with_shapes(tf, dataset.map(read, num_parallel_calls=auto).map(rotate, num_parallel_calls=auto).repeat().batch(2).map(cutmix, num_parallel_calls=auto).unbatch().batch(3).take(1))


def case_randaugment_colour_operations(tf, tmp):
    def blend(a, b, factor):
        a, b = tf.cast(a, tf.float32), tf.cast(b, tf.float32)
        return tf.cast(tf.clip_by_value(a + factor * (b - a), 0.0, 255.0), tf.uint8)

    def stretch(channel):
        low, high = tf.cast(tf.reduce_min(channel), tf.float32), tf.cast(tf.reduce_max(channel), tf.float32)
        return tf.cond(high > low, lambda: tf.cast(tf.clip_by_value((tf.cast(channel, tf.float32) - low) * (255.0 / (high - low)), 0.0, 255.0), tf.uint8), lambda: channel)

    def equalise(channel):
        channel = tf.cast(channel, tf.int32)
        counts = tf.histogram_fixed_width(channel, [0, 255], nbins=256)
        used = tf.reshape(tf.gather(counts, tf.where(tf.not_equal(counts, 0))), [-1])
        step = (tf.reduce_sum(used) - used[-1]) // 15
        return tf.cast(tf.cond(tf.equal(step, 0), lambda: channel, lambda: tf.gather(tf.clip_by_value(tf.concat([[0], ((tf.cumsum(counts) + step // 2) // step)[:-1]], 0), 0, 255), channel)), tf.uint8)

    def sharpen(image):
        kernel = tf.tile(tf.constant([[1, 1, 1], [1, 8, 1], [1, 1, 1]], dtype=tf.float32, shape=[3, 3, 1, 1]) / 16.0, [1, 1, 3, 1])
        with tf.device("/cpu:0"):
            smooth = tf.nn.depthwise_conv2d(tf.expand_dims(tf.cast(image, tf.float32), 0), kernel, [1, 1, 1, 1], padding="VALID", dilations=[1, 1])
        smooth = tf.squeeze(tf.cast(tf.clip_by_value(smooth, 0.0, 255.0), tf.uint8), [0])
        border = [[1, 1], [1, 1], [0, 0]]
        return blend(tf.where(tf.equal(tf.pad(tf.ones_like(smooth), border), 1), tf.pad(smooth, border), image), image, 1.5)

    def cutout(image):
        height, width = tf.shape(image)[0], tf.shape(image)[1]
        centre = tf.random.uniform(shape=[], minval=1, maxval=2, dtype=tf.int32)
        hole = tf.pad(tf.zeros([2, 2], dtype=image.dtype), [[centre, height - centre - 2], [0, width - 2]], constant_values=1)
        return tf.where(tf.equal(tf.tile(tf.expand_dims(hole, -1), [1, 1, 3]), 0), tf.ones_like(image, dtype=image.dtype) * [128, 120, 110], image)

    operations = [
        lambda image: tf.stack([stretch(image[:, :, c]) for c in range(3)], 2), lambda image: tf.stack([equalise(image[..., c]) for c in range(3)], -1),
        lambda image: tf.bitwise.left_shift(tf.bitwise.right_shift(image, 4), 4), lambda image: tf.where(image < 128, image, 255 - image),
        lambda image: blend(tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(image)), image, 0.25), sharpen, cutout,
    ]

    def augment(index):
        image = tf.gather(tf.constant(pixels(0, 7, 4, 5, 3)), index)
        branches = [(number, lambda operation=operation: operation(image)) for number, operation in enumerate(operations)]
        return tf.switch_case(branch_index=tf.cast(index, tf.int32), branch_fns=branches, default=lambda: tf.identity(image))

    return tf.data.Dataset.range(7).map(augment, num_parallel_calls=tf.data.AUTOTUNE).batch(7)


@within(1e-4)
def case_randaugment_geometry_and_mixup(tf, tmp):
    def warp(image, transform):
        wrapped = tf.concat([image, tf.expand_dims(tf.ones(tf.shape(image)[:-1], image.dtype), -1)], axis=-1)
        moved = tf.raw_ops.ImageProjectiveTransformV3(
            images=wrapped[None], transforms=tf.convert_to_tensor(transform, tf.float32)[None], output_shape=tf.shape(image)[:2], fill_value=0.0,
            interpolation="NEAREST", fill_mode="CONSTANT")[0]
        flat = tf.reshape(moved, [-1, 4])
        flat = tf.where(tf.equal(tf.expand_dims(flat[:, 3], -1), 0), tf.ones_like(flat) * tf.concat([tf.constant([128] * 3, image.dtype), tf.ones([1], image.dtype)], 0), flat)
        return tf.slice(tf.reshape(flat, tf.shape(moved)), [0, 0, 0], [tf.shape(image)[0], tf.shape(image)[1], 3])

    def augment(image, label):
        angle = tf.cast(label, tf.float32) * 0.3
        cos, sin = tf.math.cos(angle), tf.math.sin(angle)
        image = warp(image, [cos, -sin, (3 - (cos * 3 - sin * 2)) / 2, sin, cos, (2 - (sin * 3 + cos * 2)) / 2, 0.0, 0.0])
        return tf.image.convert_image_dtype(warp(image, [1.0, 0.3, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]), tf.float32), tf.one_hot(label, 4, on_value=0.925, off_value=0.025)

    def mixup(images, labels):
        a, b = (tf.random.gamma(shape=[tf.shape(images)[0]], alpha=0.2) + 1e-6 for _ in range(2))
        share = tf.clip_by_value(tf.maximum(a / (a + b), b / (a + b)), 0.25, 0.4)
        weights = tf.reshape(share, [-1, 1, 1, 1])
        return weights * images + (1.0 - weights) * tf.reverse(images, [0]), share[:, tf.newaxis] * labels + (1.0 - share[:, tf.newaxis]) * labels[::-1]

    return tf.data.Dataset.from_tensor_slices((pixels(1, 4, 3, 4, 3), np.arange(4))).map(augment, num_parallel_calls=2).batch(2).map(mixup, num_parallel_calls=2)


def case_estimator_input_fn_for_text(tf, tmp):
    tf = tf.compat.v1
    tf.logging.set_verbosity(tf.logging.WARN)
    tf.gfile.MakeDirs(str(tmp / "data"))
    with tf.gfile.Open(str(tmp / "data/train.csv"), "w") as file:
        file.write("39,State-gov,the cat  sat,>50K\n50,,a dog,<=50K\n,Private,,<=50K\n28,Private,cat cat cat cat,>50K\n")
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["the", "cat", "dog"], [1, 2, 3]), 0)

    def parse(line):
        tf.logging.info("Parsing %s", "train.csv")
        features = dict(zip(("age", "work", "text", "income"), tf.decode_csv(line, record_defaults=[[0], ["?"], [""], [""]])))
        words = tf.string_split([features.pop("text")]).values
        features["ids"] = tf.concat(([9], table.lookup(words)[:3]), 0)
        features["length"] = tf.size(features["ids"])
        features["work"] = tf.string_to_hash_bucket_fast(tf.string_join([features["work"], tf.as_string(tf.div(features["age"], 10))], separator="_X_"), 100)
        features["age"] = tf.log(tf.to_float(features["age"]) + 1)
        features["letters"] = tf.py_func(lambda parts: np.int64(sum(map(len, parts))), [words], tf.int64, stateful=False)
        features["letters"].set_shape([])
        return features, tf.equal(features.pop("income"), ">50K")

    def batching(windows):
        shapes = {"age": [], "work": [], "ids": tf.TensorShape([None]), "length": [], "letters": []}
        return windows.padded_batch(2, padded_shapes=(shapes, tf.TensorShape([])))

    assert tf.gfile.Exists(str(tmp / "data/train.csv"))
    dataset = tf.data.TextLineDataset(str(tmp / "data/train.csv")).map(parse, num_parallel_calls=5)
    return dataset.apply(tf.data.experimental.group_by_window(key_func=lambda x, _: tf.to_int64(tf.minimum(1, x["length"] // 4)), reduce_func=lambda _, windows: batching(windows), window_size=2))


@within(1e-4)
def case_tabular_with_preprocessing_layers(tf, tmp):
    layers = tf.keras.layers
    (tmp / "pets.csv").write_text("type,age,fee,colour,adopted\nCat,3,100.5,black,1\nDog,12,0,brown,0\nCat,,20,white,1\nDog,2,,black,1\nCat,40,5,black,0\n")
    raw = tf.data.experimental.make_csv_dataset(str(tmp / "pets.csv"), batch_size=3, label_name="adopted", num_epochs=1, shuffle=False, ignore_errors=True)
    normalise, colours = layers.Normalization(axis=None), layers.StringLookup(max_tokens=3)
    normalise.adapt(raw.map(lambda x, y: x["fee"][:, None]))
    colours.adapt(raw.map(lambda x, y: x["colour"]).unbatch().filter(lambda colour: colour != "white").batch(2))
    encode = layers.CategoryEncoding(num_tokens=colours.vocabulary_size(), output_mode="one_hot")
    ages, crossing = layers.Discretization(bin_boundaries=[2.5, 10.0]), layers.HashedCrossing(num_bins=4, output_mode="one_hot")

    def prepare(features, label):
        age = ages(tf.cast(features["age"], tf.float32))
        columns = [normalise(tf.expand_dims(features["fee"], -1)), encode(colours(features["colour"])), crossing((features["type"], age))]
        return tf.concat([tf.reshape(tf.cast(column, tf.float32), [tf.shape(label)[0], -1]) for column in columns], axis=-1), label, tf.gather(tf.constant([2.0, 0.5]), label)

    return raw.map(prepare, num_parallel_calls=tf.data.AUTOTUNE).cache()


def case_click_logs_split_among_hosts(tf, tmp):
    for day in range(4):
        rows = ["\t".join([str(n % 2), str(n * day - 1) if n else "", str(n), f"{n * 7919 + day:08x}", "" if n == 1 else "ab"]) for n in range(4)]
        (tmp / f"day_{day}").write_text("\n".join(rows) + "\n")

    class Reader:
        def __init__(self, pattern, sizes):
            self._pattern, self._sizes = pattern, sizes

        def __call__(self, context):
            batch_size = context.get_per_replica_batch_size(4) if context else 4

            @tf.function
            def parse(lines):
                fields = tf.io.decode_csv(lines, [[0.0]] * 3 + [["0"]] * 2, field_delim="\t", na_value="-1")
                dense = tf.stack([tf.math.log(tf.maximum(field, 0) + 1) for field in fields[1:3]], axis=1)
                sparse = {str(n): tf.cast(tf.strings.to_hash_bucket_fast(field, size), tf.int32) for n, (field, size) in enumerate(zip(fields[3:], self._sizes))}
                return {"dense": dense, "sparse": sparse}, tf.reshape(fields[0], [batch_size, 1])

            files = tf.data.Dataset.list_files(self._pattern, shuffle=False).shard(context.num_input_pipelines, context.input_pipeline_id)

            def one_reader(index):
                lines = tf.data.TextLineDataset(files.shard(2, index))
                return lines.batch(batch_size, drop_remainder=True).map(parse, num_parallel_calls=tf.data.experimental.AUTOTUNE)

            return tf.data.Dataset.range(2).interleave(one_reader, cycle_length=2, num_parallel_calls=tf.data.experimental.AUTOTUNE).prefetch(2)

    return with_shapes(tf, Reader(str(tmp / "day_*"), [1000, 10])(tf.distribute.InputContext(num_input_pipelines=2, input_pipeline_id=1, num_replicas_in_sync=2)))


@within(1e-4)
def case_video_clips_from_sequence_examples(tf, tmp):
    def video(n):
        message = tf.train.SequenceExample()
        message.context.feature["clip/label/index"].int64_list.value.extend([n, 0])
        for k in range(n):
            message.feature_lists.feature_list["image/encoded"].feature.add().bytes_list.value.append(encoded(pixels(k, 4, 6, 3)))
        return message

    def clip(record):
        context, lists = tf.io.parse_single_sequence_example(record, {"clip/label/index": tf.io.VarLenFeature(dtype=tf.int64)}, {"image/encoded": tf.io.FixedLenSequenceFeature((), dtype=tf.string)})
        frames = lists["image/encoded"]
        length = tf.shape(input=frames)[0]
        offset = tf.cast(tf.linspace(0.0, tf.cast(tf.maximum(0, length - 4), tf.float32), 3), tf.int32)[1]
        steps = tf.tile(tf.range(length), [tf.cast(tf.math.ceil(tf.divide(offset + 4, length)), tf.int32)])[offset : offset + 4 : 2]
        frames = tf.nest.map_structure(tf.stop_gradient, tf.map_fn(lambda data: tf.image.decode_png(data, channels=3), tf.gather(frames, steps), fn_output_signature=tf.uint8))
        height, width = tf.shape(frames)[1], tf.shape(frames)[2]
        size = tf.maximum(2, (height * 2) // width), tf.maximum(2, (width * 2) // height)
        frames = tf.cond(tf.math.logical_or(tf.not_equal(height, size[0]), tf.not_equal(width, size[1])), lambda: tf.cast(tf.image.resize(frames, size), frames.dtype), lambda: frames)
        frames = tf.cast(tf.image.resize_with_crop_or_pad(frames, 2, 2), tf.float32) * (2.0 / 255.0) - 1.0
        labels = tf.sparse.to_dense(context["clip/label/index"])
        return tf.ensure_shape(frames, [2, 2, 2, 3]), tf.reduce_sum(tf.one_hot(labels, 8), axis=0)

    return with_shapes(tf, tf.data.TFRecordDataset(records(tf, tmp / "videos", map(video, (1, 3, 7)))).map(clip, num_parallel_calls=tf.data.AUTOTUNE).batch(3))


def case_crossed_features(tf, tmp):
    crossing, words, numbers = tf.keras.layers.HashedCrossing, tf.constant(["a", "b", "a"]), tf.constant([1, 2, 3])
    return crossing(5)((words, numbers)), crossing(5)((words[0], words[1])), crossing(3, "one_hot")([words[:, None], numbers[:, None]]), crossing(3, "one_hot", sparse=True)((numbers, numbers))
