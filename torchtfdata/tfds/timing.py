"""`benchmark`."""

from __future__ import annotations

import dataclasses
import itertools
import time
from collections.abc import Iterable
from typing import Any


@dataclasses.dataclass(frozen=True)
class BenchmarkResult:
    """`stats` is a pandas frame: "duration", "num_examples" and "avg" a second; for all, the first and the rest."""

    stats: Any

    def _repr_html_(self) -> str:
        return self.stats.to_html()


def benchmark(ds: Iterable[Any], *, num_iter: int | None = None, batch_size: int = 1) -> BenchmarkResult:
    """Reads `num_iter` elements or all, each counted as `batch_size` examples, and prints how fast they came."""
    import pandas as pd

    start = time.perf_counter()
    arrivals = [time.perf_counter() for _ in itertools.islice(ds, num_iter)]
    if not arrivals:
        raise ValueError("there is nothing to time, as the dataset is empty")
    first, last, count = arrivals[0], arrivals[-1], len(arrivals)
    parts = {"first+lasts": (last - start, count), "first": (first - start, 1), "lasts": (last - first, count - 1)}
    stats = pd.DataFrame.from_dict(parts, orient="index", columns=["duration", "num_examples"])
    stats["num_examples"] *= batch_size
    stats["avg"] = (stats["num_examples"] / stats["duration"]).fillna(0.0)
    print(stats)
    return BenchmarkResult(stats)
