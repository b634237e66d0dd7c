"""Moving pictures by (dx, dy): to the right and down."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._ops.arrays.casting import cast
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import op
from torchtfdata.compat.addons.image.transform_ops import listed, transform
from torchtfdata.compat.addons.image.utils import unwrap, wrap


@op
def translations_to_projective_transforms(translations: Any, name: str | None = None) -> Any:
    dx, dy = listed(translations, "translations", 1).unbind(1)
    zero, one = torch.zeros_like(dx), torch.ones_like(dx)
    return torch.stack([one, zero, -dx, zero, one, -dy, zero, zero], 1)


def translate(
    images: Any,
    translations: Any,
    interpolation: str = "nearest",
    fill_mode: str = "constant",
    name: str | None = None,
    fill_value: Any = 0.0,
) -> Any:
    """Moves all pictures by one pair, or each by its own."""
    moves = translations_to_projective_transforms(translations)
    return transform(images, moves, interpolation, fill_mode, fill_value=fill_value)


def translate_xy(image: Any, translate_to: Any, replace: Any) -> Any:
    """Moves one picture, and fills with the colour `replace`."""
    return unwrap(translate(wrap(image), cast(translate_to, dtypes.float32)), replace)
