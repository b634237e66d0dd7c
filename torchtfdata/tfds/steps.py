"""The dataset inside an element: the steps of an episode, each decoded only when it is delivered."""

from __future__ import annotations

import copy
from typing import Any

from torchtfdata.data.base import wrap
from torchtfdata.runtime.elements import to_element
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.seeds import Seed
from torchtfdata.runtime.threads import AUTOTUNE
from torchtfdata.stages.mapping import Map
from torchtfdata.stages.sources import TensorSlice
from torchtfdata.values import nest
from torchtfdata.values.columns import Listed
from torchtfdata.values.dispatch import chunk_rule, op


def _dataset(decode_step: UserFunction, stored: Any, seed: Seed) -> Any:
    return wrap(Map(TensorSlice(to_element(stored)), decode_step, seed, AUTOTUNE))


@op(vmap=False)
def as_steps(decode_step: UserFunction, stored: Any) -> Any:
    """All episodes share `decode_step`, so it is examined once, and one chunk can hold steps of many of them."""
    return _dataset(decode_step, stored, Seed())


@chunk_rule(as_steps)
def _steps_of_each(decode_step: UserFunction, stored: Any) -> Any:
    seed, episodes = Seed(), zip(*[column.rows() for column in nest.flatten(stored)])
    return Listed([_dataset(decode_step, nest.pack(stored, leaves), copy.copy(seed)) for leaves in episodes])
