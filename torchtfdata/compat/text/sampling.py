"""Drawing one of a unigram model's ways to cut a text. SentencePiece's own draws cannot be made to follow a key."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from torchtfdata._formats.protos.messages import PieceModel
from torchtfdata._values.convert import as_bytes

# SentencePiece's log-likelihoods: of a user-defined symbol, and of an unknown relative to the rarest piece.
_SYMBOL, _UNKNOWN = -0.1, -10.0
_UNIGRAM, _NORMAL, _USER_DEFINED = 1, 1, 4  # Its numbers for the algorithm, and for two kinds of piece.


class Sampler:
    def __init__(self, processor: Any) -> None:
        model = PieceModel.FromString(processor.serialized_model_proto())
        if model.training.algorithm != _UNIGRAM:
            raise NotImplementedError(
                "an nbest_size that draws is offered only for unigram models, not as BPE's dropout"
            )
        self._processor, self._falls_back_on_bytes = processor, model.training.falls_back_on_bytes
        self._scores = {each.text: each.score for each in model.pieces if each.kind == _NORMAL}
        self._unknown = min(self._scores.values()) + _UNKNOWN
        self._scores |= {each.text: _SYMBOL for each in model.pieces if each.kind == _USER_DEFINED}
        self._longest = max(map(len, self._scores))

    def pieces(self, text: bytes, best: int, alpha: float, chance: np.random.Generator) -> list[str]:
        """One of the `best` ways, or of all if that is negative."""
        if best < 0:
            return self._joined(self._any_way(as_bytes(self._processor.normalize(text)).decode(), alpha, chance))
        ways = self._processor.nbest_encode(text.decode(errors="replace"), nbest_size=best, out_type=str)
        weights = [alpha * sum(self._scores.get(piece, 0) for piece in way) for way in ways]  # Unknowns are in all.
        return ways[np.argmax(weights + chance.gumbel(size=len(ways)))]

    def _any_way(self, text: str, alpha: float, chance: np.random.Generator) -> list[str]:
        """Sums the weights of all ways on from each place, last place first; then draws one piece at a time."""
        totals, choices = [0.0] * (len(text) + 1), {}
        for start in reversed(range(len(text))):
            ends = range(start + 1, min(start + self._longest, len(text)) + 1)
            scores = {start + 1: self._unknown} | {
                n: self._scores[text[start:n]] for n in ends if text[start:n] in self._scores
            }
            weights = choices[start] = {end: alpha * score + totals[end] for end, score in scores.items()}
            top = max(weights.values())
            totals[start] = top + math.log(sum(math.exp(weight - top) for weight in weights.values()))
        bounds = [0]
        while bounds[-1] < len(text):
            bounds.append(max(choices[bounds[-1]].items(), key=lambda choice: choice[1] + chance.gumbel())[0])
        return [text[start:end] for start, end in itertools.pairwise(bounds)]

    def _joined(self, pieces: list[str]) -> list[str]:
        """A run of unknown characters is one piece, or its bytes."""
        joined: list[str] = []
        for known, run in itertools.groupby(pieces, self._scores.__contains__):
            if known:
                joined += run
            else:
                text = "".join(run)
                joined += [f"<0x{byte:02X}>" for byte in text.encode()] if self._falls_back_on_bytes else [text]
        return joined
