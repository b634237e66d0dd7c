"""A folder of JPEGs to sharded TFRecords and back, augmented with tf.image and with Keras layers.

    python examples/pictures.py [FOLDER] [--out pictures_out]

FOLDER has a subfolder of JPEGs for each class; with none given, some are drawn. Needs matplotlib.
"""

import argparse
import contextlib
import pathlib
import random

from matplotlib.figure import Figure
from PIL import Image, ImageDraw

import torchtfdata as tf
from torchtfdata.keras import Sequential, layers

SIZE, SHARDS, SHOWN = 96, 4, 6
FEATURES = {"jpeg": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}


def draw_folder(folder):
    """Eight small scenes of each of three classes."""
    chance = random.Random(0)
    for name in ("boat", "house", "tree"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(8):
            picture = Image.new("RGB", (160, 140), "lightskyblue")
            pen, x = ImageDraw.Draw(picture), chance.randint(65, 95)
            colour = chance.choice(["crimson", "darkorange", "purple", "teal"])
            pen.ellipse((12, 10, 40, 38), "gold")
            pen.rectangle((0, 105, 160, 140), "steelblue" if name == "boat" else "yellowgreen")
            if name == "boat":
                pen.polygon([(x - 40, 95), (x + 40, 95), (x + 25, 115), (x - 25, 115)], colour)
                pen.polygon([(x - 10, 30), (x - 10, 90), (x + 32, 90)], "white")
            elif name == "house":
                pen.rectangle((x - 30, 70, x + 30, 115), "wheat")
                pen.rectangle((x + 5, 88, x + 20, 115), "saddlebrown")
                pen.polygon([(x - 40, 70), (x, 35), (x + 40, 70)], colour)
            else:
                pen.rectangle((x - 6, 75, x + 6, 118), "saddlebrown")
                pen.ellipse((x - 32, 25, x + 32, 85), "forestgreen")
                pen.ellipse((x + 8, 45, x + 20, 57), colour)
            picture.save(folder / name / f"{number}.jpg", quality=95)
    return folder


def write_records(folder, out):
    """Deals the JPEGs, undecoded and shuffled, into shards. Returns the shards' paths and the class names."""
    paths = sorted(path for path in folder.glob("*/*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not paths:
        raise SystemExit(f"{folder} has no subfolders with JPEGs in them")
    classes = sorted({path.parent.name for path in paths})
    random.Random(0).shuffle(paths)
    shards = [str(out / f"pictures-{number:05}-of-{SHARDS:05}.tfrecord") for number in range(SHARDS)]
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(tf.io.TFRecordWriter(shard)) for shard in shards]
        for number, path in enumerate(paths):
            feature = {
                "jpeg": tf.train.Feature(bytes_list=tf.train.BytesList(value=[path.read_bytes()])),
                "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[classes.index(path.parent.name)])),
            }
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writers[number % SHARDS].write(example.SerializeToString())
    return shards, classes


def decode(record):
    example = tf.io.parse_single_example(record, FEATURES)
    picture = tf.io.decode_jpeg(example["jpeg"], channels=3)
    return tf.image.resize(picture, [SIZE, SIZE]) / 255, example["label"]


def augment_with_functions(picture, label):
    picture = tf.image.random_crop(picture, [SIZE * 3 // 4, SIZE * 3 // 4, 3])
    picture = tf.image.random_flip_left_right(tf.image.resize(picture, [SIZE, SIZE]))
    picture = tf.image.random_hue(tf.image.random_brightness(picture, 0.2), 0.08)
    return tf.clip_by_value(picture, 0, 1), label


def save_grid(rows, classes, path):
    """`rows` maps a caption to a batch of pictures and labels."""
    figure = Figure(figsize=(1.1 * SHOWN + 0.3, 1.1 * len(rows) + 0.3), layout="constrained")
    grid = figure.subplots(len(rows), SHOWN, subplot_kw={"xticks": [], "yticks": []})
    for cells, (caption, (pictures, labels)) in zip(grid, rows.items()):
        cells[0].set_ylabel(caption)
        for cell, top, picture, label in zip(cells, grid[0], pictures, labels):
            cell.imshow(picture.clamp(0, 1).numpy())
            top.set_title(classes[label], fontsize=10)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=pathlib.Path)
    parser.add_argument("--out", type=pathlib.Path, default=pathlib.Path("pictures_out"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    shards, classes = write_records(args.folder or draw_folder(args.out / "drawn"), args.out)

    tf.random.set_seed(0)
    augment = Sequential(
        [
            layers.RandomFlip("horizontal"),
            layers.RandomRotation(0.08),
            layers.RandomZoom(0.25),
            layers.RandomContrast((0.4, 0.4), value_range=(0, 1)),
        ]
    )
    decoded = tf.data.TFRecordDataset(shards).map(decode, num_parallel_calls=tf.data.AUTOTUNE)
    datasets = {
        "original": decoded.batch(SHOWN),
        "tf.image": decoded.map(augment_with_functions).batch(SHOWN),
        "Sequential": decoded.batch(SHOWN).map(lambda pictures, labels: (augment(pictures), labels)),
    }
    save_grid({caption: next(iter(ds)) for caption, ds in datasets.items()}, classes, args.out / "pictures.png")
    print(f"Wrote {SHARDS} shards and pictures.png to {args.out}")


if __name__ == "__main__":
    main()
