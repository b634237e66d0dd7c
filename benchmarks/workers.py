#!/usr/bin/env python3
"""The rate of `workers(2)` against that of one process, on an idle machine.

    python benchmarks/workers.py [WORKLOAD ...]
    python benchmarks/workers.py --ray [WORKLOAD ...]   # Two Ray workers against workers(2); on photos by default.

One process is credited with the better of plain and AUTOTUNE maps. A rate is the best of three epochs after the first.
Beside it stands the CPU time for one example in that epoch, in this process and in its workers, which a busy machine
changes less. Ray looks for cloud services when it starts, so it gets a network with nothing but loopback (Linux only).
"""

import argparse
import os
import pathlib
import socket
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import psutil
import workloads

import torchtfdata as tf

FOLDER = pathlib.Path(tempfile.gettempdir(), "torchtfdata-bench")
NAMES = ["clicks_batched", "clicks_single", "tokens_padded", "tags_hashed", "thumbs_augmented", "photos_augmented"]


class Epoch(NamedTuple):
    rate: float
    own: float
    others: float

    def __str__(self):
        return f"{self.rate:>9,.0f}/s ({self.own:7.2f} + {self.others:7.2f} us)"


def holding_the_gil():
    def churn(n):
        return sum(value * value % 7 for value in range(int(n), int(n) + 5000))

    return tf.data.Dataset.range(2048).map(lambda n: {"label": tf.numpy_function(churn, [n], tf.int64)}).batch(32)


def built(name, parallel):
    if name == "gil":
        return holding_the_gil()
    return workloads.WORKLOADS[name](tf, workloads.files_for(tf, FOLDER, name.partition("_")[0]), parallel)


def cpu_of_others():
    return {child: sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True)}


def epoch(dataset):
    others, own, began = cpu_of_others(), time.process_time(), time.perf_counter()
    count = sum(len(batch["label"]) for batch in dataset)
    seconds, own = time.perf_counter() - began, time.process_time() - own
    others = sum(used - others.get(child, 0) for child, used in cpu_of_others().items())
    return Epoch(count / seconds, own / count * 1e6, others / count * 1e6)


def best(dataset, epochs):
    return max([epoch(dataset) for _ in range(1 + epochs)][1:])


def against_one_process(name, epochs):
    alone = max(best(built(name, parallel).prefetch(-1), epochs) for parallel in (None, -1))
    shared = best(built(name, -1).workers(2), epochs)
    print(f"{name:18}one process{alone}   workers(2){shared}   ratio {shared.rate / alone.rate:.2f}", flush=True)


def on_ray(names, epochs):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sealed = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c"]
        sys.exit(subprocess.run([*sealed, 'ip link set lo up && "$@"', "sh", sys.executable, *sys.argv]).returncode)
    local = {name: best(built(name, -1).workers(2), epochs) for name in names}
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    ray.init("local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    for name, shared in local.items():
        actors = best(built(name, -1).workers(2, on="ray"), epochs)
        print(f"{name:18}workers(2){shared}   on Ray{actors}   ratio {actors.rate / shared.rate:.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--ray", action="store_true")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    FOLDER.mkdir(exist_ok=True)
    if args.ray:
        on_ray(args.names or ["photos_augmented"], args.epochs)
    else:
        for name in args.names or [*NAMES, "gil"]:
            against_one_process(name, args.epochs)
