#!/usr/bin/env python3
"""How time and memory scale: with the data, the epochs, and the position resumed at.

    python benchmarks/scaling.py [MEASUREMENT ...]

Each measurement runs in a process of its own. Linux only, as it reads /proc.
"""

import itertools
import pathlib
import re
import subprocess
import sys
import tempfile
import time

import numpy as np
import workloads

import torchtfdata as tf

D = tf.data.Dataset
FOLDER = pathlib.Path(tempfile.gettempdir(), "torchtfdata-bench")


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", pathlib.Path("/proc/self/status").read_text())[1]) / 1024


def timed(work):
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def two_gigabytes(size=None):
    """The memory that a shuffled read of 2 GB adds."""
    if size is None:
        for size in (1000, 100_000):
            subprocess.run([sys.executable, __file__, f"two_gigabytes:{size}"], check=True)
        return
    size = int(size)
    with tempfile.TemporaryDirectory() as folder:
        with tf.io.TFRecordWriter(f"{folder}/data") as writer:
            for record in itertools.repeat(np.random.default_rng(0).bytes(size), 2 * 10**9 // size):
                writer.write(record)
        before = megabytes("VmRSS")
        count = sum(map(len, tf.data.TFRecordDataset(f"{folder}/data").shuffle(10_000).batch(64).prefetch(-1)))
        print(f"{count:,} records of {size:,} bytes: {megabytes('VmHWM') - before:.0f} MB added")


def twenty_epochs():
    """Resident memory after each epoch."""
    for name in ("clicks_batched", "tags_hashed", "thumbs_augmented"):
        files = workloads.files_for(tf, FOLDER, name.partition("_")[0])
        dataset = workloads.WORKLOADS[name](tf, files, -1).prefetch(-1)
        sizes = [sum(1 for _ in dataset) and megabytes("VmRSS") for _ in range(20)]
        print(f"{name}: MB after epochs 2, 5, 10, 15, 20:", *(f"{sizes[n - 1]:.0f}" for n in (2, 5, 10, 15, 20)))


def far_resume():
    """From `load_state_dict` to the first batch, at example 100 million."""
    for name in ("clicks", "tags"):

        def build(name=name):
            records = tf.data.TFRecordDataset(workloads.files_for(tf, FOLDER, name))
            return records.repeat().shuffle(10_000, seed=1).batch(1000)

        state = {**build().state_dict(), "position": 100_000}
        expected = next(iter(build().skip(100_000))).tolist()
        dataset = build()
        batch, seconds = timed(lambda: dataset.load_state_dict(state) or next(iter(dataset)))  # noqa: B023
        assert batch.tolist() == expected
        print(f"{name} ({'gzip' if name == 'tags' else 'plain'}): {seconds:.3f} s")


GROWTH = {
    "shuffle": lambda n: D.range(n).shuffle(n),
    "window": lambda n: D.range(n).window(100).flat_map(lambda window: window),
    "interleave": lambda n: D.range(n // 1000).interleave(lambda _: D.range(1000), 16),
    "group_by_window": lambda n: D.range(n).group_by_window(lambda x: x % 10, lambda _, window: window, 1000),
}


def growth(name=None, count=None):
    """Seconds and added memory at 1 and 10 million elements."""
    if name is None:
        for name, count in itertools.product(GROWTH, (10**6, 10**7)):
            subprocess.run([sys.executable, __file__, f"growth:{name}:{count}"], check=True)
        return
    before = megabytes("VmRSS")
    seen, seconds = timed(lambda: sum(map(len, GROWTH[name](int(count)).batch(4096))))
    print(f"{name}, {seen:,} elements: {seconds:.2f} s, {megabytes('VmHWM') - before:.0f} MB added")


MEASUREMENTS = {f.__name__: f for f in (two_gigabytes, twenty_epochs, far_resume, growth)}

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    if len(sys.argv) == 2:
        measurement, *arguments = sys.argv[1].split(":")
        MEASUREMENTS[measurement](*arguments)
    else:
        for measurement in sys.argv[1:] or MEASUREMENTS:
            subprocess.run([sys.executable, __file__, measurement], check=True)
