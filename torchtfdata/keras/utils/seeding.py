"""One seed for every generator."""

from __future__ import annotations

import random

import numpy as np
import torch

from torchtfdata._values import draws
from torchtfdata._values.chunks.dispatch import has_effects


@has_effects
def set_random_seed(seed: int) -> None:
    """Seeds Python, NumPy, torch and `tf.random`."""
    if not isinstance(seed, int):
        raise ValueError(f"seed must be an integer, but got {seed!r}")
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    draws.set_seed(seed)
