"""Where `interleave` puts an element, worked out from the lengths of the inner datasets alone."""

from __future__ import annotations

import heapq

import numpy as np


def interleaved_places(sizes: np.ndarray, cycle: int, block: int, inners: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The output position of element `rows[i]` of dataset `inners[i]`, for each `i`.

    Turn `t` goes to slot `t % cycle`. Each gives a block, but for a dataset's last turn, which gives the remainder
    and may be empty, and the turns of a slot for which no dataset is left.
    """
    cycle = max(1, min(cycle, len(sizes)))
    free, opened = list(range(cycle)), []  # The turn at which each slot takes its next dataset.
    for turns in ((sizes // block + 1) * cycle).tolist():
        opened.append(heapq.heapreplace(free, free[0] + turns))
    firsts = np.array(opened, np.int64)
    lasts = firsts + sizes // block * cycle
    by_end = np.argsort(lasts)
    missing = np.concatenate([[0], np.cumsum(block - sizes[by_end] % block)])
    turn = firsts[inners] + rows // block * cycle
    places = turn * block + rows % block - missing[np.searchsorted(lasts[by_end], turn)]
    late = np.flatnonzero(turn > min(free))
    for idle_from in free if len(late) else ():
        places[late] -= block * np.maximum(0, -((idle_from - turn[late]) // cycle))
    return places
