"""One side of `torchtfdata compare`: runs the user's function and writes its elements, or its speed, as lines of JSON.

Its source is run by the interpreter that has TensorFlow, so it needs only the standard library and NumPy.
"""

from __future__ import annotations

import base64
import importlib
import importlib.machinery
import importlib.util
import itertools
import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any


class _Redirect:
    """Serves imports of the modules in `names`, and of their submodules, with other modules."""

    def __init__(self, names: dict[str, str]) -> None:
        self.names = names

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        for alias, real in self.names.items():
            if f"{name}.".startswith(f"{alias}."):
                return importlib.machinery.ModuleSpec(name, self, loader_state=real + name[len(alias) :])  # type: ignore[arg-type]
        return None

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


def load_library(name: str) -> Any:
    """TensorFlow or torchtfdata, which from now on answers to both names."""
    tf = importlib.import_module(name)
    if name == "torchtfdata":
        tf.compat.alias_tensorflow()
        names = {"tensorflow_datasets": "torchtfdata.tfds"}
    else:
        tfds = "tensorflow_datasets"
        names = {"torchtfdata.tfds": tfds, "tensorflow.tfds": tfds, "torchtfdata": "tensorflow"}
    sys.meta_path.insert(0, _Redirect(names))
    return tf


def describe(value: Any, tf: Any, count: int) -> dict[str, Any]:
    """An element as a tree of `kind` and `parts`, whose leaves have a `dtype`, a `shape` and `data`."""
    parts: dict[Any, Any]
    if isinstance(value, tf.data.Dataset):
        kind, parts = "dataset", dict(enumerate(itertools.islice(value, count)))
    elif isinstance(value, tf.SparseTensor):
        kind, parts = "SparseTensor", {name: getattr(value, name) for name in ("dense_shape", "indices", "values")}
    elif isinstance(value, tf.RaggedTensor):
        kind, parts = "RaggedTensor", {"row_splits": value.row_splits, "values": value.values}
    elif isinstance(value, Mapping):
        kind, parts = "dict", dict(value)
    elif isinstance(value, (tuple, list)):
        kind, parts = type(value).__name__, dict(zip(getattr(value, "_fields", itertools.count()), value))
    elif value is None:
        kind, parts = "None", {}
    else:
        return _describe_tensor(value, tf)
    return {"kind": kind, "parts": {repr(key): describe(part, tf, count) for key, part in parts.items()}}


def _describe_tensor(value: Any, tf: Any) -> dict[str, Any]:
    import numpy as np

    if "bfloat16" in str(getattr(value, "dtype", "")):
        return {**_describe_tensor(tf.cast(value, tf.float32), tf), "dtype": "bfloat16"}
    value = value.numpy() if hasattr(value, "numpy") else value
    array = np.array(bytes(value), object) if isinstance(value, bytes) else np.asarray(value)
    leaf = {"kind": "tensor", "shape": array.shape}
    if array.dtype.kind in "OSU":
        texts = [item if isinstance(item, bytes) else str(item).encode() for item in array.flat]
        return {**leaf, "dtype": "string", "data": [text.decode("latin-1") for text in texts]}
    return {**leaf, "dtype": array.dtype.name, "data": base64.b64encode(array.tobytes()).decode()}


def timing(make: Callable[[], Iterable[Any]], seconds: float) -> dict[str, Any]:
    """The wait for the first element, and elements per second over as many passes as fit after a warm-up."""
    began = time.perf_counter()
    stream = _passes(make)
    next(stream)
    first = time.perf_counter() - began
    # What was prefetched during the first wait must not count.
    _rate(stream, seconds / 4)
    return {"kind": "timing", "first": first, "rate": _rate(stream, seconds)}


def _passes(make: Callable[[], Iterable[Any]]) -> Iterator[Any]:
    made = make()
    while True:
        count = 0
        for count, element in enumerate(made, 1):  # noqa: B007
            yield element
        if not count:
            raise ValueError("the dataset is empty")
        made = make() if isinstance(made, Iterator) else made


def _rate(stream: Iterator[Any], seconds: float) -> float:
    count, began = 0, time.perf_counter()
    while not count or time.perf_counter() - began < seconds:
        next(stream)
        count += 1
    return count / (time.perf_counter() - began)


def lines(library: str, script: str, function: str, count: int, seconds: float) -> Iterator[dict[str, Any]]:
    """`count` elements, or their timing if it may take some `seconds`."""
    try:
        tf = load_library(library)
        sys.path.insert(0, os.path.dirname(os.path.abspath(script)))
        loader = importlib.machinery.SourceFileLoader("compared_script", script)
        module = importlib.util.module_from_spec(importlib.util.spec_from_loader(loader.name, loader))  # type: ignore[arg-type]
        sys.modules[loader.name], sys.argv = module, [script]
        loader.exec_module(module)
        if seconds:
            yield timing(getattr(module, function), seconds)
            return
        for element in itertools.islice(getattr(module, function)(), count):
            yield describe(element, tf, count)
    except Exception as error:
        numbers = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == script]
        where = f" (line {numbers[-1]} of {script})" if numbers else ""
        yield {"kind": "error", "text": f"{type(error).__name__}: {' '.join(str(error).split())[:600]}{where}"}


def main(library: str, script: str, function: str, count: str, seconds: str, output: str) -> None:
    with open(output, "w", encoding="utf-8") as file:
        for line in lines(library, script, function, int(count), float(seconds)):
            file.write(json.dumps(line) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
