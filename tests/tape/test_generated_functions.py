"""Replay gives what calls for single elements give. TORCHTFDATA_SEEDS=first:stop runs more functions."""

import functools
import linecache
import os
import random

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.generated_functions import PRELUDE, random_function
from tests.support.pipelines import D, plain

SEEDS = range(*map(int, os.environ.get("TORCHTFDATA_SEEDS", "0:150").split(":")))
COUNT, COMPILED = 40, compile(PRELUDE, "prelude.py", "exec")


@functools.cache
def source():
    rng = np.random.default_rng(0)
    rows = tf.ragged.constant([rng.integers(9, size=rng.integers(5)).tolist() for _ in range(COUNT)], tf.int64)
    return D.from_tensor_slices((np.arange(COUNT), rng.integers(12, size=(COUNT, 3)), rows))


def outcome(text, replays):
    """Each element's values or the class of its error, the state left behind, and whether a tape was used."""
    for seed in (tf.random.set_seed, random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    exec(COMPILED, module := {"__name__": "generated"})
    linecache.cache["generated.py"] = len(text), None, text.splitlines(True), "generated.py"
    exec(compile(text, "generated.py", "exec"), module)
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = replays
    dataset = source().map(module["function"])
    iterator, results = iter(dataset.with_options(options)), []
    for _ in range(COUNT):
        try:
            results += plain([next(iterator)])
        except Exception as error:
            results.append(type(error))
    return results, module["state"](), bool(dataset._stage.function.program.tapes)


@pytest.mark.parametrize("seed", [3981, 8518, 11644, 17204, 19677])
def test_rare_effects_come_once_and_in_order(seed, monkeypatch):
    monkeypatch.setattr("torchtfdata._pipeline.blocks.mapping._WORTH_THREADS", 0)
    assert outcome(random_function(seed), True)[:2] == outcome(random_function(seed), False)[:2]


@pytest.mark.parametrize("seeds", [SEEDS[first : first + 50] for first in range(0, len(SEEDS), 50)], ids=str)
def test_replay_equals_calls_for_single_elements(seeds):
    replayed = 0
    for seed in seeds:
        text = random_function(seed)
        *got, was_replayed = outcome(text, True)
        assert got == list(outcome(text, False)[:2]), f"seed {seed}:\n{text}"
        replayed += was_replayed
    assert replayed > len(seeds) // 4
