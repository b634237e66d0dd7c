#!/usr/bin/env python3
"""Makes generated calls under TensorFlow and under torchtfdata, and reports where they differ.

    python scripts/differential/run.py --tf-python PYTHON               # every table
    python scripts/differential/run.py --tf-python PYTHON array:gather  # one table's functions that hold a word
    python scripts/differential/run.py --uncovered                      # public functions in no table

A file in tables/ defines `TABLE`, which maps a function's name below `tf.` to a function of an
`inputs.Inputs` that returns the source text of its arguments. Text that begins with "=" is a whole
expression instead. `TOLERANCE` may map names to a relative and absolute tolerance. Calls are source
text so that a finding can be pasted into tests/parity/cases.

A file whose calls are a fixed grid defines `calls()` instead, which yields each one's name, its source text and a
function that says whether two arrays are close enough.

A *silent* difference is one where both sides return; the exit status is 1 if there is any.
"""

import argparse
import collections
import concurrent.futures
import importlib.util
import inspect
import json
import os
import pathlib
import runpy
import signal
import subprocess
import sys
import tempfile
import warnings

import numpy as np
from inputs import Inputs

TABLES = pathlib.Path(__file__).parent / "tables"
TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float64": 1e-9, "complex128": 1e-9}
PATIENCE_S = 60
IN_MAP = "next(iter(tf.data.Dataset.range(1).map(lambda _: tf.nest.flatten({}))))"
SPACES = (
    "audio", "bitwise", "debugging", "dtypes", "image", "io", "linalg", "math", "nest", "nn", "ragged", "random",
    "random.experimental", "sets", "signal", "sparse", "strings",
)  # fmt: skip
VERDICTS = {
    "silent": "both return, and the results differ",
    "we_raise": "only torchtfdata raises",
    "tf_raises": "only TensorFlow raises",
    "error_kind": "both raise, with different kinds of error",
    "tf_crashes": "TensorFlow's process dies or hangs",
}


def generated_calls(selections, count, seed):
    """(function name, source text, tolerance) for each distinct call."""
    for selection in selections or sorted(path.stem for path in TABLES.glob("*.py")):
        stem, _, word = selection.partition(":")
        table = runpy.run_path(str(TABLES / f"{stem}.py"))
        yield from (call for call in table.get("calls", tuple)() if word in call[0])
        for name, arguments in table.get("TABLE", {}).items():
            if word in name:
                inputs = Inputs(f"{seed} {name}")
                for text in dict.fromkeys(arguments(inputs) for _ in range(count)):
                    source = text[1:] if text.startswith("=") else f"tf.{name}({text})"
                    yield name, source, table.get("TOLERANCE", {}).get(name)


def describe(value, tf):
    """A result as JSON data that does not depend on the framework."""
    if isinstance(value, tf.SparseTensor):
        return {"sparse": describe([value.indices, value.values, value.dense_shape], tf)}
    if isinstance(value, tf.RaggedTensor):
        return {"ragged": describe([value.flat_values, *value.nested_row_splits], tf)}
    if isinstance(value, (tf.TensorShape, tf.DType)):
        return repr(value)
    if isinstance(value, dict):
        return {"dict": {str(key): describe(item, tf) for key, item in value.items()}}
    if isinstance(value, (tuple, list)):
        kind = "list" if isinstance(value, list) else "+".join(("tuple", *getattr(value, "_fields", ())))
        return {kind: [describe(item, tf) for item in value]}
    if hasattr(value, "numpy"):
        if value.dtype == tf.bfloat16:
            return describe(tf.cast(value, tf.float32), tf) | {"dtype": "bfloat16"}
        return describe_array(value.numpy())
    if isinstance(value, (np.ndarray, np.generic, bytes)):
        return {"numpy": describe_array(value)}
    return value if value is None or isinstance(value, (bool, int, float, str)) else type(value).__name__


def describe_array(value):
    array = np.array(bytes(value), object) if isinstance(value, bytes) else np.asarray(value)
    flat = array.reshape(-1)
    if array.dtype == object:
        return {"dtype": "string", "shape": array.shape, "flat": [item.decode("latin-1") for item in flat]}
    flat = np.stack([flat.real, flat.imag], -1).reshape(-1) if array.dtype.kind == "c" else flat
    return {"dtype": array.dtype.name, "shape": array.shape, "flat": flat.tolist()}


def evaluate(source, tf):
    return eval(source, {"tf": tf, "np": np, "nan": float("nan"), "inf": float("inf")})


def work(module, calls, results):
    """Appends an outcome to `results` for each call that has none there yet."""
    warnings.simplefilter("ignore")
    tf = importlib.import_module(module)
    with results.open("a", buffering=1) as out:
        for source in json.loads(calls.read_text())[len(results.read_text().splitlines()) :]:
            signal.alarm(PATIENCE_S)  # Some bad inputs hang TensorFlow.
            try:
                outcome = {"value": describe(evaluate(source, tf), tf)}
            except Exception as error:
                outcome = {"raises": [kind.__name__ for kind in type(error).__mro__], "message": str(error)[:150]}
            signal.alarm(0)
            out.write(json.dumps(outcome) + "\n")


def outcomes(python, module, calls, count):
    """Runs the calls in a process, starting it again after each call that kills it."""
    results = calls.with_name(module)
    results.touch()
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": ""}
    while True:
        command = [python, __file__, "--work", module, str(calls), str(results)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        lines = results.read_text().splitlines()
        if len(lines) == count:
            return [json.loads(line) for line in lines]
        if done.returncode >= 0:
            raise SystemExit(f"the process for {module} failed:\n{done.stderr[-2000:]}")
        with results.open("a") as out:
            out.write(json.dumps({"raises": ["Crash"], "message": f"signal {-done.returncode}"}) + "\n")


def same(want, got, tolerance):
    if isinstance(want, dict) and isinstance(got, dict) and want.keys() == got.keys():
        if "flat" in want and callable(tolerance) and want["dtype"] != "string":
            alike = (want["dtype"], want["shape"]) == (got["dtype"], got["shape"])
            return alike and tolerance(*(np.array(one["flat"], one["dtype"]) for one in (want, got)))
        if "flat" in want and want["dtype"].startswith(("float", "bfloat", "complex")):
            bound = max(tolerance or 0, TOLERANCES.get(want["dtype"], 1e-5))
            alike = (want["dtype"], want["shape"]) == (got["dtype"], got["shape"])
            return alike and np.allclose(got["flat"], want["flat"], bound, bound, equal_nan=True)
        return all(same(want[key], got[key], tolerance) for key in want)
    if isinstance(want, list) and isinstance(got, list):
        return len(want) == len(got) and all(same(a, b, tolerance) for a, b in zip(want, got))
    return want == got and type(want) is type(got)


def verdict(want, got, tolerance):
    if "raises" not in want:
        return "we_raise" if "raises" in got else None if same(want, got, tolerance) else "silent"
    if want["raises"] == ["Crash"]:
        return "tf_crashes"
    return "tf_raises" if "raises" not in got else None if want["raises"][0] in got["raises"] else "error_kind"


def summary(outcome):
    text = f"{outcome['raises'][0]}: {outcome['message']}" if "raises" in outcome else json.dumps(outcome["value"])
    return " ".join(text.replace('"', "").split())[:200]


def compare(args):
    calls = list(generated_calls(args.select, args.count, args.seed))
    with tempfile.TemporaryDirectory() as folder, concurrent.futures.ThreadPoolExecutor() as pool:
        path = pathlib.Path(folder, "calls.json")
        path.write_text(json.dumps([IN_MAP.format(source) if args.in_map else source for _, source, _ in calls]))
        sides = (args.tf_python, "tensorflow"), (sys.executable, "torchtfdata")
        wanted, found = pool.map(lambda side: outcomes(*side, path, len(calls)), sides)
    findings = {kind: collections.defaultdict(list) for kind in VERDICTS}
    for (name, source, tolerance), want, got in zip(calls, wanted, found):
        if kind := verdict(want, got, tolerance):
            findings[kind][name].append((source, want, got))
    for kind in args.show:
        for name, rows in findings[kind].items():
            print(f"[{kind}] {name}: {len(rows)}")
            for source, want, got in sorted(rows, key=lambda row: len(row[0]))[: args.examples]:
                print(f"  {source:.2000}\n    TensorFlow: {summary(want)}\n    ours:       {summary(got)}")
    returned = collections.Counter(call[0] for call, a, b in zip(calls, wanted, found) if "value" in a and "value" in b)
    names = {name for name, _, _ in calls}
    print(f"{len(calls)} calls of {len(names)} functions; both sides returned from {sum(returned.values())}")
    if names - set(returned):
        print("never compared by value:", *sorted(names - set(returned)))
    for kind, meaning in VERDICTS.items():
        print(f"{sum(map(len, findings[kind].values())):6} {kind}: {meaning}")
    return bool(findings["silent"])


def uncovered():
    """Public functions that no table names, under any of their names."""
    import torchtfdata as tf

    public = {name: getattr(tf, name) for name in tf.__all__}
    for space in SPACES:
        if importlib.util.find_spec(f"torchtfdata.{space}"):
            module = importlib.import_module(f"torchtfdata.{space}")
            public |= {f"{space}.{name}": getattr(module, name) for name in module.__all__}
    covered = [public.get(name) for name, _, _ in generated_calls([], 1, 0)]
    return [name for name, value in public.items() if inspect.isfunction(value) and value not in covered]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("select", nargs="*", help="TABLE or TABLE:WORD")
    parser.add_argument("--tf-python", default=sys.executable, help="an interpreter that has TensorFlow")
    parser.add_argument("--count", type=int, default=100, help="calls to generate for each function")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=lambda text: text.split(","), default=["silent", "we_raise"],
                        help=f"the kinds of finding to list, joined by commas: {', '.join(VERDICTS)}")  # fmt: skip
    parser.add_argument("--examples", type=int, default=2, help="calls to list for each function and kind")
    parser.add_argument("--in-map", action="store_true", help="call inside Dataset.map, where TensorFlow traces")
    parser.add_argument("--uncovered", action="store_true", help="list the public functions that are in no table")
    parser.add_argument("--work", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        return work(args.work[0], *map(pathlib.Path, args.work[1:]))
    return print(*uncovered(), sep="\n") if args.uncovered else compare(args)


if __name__ == "__main__":
    sys.exit(main())
