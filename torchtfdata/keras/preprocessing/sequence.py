"""`tf.keras.preprocessing.sequence`."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata.keras.utils.arrays import pad_sequences

__all__ = ["make_sampling_table", "pad_sequences", "skipgrams"]


def make_sampling_table(size: int, sampling_factor: float = 1e-5) -> np.ndarray:
    """For each rank of word, word2vec's chance of keeping it, if frequencies follow Zipf's law."""
    ranks = np.arange(size).clip(min=1)
    rarity = ranks * (np.log(ranks) + 0.577) + 0.5 - 1 / (12 * ranks)
    return np.sqrt(sampling_factor * rarity).clip(max=1)


@has_effects
def skipgrams(
    sequence: Any,
    vocabulary_size: int,
    window_size: int = 4,
    negative_samples: float = 1.0,
    shuffle: bool = True,
    categorical: bool = False,
    sampling_table: Any = None,
    seed: int | None = None,
) -> tuple[list[Any], list[Any]]:
    """Pairs of a word and a neighbour, labelled 1, and `negative_samples` times as many with any word, labelled 0.

    The word 0 is padding. The draws are Python's; `seed` fixes only the order.
    """
    words = list(sequence)
    pairs = [
        [word, words[near]]
        for place, word in enumerate(words)
        if word and (sampling_table is None or random.random() <= sampling_table[word])
        for near in range(max(0, place - window_size), min(len(words), place + window_size + 1))
        if near != place and words[near]
    ]
    true, centres = len(pairs), random.sample([word for word, _ in pairs], len(pairs))
    pairs += [[centres[n % true], random.randrange(1, vocabulary_size)] for n in range(int(true * negative_samples))]
    order = list(range(len(pairs)))
    if shuffle:
        (random if seed is None else random.Random(seed)).shuffle(order)
    labels = [int(n < true) for n in order]
    return [pairs[n] for n in order], [[1 - label, label] for label in labels] if categorical else labels
