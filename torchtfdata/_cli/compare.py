"""`torchtfdata compare`: the same function's elements under TensorFlow and here."""

from __future__ import annotations

import argparse
import base64
import inspect
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torchtfdata._cli import compare_side

_LIBRARIES = {"tensorflow": "TensorFlow", "torchtfdata": "torchtfdata"}


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "compare",
        description="Calls FUNCTION with no arguments in two processes, whichever library SCRIPT imports, and compares "
        "the elements in structure, dtype, shape and value. Turn shuffling and random augmentation off first. The exit "
        "status is 1 if they differ, and 2 if the function fails under TensorFlow.",
    )
    parser.add_argument("target", type=_target, metavar="SCRIPT:FUNCTION")
    parser.add_argument("--tf-python", default=sys.executable, metavar="PYTHON", help="an interpreter with TensorFlow")
    parser.add_argument("-n", type=_positive, default=20, help="how many elements to compare (default: 20)")
    parser.add_argument("--atol", type=float, default=1e-5, help="the absolute difference allowed (default: 1e-5)")
    parser.add_argument("--rtol", type=float, default=1e-5, help="and the relative one, for floats (default: 1e-5)")
    parser.add_argument(
        "--time",
        type=float,
        nargs="?",
        const=10.0,
        default=0.0,
        metavar="SECONDS",
        help="compare speed in place of values, for so long on each side (default: 10); randomness may stay on",
    )
    parser.set_defaults(run=run)


def _target(text: str) -> tuple[str, str]:
    script, _, function = text.rpartition(":")
    if not function.isidentifier() or not script:
        raise argparse.ArgumentTypeError(f"expected a script and a function, like input.py:make_dataset, not {text!r}")
    if not os.path.isfile(script):
        raise argparse.ArgumentTypeError(f"there is no file {script}")
    return script, function


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a number above 0, not {text!r}")
    return int(text)


def run(args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory() as folder:
        theirs, ours = Path(folder, "tensorflow"), Path(folder, "torchtfdata")
        # One after the other, since the function may write files.
        _record(args.tf_python, theirs, args)
        _record(sys.executable, ours, args)
        with theirs.open(encoding="utf-8") as expected, ours.open(encoding="utf-8") as found:
            return (_report_speed if args.time else _report)(map(json.loads, expected), map(json.loads, found), args)


def _record(python: str, output: Path, args: argparse.Namespace) -> None:
    arguments = output.name, *args.target, args.n, args.time, output
    command = [python, "-c", inspect.getsource(compare_side), *map(str, arguments)]
    environment = {"TF_CPP_MIN_LOG_LEVEL": "3", **os.environ}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode or not output.exists():
        raise ChildProcessError(
            f"the process for {_LIBRARIES[output.name]} ended with status {done.returncode}: {done.stderr[-500:]}"
        )


def _check_tensorflow(line: dict[str, Any], what: str) -> None:
    if line["kind"] == "error":
        hint = ". Name an interpreter that has it with --tf-python" * ("named 'tensorflow'" in line["text"])
        raise ChildProcessError(f"under TensorFlow, {what} raised {line['text']}{hint}")


def _report_speed(expected: Iterable[Any], found: Iterable[Any], args: argparse.Namespace) -> int:
    (theirs,), (ours,) = expected, found
    _check_tensorflow(theirs, "the dataset")
    if ours["kind"] == "error":
        print(f"under torchtfdata, the dataset raised {ours['text']}")
        return 1
    for name, side in zip(_LIBRARIES.values(), (theirs, ours)):
        print(f"{name + ':':12} {side['rate']:10,.1f} elements per second, the first after {side['first']:.2f} s")
    print(f"{ours['rate'] / theirs['rate']:.2f} times the speed of tf.data")
    return 0


def _report(expected: Iterable[Any], found: Iterable[Any], args: argparse.Namespace) -> int:
    count = 0
    for theirs, ours in itertools.zip_longest(expected, found, fillvalue={"kind": "end"}):
        _check_tensorflow(theirs, f"element {count}")
        if problem := difference(theirs, ours, f"element {count}", args.atol, args.rtol):
            print(problem)
            return 1
        count += 1
    if not count:
        raise ChildProcessError("the dataset is empty under both libraries, so nothing was compared")
    print(f"{'the first' if count == args.n else 'all'} {count} elements are the same")
    return 0


def _outline(node: dict[str, Any]) -> str:
    if node["kind"] == "error":
        return f"raised {node['text']}"
    if node["kind"] == "end":
        return "the dataset has ended"
    return f"{node['kind']} of {', '.join(sorted(node['parts']))}" if node.get("parts") else node["kind"]


def _says(place: str, aspect: str, theirs: Any, ours: Any) -> str:
    return f"{place} differs in {aspect}\n  TensorFlow:  {theirs}\n  torchtfdata: {ours}"


def difference(theirs: dict[str, Any], ours: dict[str, Any], place: str, atol: float, rtol: float) -> str | None:
    """The first way in which two described elements differ, or None."""
    if _outline(theirs) != _outline(ours):
        return _says(place, "outcome" if ours["kind"] == "error" else "structure", _outline(theirs), _outline(ours))
    if "parts" in theirs:
        found = (
            difference(part, ours["parts"][key], f"{place}[{key}]", atol, rtol) for key, part in theirs["parts"].items()
        )
        return next(filter(None, found), None)
    for aspect in ("dtype", "shape"):
        if theirs[aspect] != ours[aspect]:
            return _says(place, aspect, theirs[aspect], ours[aspect])
    return _value_difference(theirs, ours, place, atol, rtol)


def _value_difference(theirs: dict[str, Any], ours: dict[str, Any], place: str, atol: float, rtol: float) -> str | None:
    import numpy as np

    if theirs["dtype"] == "string":
        a, b = (np.array([text.encode("latin-1") for text in side["data"]], object) for side in (theirs, ours))
    else:
        dtype = theirs["dtype"].replace("bfloat16", "float32")
        a, b = (np.frombuffer(base64.b64decode(side["data"]), dtype) for side in (theirs, ours))
    wrong = np.flatnonzero(~np.isclose(b, a, rtol, atol, equal_nan=True) if a.dtype.kind in "fc" else a != b)
    gaps = np.abs(a[wrong].astype(object) - b[wrong].astype(object)) if a.dtype.kind in "iufc" else None
    if gaps is not None and a.dtype.kind in "iu":
        wrong = wrong[gaps > atol]
    if not len(wrong):
        return None
    index = [int(each) for each in np.unravel_index(wrong[0], theirs["shape"])]
    aspect = f"value: {len(wrong)} of {len(a)} entries" + ("" if gaps is None else f", by up to {max(gaps):.3g}")
    shown = (f"{side[wrong[0]]!s:.200}" + (f" at {index}" if index else "") for side in (a, b))
    return _says(place, aspect, *shown)
