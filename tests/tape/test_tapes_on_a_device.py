"""Generated functions give on a second device, replayed, what they give on the host."""

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.generated_functions import PRELUDE, random_function
from tests.support.pipelines import D, plain
from tests.support.second_device import device_of_kind, on_each_device, watching

COUNT, COMPILED = 24, compile(PRELUDE, "prelude.py", "exec")
# Torch's own functions and operators do not bring tensors together, and NumPy does not read a device's.
NEEDS_THE_HOST = ("torch.zeros", "torch.ones", "torch.rand", "SCRATCH[:]", ".add_(a)", "random.", "numpys", "dice")


def outcome(text, device):
    """Each element's values or the class of its error, and whether a tape was used."""
    tf.random.set_seed(0)
    exec(COMPILED, module := {"__name__": "generated"})
    exec(compile(text, "generated.py", "exec"), module)
    rng = np.random.default_rng(0)
    rows = tf.ragged.constant([rng.integers(9, size=rng.integers(5)).tolist() for _ in range(COUNT)], tf.int64)
    source = D.from_tensors((np.arange(COUNT), rng.integers(12, size=(COUNT, 3)), rows)).to(device).unbatch()
    dataset = source.map(module["function"])
    iterator, results = iter(dataset), []
    for _ in range(COUNT):
        try:
            results += plain([next(iterator)])
        except Exception as error:
            results.append(type(error))
    return results, bool(dataset._stage.function.program.tapes)


@on_each_device
@pytest.mark.parametrize("seeds", [range(40), range(40, 80)], ids=str)
def test_replay_on_a_device_equals_replay_on_the_host(seeds, kind):
    device, replayed = device_of_kind(kind), 0
    for seed in seeds:
        text = random_function(seed)
        if any(word in text.replace("tf.random.", "") for word in NEEDS_THE_HOST):
            continue
        with watching(device) as activity:
            found = outcome(text, device)
        assert (found, activity.faults) == (outcome(text, "cpu"), []), f"seed {seed}:\n{text}"
        replayed += found[1]
    assert replayed > len(seeds) // 4
