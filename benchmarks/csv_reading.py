"""Times `make_csv_dataset` on a made-up file of mixed columns, beside TensorFlow if it is given.

    python benchmarks/csv_reading.py --rows 1000000 10000000 --tf-python /path/to/python

Each run is a fresh process that builds the dataset and reads one epoch. Imports are not timed.
"""

import argparse
import importlib
import json
import os
import pathlib
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np

HEADER = "id,label,count,stamp,price,score,ratio,city,note\n"
CITIES = ["Lyon", "Nanjing", "São Paulo", '"Washington, D.C."', "Oslo", ""]
ROWS_AT_ONCE = 100_000


def write_table(path, rows):
    random = np.random.default_rng(0)
    with open(path, "w", encoding="utf-8") as file:
        file.write(HEADER)
        for first in range(0, rows, ROWS_AT_ONCE):
            size = min(ROWS_AT_ONCE, rows - first)
            draws = zip(random.integers(1 << 20, size=size).tolist(), random.normal(size=size).tolist())
            file.writelines(
                f"{row},{n % 2},{n % 1000},{1_700_000_000_000 + n},{n / 100:.2f},{x!r},{x * 7:.4f},"
                f"{CITIES[n % len(CITIES)]},item {n:x}\n"
                for row, (n, x) in enumerate(draws, first)
            )


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def read_epoch(module, path, batch_size, shuffle):
    make_csv_dataset = importlib.import_module(module).data.experimental.make_csv_dataset  # Loads torch, too.
    before, started, cpu_started = peak_megabytes(), time.perf_counter(), time.process_time()
    ds = make_csv_dataset(path, batch_size, label_name="label", num_epochs=1, shuffle=shuffle)
    rows = total = 0
    for features, labels in ds:
        rows += labels.shape[0]
        total += int(features["id"].numpy().sum(dtype=np.int64))
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_started
    return {"rows": rows, "total": total, "seconds": seconds, "cpu": cpu, "megabytes": peak_megabytes() - before}


def measure(python, *job):
    command = [python, __file__, "--job", json.dumps(job)]
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--repeats", type=int, default=3, help="the median run is reported")
    parser.add_argument("--tf-python", help="a Python that has TensorFlow")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job:
        print(json.dumps(read_epoch(*json.loads(args.job))))
        return
    pythons = {"torchtfdata": sys.executable} | ({"tensorflow": args.tf_python} if args.tf_python else {})
    print("| Rows | Order | Library | Seconds | CPU seconds | Rows/s | Peak memory above the import, MB |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = str(pathlib.Path(folder, "table.csv"))
        for rows in args.rows:
            write_table(path, rows)
            for order in ("in order", "shuffled"):
                for module, python in pythons.items():
                    job = module, path, args.batch_size, order == "shuffled"
                    runs = sorted((measure(python, *job) for _ in range(args.repeats)), key=lambda run: run["seconds"])
                    run = runs[len(runs) // 2]
                    if (run["rows"], run["total"]) != (rows, rows * (rows - 1) // 2):
                        sys.exit(f"{module} did not read each row once: {run}")
                    print(
                        f"| {rows:,} | {order} | {module} | {run['seconds']:.2f} | {run['cpu']:.2f} "
                        f"| {rows / run['seconds']:,.0f} | {run['megabytes']:.0f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
