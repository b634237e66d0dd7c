#!/usr/bin/env python3
"""The time of single operations beside TensorFlow's, at the sizes that pipelines use, worst first.

    python benchmarks/kernels.py --tf-python PYTHON [WORD ...]

Both sides use one thread. TensorFlow runs each operation in a `tf.function`, whose cost when empty is taken off.
A figure is the least of 15 calls.
"""

import argparse
import importlib
import json
import subprocess
import sys
import time

import numpy as np

OPERATIONS = """
cast(pixels, tf.float32); cast(picture, tf.uint8); cast(pixels, tf.int32); cast(picture, tf.bfloat16)
cast(table > 0.5, tf.float32); saturate_cast(picture, tf.uint8); add(picture, picture); subtract(picture, colour)
divide(picture, colour); multiply(picture, picture[..., :1]); maximum(table, table[:, :1]); less(picture, 128.0)
clip_by_value(picture, 0.0, 255.0); where(pixels > 128, pixels, pixels // 2); where(table > 0.999); round(picture)
exp(table); math.log(table); sqrt(picture); pow(picture, 0.8); sigmoid(table); math.floormod(ids, 7)
reduce_sum(picture, -1); reduce_mean(picture, [0, 1]); reduce_max(table, -1); reduce_max(table, 0)
reduce_any(table > 0.5, -1); math.reduce_std(picture); argmax(table, -1); argmax(table, 0); cumsum(ids)
sort(sound); argsort(sound); math.top_k(table, 2); unique(ids); math.bincount(ids); one_hot(ids % 4, 4)
one_hot(ids[:256], 1000); histogram_fixed_width(ids % 256, [0, 255], 256); gather(table, ids); gather(sound, ids)
gather(picture, [2, 1, 0], axis=-1); gather_nd(table, ids[:, None]); boolean_mask(table, table[:, 0] > 0.5)
concat([picture, picture], -1); concat([picture, picture], 0); stack([sound, sound, sound], -1)
tile(picture[..., :1], [1, 1, 3]); repeat(ids, 2); reverse(picture, [-1]); reverse(pixels, [1]); roll(picture, 9, 1)
pad(picture, [[4, 4], [4, 4], [0, 0]]); pad(picture, [[4, 4], [4, 4], [0, 0]], "REFLECT")
broadcast_to(colour, [224, 224, 3]); reshape(tf.transpose(picture, [2, 0, 1]), [-1]); zeros_like(picture)
tensor_scatter_nd_update(table, ids[:500, None], table[:500]); math.unsorted_segment_sum(table[:, 0], anchors, 100)
matmul(table, table[:8]); random.uniform([224, 224, 3]); random.normal([224, 224, 3]); random.shuffle(ids)
io.decode_jpeg(jpeg); io.decode_and_crop_jpeg(jpeg, [50, 100, 250, 300]); io.decode_png(png); io.encode_jpeg(photo)
io.decode_raw(raw, tf.float32); io.parse_tensor(tensor, tf.float32); image.resize(photo, [224, 224])
image.resize(photo, [224, 224], "bicubic"); image.resize(photo, [224, 224], "area")
image.resize(photo, [224, 224], "nearest"); image.resize(photo, [224, 224], "lanczos3", antialias=True)
image.crop_and_resize(photo[None], [[0.1, 0.1, 0.9, 0.8]], [0], [224, 224]); image.flip_left_right(picture)
image.rot90(picture); image.pad_to_bounding_box(picture, 0, 0, 256, 256); image.convert_image_dtype(pixels, tf.float32)
image.convert_image_dtype(picture / 255, tf.uint8, True); image.adjust_brightness(pixels, 0.1)
image.adjust_contrast(picture, 0.8); image.adjust_hue(picture, 0.1); image.adjust_saturation(picture, 0.8)
image.rgb_to_grayscale(pixels); image.rgb_to_hsv(picture); image.per_image_standardization(picture)
raw_ops.ImageProjectiveTransformV3(images=pixels[None], interpolation="NEAREST", **turn)
raw_ops.ImageProjectiveTransformV3(images=pixels[None], interpolation="BILINEAR", **turn)
nn.depthwise_conv2d(picture[None], tf.ones([3, 3, 3, 1]), [1, 1, 1, 1], "VALID"); signal.stft(sound, 400, 160)
strings.split(lines); strings.lower(lines); strings.regex_replace(lines, "[aeiou]", "_"); strings.to_number(numbers)
strings.to_hash_bucket_fast(numbers, 1000); strings.unicode_decode(lines, "UTF-8"); strings.as_string(ids[:1000])
"""


def inputs(tf):
    rng = np.random.default_rng(0)
    photo = tf.cast(tf.image.resize(rng.random((60, 80, 3), np.float32) * 255, [375, 500]), tf.uint8)
    arrays = {
        "pixels": rng.integers(0, 256, (224, 224, 3), np.uint8),
        "picture": rng.random((224, 224, 3), np.float32) * 255,
        "colour": np.float32([124, 117, 104]),
        "table": rng.random((50_000, 8), np.float32),
        "anchors": rng.integers(0, 100, 50_000, np.int32),
        "ids": rng.integers(0, 1000, 50_000, np.int32),
        "sound": rng.standard_normal(64_000, np.float32),
        "raw": bytes(1 << 20),
        "lines": [" ".join(["Some words in a line"] * 5)] * 1000,
        "numbers": [f"{value:.4f}" for value in rng.random(1000)],
    }
    tensors = {name: tf.constant(value) for name, value in arrays.items()}
    files = {"jpeg": tf.io.encode_jpeg(photo), "png": tf.io.encode_png(photo)}
    return tensors | files | {"photo": photo, "tensor": tf.io.serialize_tensor(tensors["picture"])}


def least_seconds(call):
    times = []
    for _ in range(16):
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return min(times[1:])


def measure(module, calls):
    tf = importlib.import_module(module)
    if module == "tensorflow":
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
    else:
        importlib.import_module("torch").set_num_threads(1)
    given = inputs(tf)
    turn = {"transforms": [[0.9, 0.3, -20, -0.3, 0.9, 40, 0, 0]], "output_shape": [224, 224], "fill_value": 0.0}

    def seconds(text):
        names = [name for name in given if name in compile(text, "", "eval").co_names]
        function = eval(f"lambda {', '.join(names)}: {text}", {"tf": tf, "turn": turn})
        arguments = [given[name] for name in names]
        if module == "tensorflow":
            function = tf.function(function, autograph=False).get_concrete_function(*arguments)
        return least_seconds(lambda: function(*arguments))

    empty = seconds("tf.identity(colour)") if module == "tensorflow" else 0
    return [max(seconds(f"tf.{call}") - empty, 5e-6) for call in calls]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", help="time the operations whose text holds one")
    parser.add_argument("--tf-python")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    args = parser.parse_args()
    calls = [call.strip() for call in OPERATIONS.strip().replace("\n", ";").split(";")]
    calls = [call for call in calls if not args.words or any(word in call for word in args.words)]
    if args.side:
        return print(json.dumps(measure(args.side, calls)))
    if not args.tf_python:
        parser.error("--tf-python is required")
    theirs, ours = (
        json.loads(subprocess.check_output([python, __file__, "--side", module, *args.words]))
        for python, module in ((args.tf_python, "tensorflow"), (sys.executable, "torchtfdata"))
    )
    print("speed    ours  TensorFlow (µs)")
    for ratio, a, b, call in sorted((b / a, a, b, call) for a, b, call in zip(ours, theirs, calls)):
        print(f"{ratio:5.2f} {a * 1e6:7.0f} {b * 1e6:7.0f}  {call}")
    ratios = np.divide(theirs, ours)
    print(f"{(ratios < 1).sum()} of {len(calls)} are slower; geometric mean {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    main()
