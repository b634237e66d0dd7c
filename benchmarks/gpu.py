"""The copy to a GPU, and augmentation there against the CPU, and against DALI if it is installed.

    python benchmarks/gpu.py [--batch 256] [--batches 24] [--workers N]

Each figure is the median of three epochs that follow a first one, and ends with the batches on the GPU.
"""

import argparse
import importlib.util
import io
import os
import statistics
import time

import numpy as np
import torch
from PIL import Image

import torchtfdata as tf

STORED, CROP, EPOCHS = 256, 224, 3
MEAN, DEVIATION = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]
RAND_AUGMENT = tf.keras.layers.RandAugment()


def crop_and_colours(image):
    image = tf.image.random_flip_left_right(tf.image.random_crop(image, [CROP, CROP, 3]))
    image = tf.image.random_contrast(tf.image.random_brightness(tf.cast(image, tf.float32), 32), 0.8, 1.2)
    return (image - MEAN) / DEVIATION


def resized_crop(image):
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        tf.shape(image), tf.zeros([1, 0, 4]), area_range=(0.08, 1), use_image_if_no_bounding_boxes=True
    )
    image = tf.image.resize(tf.slice(image, begin, size), [CROP, CROP])
    return (tf.image.random_flip_left_right(image) - MEAN) / DEVIATION


def rand_augment(image):
    return RAND_AUGMENT(tf.image.random_crop(image, [CROP, CROP, 3]))


def decoded(jpeg):
    return tf.cast(tf.image.resize(tf.io.decode_jpeg(jpeg, 3), [STORED, STORED]), tf.uint8)


def photos(count):
    """500x375 JPEGs of smooth noise, at about 50 KB."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        coarse, jpeg = Image.fromarray(rng.integers(256, size=(48, 64, 3), dtype=np.uint8)), io.BytesIO()
        coarse.resize((500, 375), Image.Resampling.BICUBIC).save(jpeg, "JPEG", quality=80)
        yield jpeg.getvalue()


def rate(epoch, pictures):
    """Pictures a second. `epoch` gives an iterable of batches."""
    seconds = []
    for _ in range(1 + EPOCHS):
        began = time.perf_counter()
        for _ in epoch():
            pass
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    return pictures / statistics.median(seconds[1:])


def dali_epoch(function, batch, batches):
    """DALI's like of `function`, or None. Its pixels are not TensorFlow's, so only the rate compares."""
    if function is rand_augment or not (importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali")):
        return None
    from nvidia.dali import fn, pipeline_def, types

    @pipeline_def(batch_size=len(batch), num_threads=4, device_id=torch.cuda.current_device())
    def augmented():
        images, place = fn.external_source(lambda: batch, layout="HWC").gpu(), {}
        if function is resized_crop:
            images = fn.random_resized_crop(images, size=[CROP, CROP], random_area=[0.08, 1], antialias=False)
        else:
            shift, contrast = fn.random.uniform(range=[-0.125, 0.125]), fn.random.uniform(range=[0.8, 1.2])
            images = fn.brightness_contrast(images, brightness_shift=shift, contrast=contrast)
            place = {f"crop_pos_{axis}": fn.random.uniform(range=[0, 1]) for axis in "xy"}
        options = {"crop": [CROP, CROP], "mean": MEAN, "std": DEVIATION, "dtype": types.FLOAT, "output_layout": "HWC"}
        return fn.crop_mirror_normalize(images, mirror=fn.random.coin_flip(), **options, **place)

    pipeline = augmented()
    pipeline.build()
    return lambda: (pipeline.run() for _ in range(batches))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--batches", type=int, default=24, help="in an epoch")
    parser.add_argument("--workers", type=int, default=max(1, (os.cpu_count() or 1) - 2))
    args = parser.parse_args()
    size, count = args.batch, args.batch * args.batches
    print(f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, torch {torch.__version__}; pictures a second")

    def show(title, **epochs):
        print(f"{title:38}", *(f"{name} {rate(*epoch):9,.0f}" for name, epoch in epochs.items()), sep="   ", flush=True)

    def of(dataset, share=1):
        return lambda: dataset.take(args.batches // share), args.batches // share * size

    def on_gpu(batches, function):
        return batches.to("cuda").unbatch().map(function).batch(size)

    jpegs = tf.data.Dataset.from_tensor_slices(list(photos(size)))
    batch = next(iter(jpegs.map(decoded).batch(size)))
    stored = tf.data.Dataset.from_tensors(batch).repeat(args.batches)
    show("copy of uint8", to=of(stored.to("cuda")), blocking=(lambda: (each.cuda() for each in stored), count))
    for function, share in ((crop_and_colours, 1), (resized_crop, 1), (rand_augment, 8)):
        on_cpu = stored.unbatch().map(function, num_parallel_calls=tf.data.AUTOTUNE).batch(size).to("cuda")
        dali = dali_epoch(function, batch.numpy(), args.batches)
        rivals = {} if dali is None else {"DALI": (dali, count)}
        show(function.__name__, GPU=of(on_gpu(stored, function)), CPU=of(on_cpu, share), **rivals)
    pictures = jpegs.repeat(4 * args.batches).map(decoded)
    in_workers = pictures.map(crop_and_colours).batch(size).workers(args.workers).to("cuda")
    after_workers = on_gpu(pictures.batch(size).workers(args.workers), crop_and_colours)
    title = f"JPEGs, {args.workers} workers, crop_and_colours"
    show(title, GPU=(lambda: after_workers, 4 * count), CPU=(lambda: in_workers, 4 * count))


if __name__ == "__main__":
    main()
