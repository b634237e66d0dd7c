"""The C kernel's draws against those of NumPy and torch."""

import itertools

import numpy as np
import pytest
import torch

from torchtfdata._ops.random import samplers
from torchtfdata._values import draws

pytestmark = pytest.mark.skipif(draws.kernel is None, reason="the C extension is not built")

KEYS = np.random.default_rng(0).integers(0, 2**64, 6, np.uint64)


@pytest.fixture
def both_ways(monkeypatch):
    def compare(function, *args):
        quick = function(*args)
        with monkeypatch.context() as patch:
            patch.setattr(draws, "kernel", None)
            general = function(*args)
        assert type(quick) is type(general)
        quick, general = np.asarray(quick), np.asarray(general)
        assert (quick.dtype, quick.shape, quick.tobytes()) == (general.dtype, general.shape, general.tobytes())

    return compare


def test_fold(both_ways):
    numbers = [0, -1, 2**70, np.int32(-5), np.arange(-6, 6, dtype=np.int32)[::2], KEYS.view(np.int64), KEYS[:1]]
    for key, number in itertools.product([0, 2**64 - 1, KEYS, KEYS[::-1], KEYS[:1], KEYS[:, None]], numbers):
        both_ways(draws.fold, key, number)
    both_ways(draws.fold, KEYS[:0], 3)


@pytest.mark.parametrize("key", [7, 2**64 - 1, KEYS, KEYS[::2], KEYS[:0]], ids=range(5))
@pytest.mark.parametrize("sizes", [[], [1], [0], [3, 45]], ids=str)
def test_draws(both_ways, key, sizes):
    both_ways(draws.bits, key, sizes)
    for dtype in (torch.float16, torch.float32, torch.float64):
        both_ways(draws.uniform, key, sizes, dtype)
        for low, high in [(0.0, 1.0), (-0.1, 0.7), (5.3, 1e-3), (1 / 3, 1e30)]:
            for pair in itertools.product(*[(bound, torch.tensor(bound, dtype=dtype)) for bound in (low, high)]):
                both_ways(samplers.uniform, key, sizes, dtype, *pair)
    for dtype in (torch.int32, torch.int64):
        limits = torch.iinfo(dtype)
        for_each = torch.arange(1, np.size(key) + 1, dtype=dtype).reshape(np.shape(key) + (1,) * len(sizes))
        for low, high in [(0, 1), (-3, 1000), (-2, for_each), (-for_each, torch.tensor(9)), (limits.min, limits.max)]:
            both_ways(samplers.uniform, key, sizes, dtype, low, high)
