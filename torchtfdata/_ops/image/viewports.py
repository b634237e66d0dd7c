"""A chunk's bilinear resize, put off so that what commonly follows it costs no pass through memory of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.image import kernels, taps
from torchtfdata._values.memory import empty

_OPERATIONS = ("add", "sub", "mul", "truediv", "contrast")  # As `_pixels.c` numbers them.
_MOST_CHANNELS = 4


class Viewport(NamedTuple):
    """Resize, crop, mirror, then change levels. The arrays have an entry for each picture.

    A method returns None if the result would not be exactly that of doing its step afterwards.

    Attributes:
        sources: Pictures that run natively: one tensor, or a list if their sizes differ.
        resized_to: The height and width that `tops` and `lefts` refer to.
        shape: That of one result.
        steps: Each is an operation's name, and amounts that broadcast to pictures by channels.
    """

    sources: Any
    resized_to: Sequence[int]
    shape: torch.Size
    tops: np.ndarray
    lefts: np.ndarray
    mirrored: np.ndarray
    steps: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def whole(cls, sources: Any, size: Sequence[int]) -> Viewport:
        listed = isinstance(sources, list)
        channels, zeros = (sources[0] if listed else sources).shape[-1], np.zeros(len(sources), np.int64)
        return cls(sources, size, torch.Size((*size, channels)), zeros, zeros, np.zeros(len(sources), bool))

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.tops)

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32

    def _has_taken_means(self) -> bool:
        return any(name == "contrast" for name, _ in self.steps)

    def cropped(self, top: Any, left: Any, height: int, width: int) -> Viewport | None:
        below, right = self.shape[0] - height - top, self.shape[1] - width - left
        if min(height, width) < 1 or np.min(top | left | below | right) < 0 or self._has_taken_means():
            return None
        tops, lefts = self.tops + top, self.lefts + np.where(self.mirrored, right, left)
        return self._replace(shape=torch.Size((height, width, self.shape[2])), tops=tops, lefts=lefts)

    def flipped(self, chosen: Any) -> Viewport | None:
        return None if self._has_taken_means() else self._replace(mirrored=self.mirrored ^ chosen)

    def adjusted(self, name: str, amount: Any) -> Viewport | None:
        """With a step by one number, or one for each picture."""
        if isinstance(amount, torch.Tensor) or self.shape[2] > _MOST_CHANNELS:
            return None
        return self._replace(steps=(*self.steps, (name, amount[:, None] if np.ndim(amount) else amount)))

    def combined(self, name: str, operand: torch.Tensor) -> Viewport | None:
        """With an operator, if its right operand is one float32 or one for each channel."""
        shapes = [(*[1] * rank, channels) for rank in range(3) for channels in (1, self.shape[2])]
        if name not in _OPERATIONS or operand.dtype is not torch.float32 or operand.shape not in ((), *shapes):
            return None
        if not kernels.runs_natively(operand) or self.shape[2] > _MOST_CHANNELS:
            return None
        return self._replace(steps=(*self.steps, (name, operand.numpy().flatten())))

    def compute(self) -> torch.Tensor:
        out = empty((len(self.tops), *self.shape), torch.float32)
        steps = np.zeros((len(self.tops), len(self.steps), 1 + _MOST_CHANNELS), np.float32)
        for number, (name, amounts) in enumerate(self.steps):
            steps[:, number, 0], steps[:, number, 1 : 1 + self.shape[2]] = _OPERATIONS.index(name), amounts
        listed = isinstance(self.sources, list)
        for rows, images in enumerate(self.sources) if listed else [(slice(None), self.sources)]:
            scales = [taps.scale_of(have, want, False) for have, want in zip(images.shape[-3:-1], self.resized_to)]
            places = self.tops[rows], self.lefts[rows], self.mirrored[rows]
            kernels.bilinear_part(images, out[rows], scales, True, places, steps[rows].tobytes())
        return out
