"""Times `write_examples`, beside TensorFlow's `Example` and `TFRecordWriter` if that is given.

    python benchmarks/writing.py scalars --tf-python /path/to/python
    python benchmarks/writing.py pictures
    python benchmarks/writing.py shuffle --gigabytes 5

Each figure is from a fresh process, and the best of three runs in it. Making the rows and imports are not timed.
Files go to TMPDIR, which needs twice the gigabytes for the shuffle.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np

RUNS = 3


def scalar_columns(rows):
    """20 integers and 20 floats. As a DataFrame's they are float64, and so are written twice."""
    random = np.random.default_rng(0)
    integers = {f"count_{n}": random.integers(10 ** (1 + n % 6), size=rows) for n in range(20)}
    return integers | {f"score_{n}": random.normal(size=rows) for n in range(20)}


def as_dicts(columns):
    return [dict(zip(columns, row)) for row in zip(*(column.tolist() for column in columns.values()))]


def with_tensorflow(folder, rows):
    import tensorflow as tf

    train, dicts = tf.train, as_dicts(scalar_columns(rows))

    def feature(value):
        if isinstance(value, int):
            return train.Feature(int64_list=train.Int64List(value=[value]))
        return train.Feature(float_list=train.FloatList(value=[value]))

    def write():
        with tf.io.TFRecordWriter(f"{folder}/rows") as writer:
            for row in dicts:
                features = train.Features(feature={key: feature(value) for key, value in row.items()})
                writer.write(train.Example(features=features).SerializeToString())

    return write


def from_dicts(folder, rows):
    from torchtfdata import write_examples

    dicts = as_dicts(scalar_columns(rows))
    return lambda: write_examples(dicts, f"{folder}/rows")


def from_data_frame(folder, rows):
    import pandas

    from torchtfdata import write_examples

    frame = pandas.DataFrame(scalar_columns(rows))
    return lambda: write_examples(frame, f"{folder}/rows")


def from_pictures(folder, rows, workers, lazily):
    from PIL import Image

    from torchtfdata import write_examples

    random = np.random.default_rng(0)
    small = (Image.fromarray(random.integers(256, size=(28, 28, 3), dtype=np.uint8)) for _ in range(rows))
    dicts = [{"image": picture.resize((224, 224)), "label": n % 10} for n, picture in enumerate(small)]
    return lambda: write_examples(iter(dicts) if lazily else dicts, f"{folder}/rows", 4, workers=workers)


def timed(case, folder, rows, *arguments):
    write, runs = globals()[case](folder, rows, *arguments), []
    for _ in range(RUNS):
        started, cpu_started = time.perf_counter(), time.process_time()
        write()
        runs.append((time.perf_counter() - started, time.process_time() - cpu_started))
        for name in os.listdir(folder):
            os.remove(f"{folder}/{name}")
    return {"rate": rows / min(wall for wall, _ in runs), "cpu_rate": rows / min(cpu for _, cpu in runs)}


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def shuffled(folder, rows, size):
    import torchtfdata as tf

    payload, write = os.urandom(size), tf.write_examples
    before, started = peak_megabytes(), time.perf_counter()
    paths = write(({"id": n, "data": payload} for n in range(rows)), f"{folder}/rows", 40, shuffle=True)
    seconds, added = time.perf_counter() - started, peak_megabytes() - before
    ids = tf.read_examples(paths, {"id": tf.io.FixedLenFeature([], tf.int64)}).batch(256)
    assert np.array_equal(np.sort(np.concatenate([batch["id"].numpy() for batch in ids])), np.arange(rows))
    return {"seconds": seconds, "added": added, "bytes": sum(map(os.path.getsize, paths))}


def measure(python, *job, one_core=False):
    command = [python, __file__, "--job", json.dumps(job), *["--one-core"] * one_core]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"})
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def scalars(args):
    peer = args.tf_python and measure(args.tf_python, "with_tensorflow", 20_000, one_core=True)
    results = {"TensorFlow": peer} if peer else {}
    for title, case in ("dicts", "from_dicts"), ("DataFrame", "from_data_frame"):
        results[title] = measure(sys.executable, case, 200_000, one_core=True)
    for title, own in results.items():
        ratios = peer and f", {own['rate'] / peer['rate']:.1f}x ({own['cpu_rate'] / peer['cpu_rate']:.1f}x by CPU time)"
        print(f"{title}: {own['rate']:,.0f} rows/s{ratios or ''}")


def pictures(args):
    for title, lazily in ("a list", False), ("an iterator", True):
        alone, two = (measure(sys.executable, "from_pictures", 1000, n, lazily)["rate"] for n in (0, 2))
        print(f"224x224 pictures from {title}: {alone:,.0f} a second, {two:,.0f} with two workers, {two / alone:.2f}x")


def shuffle(args):
    for size in args.record_bytes:
        own = measure(sys.executable, "shuffled", int(args.gigabytes * 1e9 / (size + 50)), size)
        print(f"{own['bytes'] / 1e9:.2f} GB, {size:,} bytes a row: {own['seconds']:.0f} s, {own['added']:.0f} MB added")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figures", nargs="*", metavar="scalars|pictures|shuffle")
    parser.add_argument("--tf-python", help="the Python of an environment that has TensorFlow")
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--record-bytes", type=int, nargs="+", default=[100_000, 500])
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    parser.add_argument("--one-core", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one_core and sys.platform == "linux":
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    if args.job:
        case, *arguments = args.job
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(shuffled(folder, *arguments) if case == "shuffled" else timed(case, folder, *arguments)))
        return
    figures = {"scalars": scalars, "pictures": pictures, "shuffle": shuffle}
    for name in args.figures or figures:
        figures[name](args)


if __name__ == "__main__":
    main()
